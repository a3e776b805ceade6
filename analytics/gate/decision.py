"""From the resamples of a paired difference to pass, fail or inconclusive."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from evalstore.analytics.arrays import Doubles
from evalstore.analytics.open_set.leave_one_out.resampling import unseen_shares
from evalstore.analytics.statistics import ALPHA, POWER, speakers_to_compare
from evalstore.schema.rows import Row

# With fewer speakers or recordings, resampling shows nothing.
FEWEST = speakers_to_compare(1)
NO_RISE = "no rise shown"
_MOST_NEEDED = 1_000_000


@dataclass(frozen=True)
class Loss:
    """How much worse the candidate is, on some speakers or recordings. Below 0 it is better.

    A sample may lack the few on whom a model breaks down. So every limit adds one more, on whom
    one model is all right and the other all wrong (Gaffke, 2005). ``unseen`` is that difference.
    """

    value: float
    resampled: Doubles
    units: int
    unseen: float = 1.0
    most: float = 1.0  # No two rates lie further apart. DER has no such bound.

    def limit(self, tail: float, side: int, units: int | None = None) -> float:
        """What the true loss lies beyond with the chance ``tail``: above for side 1, else below.

        With ``units``, it is the limit to expect from so many.
        """
        units = units or self.units
        few = stdtrit(units - 1, tail) / ndtri(tail) * math.sqrt((units + 1) / (units - 1))
        spread = (self.resampled - self.value) * few * math.sqrt(self.units / units)
        share = unseen_shares(len(spread), units)

        def upper(draws: Doubles) -> float:
            return float(np.quantile(draws * (1 - share) + self.unseen * share, 1 - tail))

        # Resamples of a threshold are lopsided, and the truth may lie on either side of that.
        value = side * self.value
        widest = max(upper(value + spread), upper(value - spread))
        return side * max(min(widest, self.most), value)

    def units_to_settle(self, margin: float, true: float) -> int | None:
        """How many would pass or fail it four times in five, if that were the true loss."""
        side, tail = (1, ALPHA) if true < margin else (-1, ALPHA / 2)
        luck = float(ndtri(POWER) * self.resampled.std()) * math.sqrt(self.units)

        def settles(units: int) -> bool:
            reach = abs(self.limit(tail, side, units) - self.value) + luck / math.sqrt(units)
            return reach <= abs(margin - true)

        found = bisect_left(range(_MOST_NEEDED), True, lo=self.units + 1, key=settles)
        # Two figures are more than it can claim.
        step = 10 ** max(len(str(found)) - 2, 0)
        return math.ceil(found / step) * step if found < _MOST_NEEDED else None


def decide(loss: Loss, margin: float, *, of_far: bool = False) -> Row:
    """The outcome, and the limits behind it.

    A FAR is too low to gain on, so even a much better model could not pass it in a small group.
    It therefore holds a gate back only if it is shown to have risen.
    """
    row: Row = {"loss": loss.value, "units": loss.units}
    row["outcome"] = NO_RISE if of_far else "inconclusive"
    if loss.units < FEWEST or not len(loss.resampled):
        return row
    limit, low, high = loss.limit(ALPHA, 1), loss.limit(ALPHA / 2, -1), loss.limit(ALPHA / 2, 1)
    row |= {"loss_limit": limit, "loss_low": low, "loss_high": high}
    if limit <= margin:
        return row | {"outcome": "pass"}
    if low > margin:
        return row | {"outcome": "fail"}
    return row | {"outcome": "inconclusive"} if low > 0 else row


def judge(loss: Loss, margin: float, *, of_far: bool = False) -> Row:
    """The columns of ``gate_checks`` that follow from the loss."""
    row = decide(loss, margin, of_far=of_far)
    if row["outcome"] != "inconclusive" or "loss_limit" not in row:
        return row
    return row | {
        "units_needed": loss.units_to_settle(margin, loss.value),
        "units_if_equal": loss.units_to_settle(margin, 0.0),
    }
