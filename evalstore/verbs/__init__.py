"""The methods of ``Store``, a file per group of verbs.

Each method imports its machinery when it is called, so that a query does not wait for NumPy.
"""

import inspect

from evalstore.caps import telling_of_caps
from evalstore.schema.database import Database


class Verbs:
    """What every group of verbs works on."""

    db: Database

    def __init_subclass__(cls) -> None:
        """Every verb raises the command's own message when it reaches a cap of the system."""
        for name, verb in vars(cls).items():
            if inspect.isfunction(verb):
                setattr(cls, name, telling_of_caps()(verb))
