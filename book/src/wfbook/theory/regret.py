"""Figures and tables for the chapter on the proof."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wfbook.charts import kinds
from wfbook.charts.chart import Chart
from wfcore.results import tables
from wfcore.results.style import COLOURS

FRICTION, PLAIN = COLOURS["friction"], COLOURS["sgd"]
# Rounding may carry a bound that is met with equality just past 1.
ROUNDING = 1e-9
BOUNDS = {
    "printed, g at the start": "The paper's, with g at the start",
    "printed, least g on the way": "The paper's, with the least g on the way",
    "corrected": "Ours, on regret alone",
    "corrected, with the distance": "Ours, with the distance term too",
}


def _line(name: str, values: pd.Series, colour: str | None) -> pd.DataFrame:
    return pd.DataFrame({"series": name, "x": values.index, "y": values, "colour": colour})


def crossing(regret: Sequence[float], shifted: Sequence[float], bound: float) -> Chart:
    steps = pd.RangeIndex(1, len(regret) + 1)
    lines = [
        _line("Regret", pd.Series(regret, steps), FRICTION),
        _line("Shifted sum, from the second step", pd.Series(shifted, steps), FRICTION),
        _line("The paper's bound", pd.Series(bound, steps), kinds.INK),
    ]
    note = "Counterexample C2, computed in interval arithmetic"
    return kinds.curves(pd.concat(lines), "steps", "excess loss, summed over steps", note)


def violations(shares: pd.DataFrame) -> pd.DataFrame:
    """For each bound: how often it failed, and how near the regret came to it."""
    rows = {
        words: {
            "Broken in": f"{(shares[bound] > 1 + ROUNDING).sum()} of {len(shares):,}",
            "Largest ratio to the bound": f"{shares[bound].max():.4f}",
            "Median ratio": f"{shares[bound].median():.2g}",
        }
        for bound, words in BOUNDS.items()
    }
    return tables.of_rows(rows, "Bound")


def require_corrected_bound(shares: pd.DataFrame) -> None:
    if not (shares["corrected, with the distance"] <= 1 + ROUNDING).all():
        raise ArithmeticError("A run broke the corrected bound.")


def tightness(shares: pd.DataFrame) -> Chart:
    titles = {"printed, g at the start": "The paper's bound", "corrected": "Our bound"}
    data = shares.rename(columns=titles).melt("mu", list(titles.values()), "panel", "ratio")

    def draw(axis: Any, part: pd.DataFrame) -> None:
        for place, (_, ratios) in enumerate(part.groupby("mu")["ratio"]):
            spread = place + np.linspace(-0.3, 0.3, len(ratios))
            axis.plot(spread, ratios.clip(lower=1e-8), ".", color=FRICTION, ms=3, alpha=0.6)
        mus = sorted(part["mu"].unique())
        axis.set_xticks(range(len(mus)), [f"{mu:g}" for mu in mus])
        axis.axhline(1, color=kinds.INK, linestyle="--", lw=1)
        axis.set(
            xlabel="strength of friction, μ", ylabel="regret divided by the bound", yscale="log"
        )

    note = f"{len(shares):,} random problems. Ratios below 1e-8 are drawn at 1e-8"
    return Chart(data, draw, note, {"ratio": "regret divided by the bound"}, share_y=True)


def convergence(gaps: pd.DataFrame, within: float = 1e-3) -> Chart:
    """The steps that each mu takes to bring the loss `within` of its minimum, if it gets there."""
    steps = (gaps < within).idxmax()[(gaps < within).any()]
    note = "One quadratic, with its minimum at w = 2, and exact gradients"
    x, y = "strength of friction, μ", f"steps to within {within:g} of the least loss"
    return kinds.curves(_line("Weight friction", steps, None), x, y, note, yscale="log")


def noise(regrets: pd.DataFrame, bound: float) -> Chart:
    looks = {
        "friction, exact": ("Friction, exact gradients", FRICTION),
        "friction, noisy": ("Friction, noisy gradients", FRICTION),
        "no friction, noisy": ("No friction, noisy gradients", PLAIN),
    }
    lines = [_line(name, regrets[key], colour) for key, (name, colour) in looks.items()]
    lines.append(_line("Our bound", pd.Series(bound, regrets.index), kinds.INK))
    note, scales = (
        "One quadratic, with μ = 1. The mean of 200 runs",
        {"xscale": "log", "yscale": "log"},
    )
    return kinds.curves(pd.concat(lines), "steps", "regret", note, share_y=True, **scales)
