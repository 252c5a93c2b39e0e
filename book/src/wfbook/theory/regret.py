"""Figures and tables for the chapter on the proof."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns

from wfcore.results import tables
from wfcore.results.style import ARMS, Plot, finish, panels

FRICTION, PLAIN = ARMS["friction"][0], ARMS["sgd"][0]
# Rounding may carry a bound that is met with equality just past 1.
ROUNDING = 1e-9


def crossing(regret: Sequence[float], shifted: Sequence[float], bound: float) -> Plot:
    figure, (axis,) = panels()
    steps = range(1, len(regret) + 1)
    axis.plot(steps, regret, "o-", color=FRICTION, ms=4, label="regret R(T)")
    axis.plot(steps, shifted, "s-", color=ARMS["adam"][0], ms=4, label="shifted sum S(T)")
    axis.axhline(bound, color="black", linestyle="--", label="the printed bound")
    axis.set(xlabel="steps T", ylabel="summed loss above the minimum", ylim=(0, None))
    axis.locator_params("x", integer=True)
    return finish(figure, "Counterexample C2, in interval arithmetic")


def violations(shares: pd.DataFrame) -> pd.DataFrame:
    """For each bound: how often it failed, and how near the regret came to it."""
    rows = {
        bound: {
            "violations": f"{(share > 1 + ROUNDING).sum()} of {len(share):,}",
            "largest share": f"{share.max():.4f}",
            "median share": f"{share.median():.2g}",
        }
        for bound, share in shares.drop(columns="mu").items()
    }
    return tables.of_rows(rows, "bound")


def require_corrected_bound(shares: pd.DataFrame) -> None:
    if not (shares["corrected, with the distance"] <= 1 + ROUNDING).all():
        raise ArithmeticError("A run broke the corrected bound.")


def tightness(shares: pd.DataFrame) -> Plot:
    figure, axes = panels(2, sharey=True)
    for axis, bound in zip(axes, ("printed, g at the start", "corrected"), strict=True):
        for place, (_, share) in enumerate(shares.groupby("mu")[bound]):
            spread = [place + 0.6 * (rank / len(share) - 0.5) for rank in range(len(share))]
            axis.plot(spread, share.clip(lower=1e-8), ".", color=FRICTION, ms=3, alpha=0.6)
        mus = sorted(shares["mu"].unique())
        axis.set_xticks(range(len(mus)), [f"{mu:g}" for mu in mus])
        axis.axhline(1, color="black", linestyle="--", label="the bound")
        axis.set(title=bound, xlabel="mu", yscale="log")
    axes[0].set(ylabel="regret / bound")
    return finish(figure, f"{len(shares):,} random problems; shares below 1e-8 are drawn at 1e-8")


def convergence(gaps: pd.DataFrame) -> Plot:
    figure, (axis,) = panels()
    colours = [PLAIN, *sns.color_palette("flare", len(gaps.columns) - 1)]
    for (mu, gap), colour in zip(gaps.items(), colours, strict=True):
        axis.plot(
            gap.clip(lower=1e-20), color=colour, label=f"mu = {mu:g}" if mu else "no friction"
        )
    axis.set(xscale="log", yscale="log", ylim=(1e-12, 10))
    axis.set(xlabel="step", ylabel="loss above the minimum")
    return finish(figure, "One quadratic, with its minimum at w = 2; exact gradients")


def noise(regrets: pd.DataFrame, bound: float) -> Plot:
    figure, (axis,) = panels()
    looks = ((FRICTION, ":"), (FRICTION, "-"), (PLAIN, "-."))
    for (name, regret), (colour, dashes) in zip(regrets.items(), looks, strict=True):
        axis.plot(regret, dashes, color=colour, label=name)
    axis.axhline(bound, color="black", linestyle="--", label="the corrected bound")
    axis.set(xscale="log", yscale="log", xlabel="steps T", ylabel="mean regret R(T)")
    return finish(figure, "One quadratic, with mu = 1; the mean of 200 runs")
