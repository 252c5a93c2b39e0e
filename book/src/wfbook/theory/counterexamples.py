"""Convex, smooth problems on which the real update breaks the printed bound.

The notebook has the exact ones. These use interval arithmetic, so rounding cannot explain them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import sympy as sp
from mpmath.ctx_iv import MPIntervalContext

from wfbook.theory.vectors import UnprovedError

iv = MPIntervalContext()
iv.dps = 50


@dataclass(frozen=True)
class Violation:
    """A quantity that provably exceeds its claimed bound. Making one checks that."""

    example: str
    quantity: str
    value: Any
    bound: Any

    def __post_init__(self) -> None:
        # Overlapping intervals compare as None, which fails here.
        if not self.value > self.bound:
            raise UnprovedError(f"{self.example}: {self.value} does not exceed {self.bound}")

    def markdown(self) -> str:
        exact = isinstance(self.value, sp.Basic)
        value, bound = (
            sp.latex(x) if exact else f"{middle(x):.5f}" for x in (self.value, self.bound)
        )
        how = "Exact arithmetic" if exact else "Interval arithmetic, which bounds all rounding"
        relation = "=" if exact else r"\approx"
        return f"$$\n{self.quantity} {relation} {value} > {bound}\n$$\n\n<small>✓ {how}.</small>"


def middle(value: Any) -> float:
    """A float for display, from an exact number or an interval."""
    return float(getattr(value, "mid", value))


def _interval_g(w: Any) -> Any:
    """g for mu = 1, in a form that uses w once and so keeps intervals narrow."""
    z = iv.exp(w)
    return 4 / (z + 2 + 1 / z)


def huber(z: Any, width: Any) -> tuple[Any, Any]:
    """The Huber function and its slope."""
    if abs(z) <= width:
        return z * z / 2, z
    if abs(z) > width:
        return width * abs(z) - width * width / 2, width if z > 0 else -width
    raise UnprovedError("an interval straddles the Huber function's corner")


def c2_gaps(steps: int) -> tuple[list[Any], Any]:
    """The gaps of f = (w - 10)^2 / 2, from w = 0 with mu = 1 and alpha = 1/2, and the bound."""
    w, rate, gaps = iv.mpf(0), iv.mpf(1) / 2, []
    bound = (w - 10) ** 2 / (2 * rate * _interval_g(w))
    for _ in range(steps):
        gaps.append((w - 10) ** 2 / 2)
        w -= rate * _interval_g(w) * (w - 10)
    return gaps, bound


def c2() -> list[Violation]:
    gaps, bound = c2_gaps(10)
    sums = {"R(6)": sum(gaps[:6]), "S(9)": sum(gaps[1:])}
    return [Violation("C2", name, total, bound) for name, total in sums.items()]


def crawl(others: int, y: str, r: str, sides: Sequence[int], steps: int) -> tuple[list[Any], Any]:
    """The gaps of the book's family in `others` + 1 dimensions, and the bound with the least g.

    By symmetry the error has two degrees of freedom: c along a = (-q, p) and z along (p, q), in
    the plane of the first coordinate and the mean direction of the others.
    """
    p, q = (iv.mpf(side) / sides[2] for side in sides[:2])
    root, level, start, width = iv.sqrt(others), iv.mpf(y), iv.mpf(r), iv.mpf(1) / 100
    c, z, largest, gaps = p * start, q * start, level, []
    pp, qq, pq = p * p, q * q, p * q
    for _ in range(steps + 1):
        first, other = p * z - q * c, level + (p * c + q * z) / root
        sizes = (largest, abs(first), abs(other))
        largest = iv.mpf([max(size.a for size in sizes), max(size.b for size in sizes)])
        g1, g2 = _interval_g(first), _interval_g(other)
        height, slope = huber(z, width)
        gaps.append(c * c / 2 + height)
        mixed = pq * (g2 - g1)
        c, z = (
            c * (1 - qq * g1 - pp * g2) - mixed * slope,
            z - mixed * c - (pp * g1 + qq * g2) * slope,
        )
    return gaps, start * start / (2 * _interval_g(largest))


def c4() -> Violation:
    gaps, bound = crawl(10_000, "2", "4.25", (8, 15, 17), 900)
    return Violation("C4", "R(900)", sum(gaps[:-1]), bound)


def c5() -> list[Violation]:
    gaps, bound = crawl(1_000_000, "4.1", "10", (5, 12, 13), 14_500)
    sums = {"R(14500)": sum(gaps[:-1]), "S(14500)": sum(gaps[1:])}
    return [Violation("C5", name, total, bound) for name, total in sums.items()]


def c2_sums(steps: int) -> tuple[list[float], list[float], float]:
    """R(T) and S(T) of C2 for T = 1 to `steps`, and the printed bound, as floats to plot."""
    gaps, bound = c2_gaps(steps + 1)
    regret, shifted = ([*map(middle, accumulate(part))] for part in (gaps[:-1], gaps[1:]))
    return regret, shifted, middle(bound)
