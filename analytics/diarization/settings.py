"""The settings of a diarization run."""

from dataclasses import dataclass
from typing import ClassVar

from evalstore.analytics.parsers import FLAG, TEXT, number, several
from evalstore.analytics.settings import REQUIRED, Prepared, Settings, setting
from evalstore.schema.connections import Connection


@dataclass(frozen=True, kw_only=True)
class Diarization(Settings):
    """Score who spoke when, by DER and JER. Prints the run's name.

    \b
    evalstore evaluate diarization --reference ami --system vbx pyannote --collar 0.25
    """

    kind: ClassVar[str] = "diarization"

    reference: str = setting(REQUIRED, TEXT, "The RTTM set that is right.", metavar="NAME")
    systems: tuple[str, ...] = setting(
        REQUIRED,
        several(TEXT, in_order=True),
        "The RTTM sets to score.",
        name="system",
        metavar="NAME...",
        spaced=True,
    )
    uem: str | None = setting(
        None, TEXT, "The UEM set of regions to score. Default: all time.", metavar="NAME"
    )
    collar_s: float = setting(
        0.0,
        number("the seconds on each side of a boundary,", 0, 10),
        "Left out on each side of every reference boundary. Default: {:g}.",
        name="collar",
        metavar="SECONDS",
    )
    skip_overlap: bool = setting(False, FLAG, "Leave out where reference speakers overlap.")

    def prepare(self, con: Connection) -> Prepared:
        from evalstore.analytics.diarization.evaluation import prepare

        return prepare(con, self)
