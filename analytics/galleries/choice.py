"""The options that say which gallery answers, and by which rule."""

from dataclasses import dataclass

from evalstore.analytics.galleries.stored import one_length
from evalstore.etl.lengths import WHOLE


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Those of ``identify`` and ``verify``. ``seconds`` is the length of probes."""

    gallery: str | None = None
    seconds: float | str | None = None
    run: str | None = None
    rule: str | None = None
    backend: str | None = None
    system: str | None = None
    far: float | str | None = None
    promised: bool | None = None  # None follows the run's verdict.
    threshold: float | None = None
    margin: float | None = None
    verifying: bool = False

    @property
    def whole_clips(self) -> bool:
        """Whether probes may be whole clips."""
        return self.seconds is None or one_length(self.seconds) == WHOLE
