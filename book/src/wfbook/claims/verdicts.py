"""The rules that turn an interval into a verdict."""

from wfcore.results.statistics import Interval

# Fixed before any run: how many points of accuracy still count as the same.
BAND = 3.0


def reproduces(ours: Interval, target: float) -> str:
    """Is the whole interval within `BAND` of the target, wholly outside it, or neither?"""
    if target - BAND <= ours.low and ours.high <= target + BAND:
        return "reproduced"
    if ours.low > target + BAND:
        return "not reproduced (higher)"
    if ours.high < target - BAND:
        return "not reproduced (lower)"
    return "inconclusive"


def exceeds_zero(difference: Interval) -> str:
    """The verdict on "better than", from a paired difference."""
    if difference.low > 0:
        return "reproduced"
    return "not reproduced (lower)" if difference.high < 0 else "inconclusive"
