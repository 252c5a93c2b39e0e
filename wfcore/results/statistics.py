"""Intervals over seeds."""

import math
from collections.abc import Iterable
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit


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
        margin = float(stdtrit(len(data) - 1, 0.975)) * stdev(data) / math.sqrt(len(data))
        return cls(fmean(data), margin, len(data))

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    def text(self, sign: str = "", places: int | None = 1) -> str:
        """Such as "83.1 ± 0.4". With no `places`, to the margin's first digit (two after a 1)."""
        if self.seeds == 0:
            return "no result"
        if places is None:
            if not self.margin > 1e-6:
                return f"{round(self.mean, 4):zg}"
            places = min(4, max(0, -math.floor(math.log10(self.margin / 2))))
        return f"{self.mean:{sign}z.{places}f}" + f" ± {self.margin:.{places}f}" * (self.seeds > 1)

    def __format__(self, sign: str) -> str:
        """The format "+" shows a difference's sign."""
        return self.text(sign)

    def __str__(self) -> str:
        return self.text()
