"""The rules that turn an interval into a verdict, and verdicts into a table."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from wfcore.results import tables
from wfcore.results.statistics import Interval

# Fixed before any run: how many points of accuracy still count as the same.
BAND = 3.0
HOLDS, UNSURE, FAILS = "reproduced", "inconclusive", "not reproduced"
HIGHER, LOWER = "ours is higher", "ours is lower"
MARKS = {HOLDS: "✓", UNSURE: "?", FAILS: "✗", HIGHER: "↑", LOWER: "↓"}


class Claim(NamedTuple):
    text: str
    paper: str
    ours: str
    verdict: str


def reproduces(ours: Interval, target: float) -> str:
    """Is the whole interval within `BAND` of the target, wholly outside it, or neither?"""
    if target - BAND <= ours.low and ours.high <= target + BAND:
        return HOLDS
    if ours.low > target + BAND:
        return HIGHER
    return LOWER if ours.high < target - BAND else UNSURE


def comparable(difference: Interval) -> str:
    """The verdict on "as good as", from a paired difference. Being better would not refute it."""
    if difference.low >= -BAND:
        return HOLDS
    return FAILS if difference.high < -BAND else UNSURE


def exceeds_zero(difference: Interval) -> str:
    """The verdict on "better than", from a paired difference."""
    if difference.low > 0:
        return HOLDS
    return FAILS if difference.high < 0 else UNSURE


def overall(verdicts: Iterable[str]) -> str:
    """One verdict for a claim of several parts."""
    found = set(verdicts)
    if HOLDS in found:
        return "✓ Holds" if len(found) == 1 else "◐ Partly"
    return "✗ Fails" if FAILS in found else "? Unclear"


def table(claims: Iterable[Claim]) -> pd.DataFrame:
    rows = {c.text: (f"{MARKS[c.verdict]}\xa0{c.verdict}", c.ours, c.paper) for c in claims}
    return tables.of_rows(rows, "Claim", ["Verdict", "Ours", "The paper's"])
