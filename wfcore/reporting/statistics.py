"""Intervals over seeds, and the rule that turns one into a verdict."""

import functools
import math
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import NamedTuple

import mpmath

# Fixed before any run: how many points of accuracy still count as the same.
BAND = 3.0


@functools.cache
def t_quantile(freedom: int) -> float:
    """The 97.5th percentile of Student's t distribution."""

    def excess(t: float) -> float:
        return float(mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), True)) - 0.05

    return float(mpmath.findroot(excess, (1.9, 13), solver="bisect", tol=1e-10, verify=False))


class Interval(NamedTuple):
    """A mean over seeds, and half the width of its 95% t interval (NaN with one seed)."""

    mean: float
    margin: float
    seeds: int

    @classmethod
    def of(cls, values: Iterable[float]) -> "Interval":
        data = list(values)
        if len(data) < 2:
            return cls(data[0] if data else math.nan, math.nan, len(data))
        margin = t_quantile(len(data) - 1) * stdev(data) / math.sqrt(len(data))
        return cls(fmean(data), margin, len(data))

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    def __format__(self, sign: str) -> str:
        """Such as "83.1 ± 0.4"; the format "+" shows a difference's sign."""
        if self.seeds == 0:
            return "no result"
        return f"{self.mean:{sign}.1f}" + (f" ± {self.margin:.1f}" if self.seeds > 1 else "")

    def __str__(self) -> str:
        return format(self)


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
