"""Cases for letting an erased speaker in again."""

from command_cases import Case, rows

_DROPPED = "ingest small && drop speaker a --corpus small"
_SPEAKERS = "select distinct speaker from segments where corpus = 'small' order by all"

CASES = [
    Case("ingest small", rows("b", "c"), _SPEAKERS, given=_DROPPED),
    Case("readmit a", "3 speakers", "ingest small", given=_DROPPED),
    Case("readmit a --corpus small", "Erased\nspeakers_kept_out", "info", given=_DROPPED),
]
