"""An evaluation store for speaker recognition. Start with :class:`Store`."""

from typing import TYPE_CHECKING

from evalstore.errors import EvalstoreError

if TYPE_CHECKING:
    from evalstore.store import Store
else:

    def __getattr__(name: str) -> object:
        """``Store`` comes on first use, so that the command can report a library that is broken."""
        if name != "Store":
            raise AttributeError(f"module 'evalstore' has no attribute {name!r}")
        from evalstore.store import Store

        return Store


__all__ = ["EvalstoreError", "Store"]
