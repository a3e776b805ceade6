"""The gallery sizes that a run stores, and the threshold for any size from those alone."""

import math
from bisect import bisect_left
from collections.abc import Mapping

# How many times the gallery at hand the ladder reaches.
REACH = 100


def rungs(gallery_size: int) -> list[int]:
    """1 to 10, then 15, 20, 30, 50, 70, 100, 150 and so on; beyond the gallery, 1, 2 and 5."""
    top = REACH * gallery_size
    tens = [10**power for power in range(len(str(top)))]
    near = [step * ten for ten in tens for step in (10, 15, 20, 30, 50, 70)]
    within = [size for size in (*range(1, 10), *near) if size < gallery_size]
    far = [step * ten for ten in tens for step in (1, 2, 5)]
    beyond = [size for size in (*range(1, 10), *far) if gallery_size < size < top]
    return sorted({*within, gallery_size, *beyond, top} - {0})


def threshold_for(ladder: Mapping[int, float], gallery_size: int) -> float:
    """Linear in the logarithm of the size between rungs. Past the last rung, it never falls."""
    if gallery_size in ladder:
        return ladder[gallery_size]
    sizes = sorted(ladder)
    if len(sizes) < 2 or gallery_size < sizes[0]:
        raise ValueError(f"the ladder {sizes} has no threshold for a gallery of {gallery_size}")
    after = min(bisect_left(sizes, gallery_size), len(sizes) - 1)
    small, large = sizes[after - 1], sizes[after]
    slope = (ladder[large] - ladder[small]) / math.log(large / small)
    if gallery_size > large:
        slope = max(slope, 0.0)
    return ladder[large] + slope * math.log(gallery_size / large)
