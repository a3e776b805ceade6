"""The kinds of run that ``evaluate`` makes, each with the class of its settings."""

from importlib import import_module

from evalstore.analytics.settings import Settings
from evalstore.errors import EvalstoreError

KINDS = {
    "open-set": "open_set.protocols.Protocol",
    "verification": "verification.settings.Verification",
    "diarization": "diarization.settings.Diarization",
}


def settings_of(kind: str) -> type[Settings]:
    if kind not in KINDS:
        raise EvalstoreError(f"There is no kind of run {kind!r}. Use one of: {', '.join(KINDS)}.")
    module, _, name = KINDS[kind].rpartition(".")
    found: type[Settings] = getattr(import_module(f"evalstore.analytics.{module}"), name)
    return found
