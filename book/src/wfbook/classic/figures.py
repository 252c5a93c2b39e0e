"""Figures for the studies of the small networks."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, NullFormatter

from wfbook.classic.findings import Findings
from wfcore.results.style import ARMS, Plot, finish, panels

# A condition that is also an arm of the image experiments keeps that arm's colour.
ARM_OF = {
    "plain": "sgd",
    "interleaved": "joint",
    "weight friction": "friction",
    "Hessian pseudopatterns": "hpbp-matched",
    "pseudorehearsal": "pseudorehearsal",
}
OTHERS = (
    "adam",
    "friction-tuned",
    "friction-adam",
    "agem",
    "pnn",
    "ewc",
    "adam-tuned",
    "sgd-tuned",
    "replay",
)
LABELS = {
    "best match": "right (%)",
    "right side": "right side of 0.5 (%)",
    "old items": "goodness on the old items",
    "new items": "goodness on the new items",
    "lures": "goodness on the lures",
    "overlap": "hidden overlap (cosine)",
    "to relearn": "epochs to relearn",
    "before study": "first list before study (%)",
    "after the second list": "first list at the end (%)",
}


def _looks(conditions: Sequence[str]) -> dict[str, dict[str, Any]]:
    spare = cycle(OTHERS)
    pairs = {name: ARMS[ARM_OF.get(name) or next(spare)] for name in dict.fromkeys(conditions)}
    return {name: {"color": colour, "marker": marker} for name, (colour, marker) in pairs.items()}


def curves(parts: Mapping[str, Findings], xlabel: str, *, log: bool = False) -> Plot:
    """One measure against x in every panel, with a line for each condition.

    Stars mark the original authors' numbers.
    """
    figure, axes = panels(len(parts), 3.9, sharey=True)
    looks = _looks([name for part in parts.values() for name in part.rows["condition"]])
    for axis, (title, part) in zip(axes, parts.items(), strict=True):
        (measure,), (group,) = part.rows["measure"].unique(), part.rows["group"].unique()
        theirs = part.reported()
        theirs = theirs[(theirs["measure"] == measure) & (theirs["group"] == group)]
        for name, rows in part.rows.groupby("condition", sort=False):
            x, mean, margin = rows.sort_values("x")[["x", "mean", "margin"]].to_numpy().T
            colour = looks[name]["color"]
            axis.plot(x, mean, **looks[name], markersize=3, label=name)
            axis.fill_between(x, mean - margin, mean + margin, color=colour, alpha=0.15, lw=0)
            stars = theirs[(theirs["condition"] == name) & (theirs["x"] <= x.max())]
            if len(stars):
                axis.plot(stars["x"], stars["mean"], "*", ms=11, mfc=colour, mec="black", mew=0.6)
                axis.plot([], [], "*", ms=11, mfc="w", mec="black", label="reported")
        axis.set(
            xlabel=xlabel, ylabel=LABELS.get(measure, measure), xscale="log" if log else "linear"
        )
        axis.set_title(title, fontsize=10)
        axis.label_outer()
    return finish(figure, part.note)


def bars(findings: Findings, *measures: str) -> Plot:
    """A panel for each measure, with a bar for each condition."""
    conditions = list(findings.rows["condition"].unique())
    figure, axes = panels(len(measures), 1.3 + 0.28 * len(conditions), sharey=True)
    colours = [ARMS[ARM_OF.get(name, "adam-tuned")][0] for name in conditions]
    for axis, measure in zip(axes, measures, strict=True):
        rows = findings.where(measure=measure).rows.set_index("condition").reindex(conditions)
        axis.barh(conditions, rows["mean"], xerr=rows["margin"].fillna(0), color=colours)
        axis.set_xlabel(LABELS.get(measure, measure))
    axes[0].set_ylim(len(conditions) - 0.4, -0.6)
    return finish(figure, findings.note)


def old_against_new(findings: Findings) -> Plot:
    """Old error against new in each group, along each method's strength."""
    groups = findings.rows.groupby("group", sort=False)
    figure, axes = panels(len(groups), 3.4, sharex=True)
    looks = _looks(list(findings.rows["condition"]))
    for axis, (group, rows) in zip(axes, groups, strict=True):
        for name, own in rows.groupby("condition", sort=False):
            new, old = (own[own["measure"] == f"{age} error"] for age in ("new", "old"))
            margins = {"xerr": new["margin"].fillna(0), "yerr": old["margin"].fillna(0)}
            axis.errorbar(
                new["mean"], old["mean"], **margins, **looks[name], ms=5, lw=1, label=name
            )
        axis.set(title=group, xscale="log", xlabel="new error", ylim=(0, None))
        axis.xaxis.set(major_locator=LogLocator(subs=(1, 4)), minor_formatter=NullFormatter())
        axis.xaxis.set_major_formatter("{x:g}")
        axis.tick_params(axis="x", labelsize=8)
    axes[0].set_ylabel("old error (mean squared)")
    return finish(figure, findings.note)


def surfaces(findings: Findings) -> Plot:
    """Contours of each surface over one plane, at the same levels."""
    rows = findings.rows.assign(y=findings.rows["condition"].astype(float))
    names = list(rows["measure"].unique())
    figure, axes = panels(len(names), 3.1, sharex=True, sharey=True)
    levels = np.linspace(0, rows.loc[rows["measure"] == names[0], "mean"].max(), 11)
    for axis, name in zip(axes, names, strict=True):
        grid: pd.DataFrame = rows[rows["measure"] == name].pivot(
            index="y", columns="x", values="mean"
        )
        filled = axis.contourf(grid.columns, grid.index, grid.clip(lower=0), levels, extend="max")
        axis.plot(0, 0, "w+")
        axis.set(title=name, xlabel="one random direction", aspect="equal")
    axes[0].set_ylabel("another")
    figure.colorbar(filled, ax=axes, label="rise in error", format="%.2f", shrink=0.8)
    return finish(figure, "One network; a unit moves each weight by 0.1, root mean square")
