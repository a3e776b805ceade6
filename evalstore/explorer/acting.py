"""The verbs of ``Store`` that pages call."""

from evalstore.schema.database import Database
from evalstore.verbs.audit import AuditVerbs
from evalstore.verbs.diff import DiffVerbs
from evalstore.verbs.fix import FixVerbs


class Acting(FixVerbs, DiffVerbs, AuditVerbs):
    def __init__(self, db: Database) -> None:
        self.db = db
