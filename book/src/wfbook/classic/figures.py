"""Figures for the studies of the small networks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wfbook.charts import kinds
from wfbook.charts.chart import Chart
from wfbook.classic import words
from wfbook.classic.findings import Findings
from wfcore.results.style import COLOURS

# A condition that is also an arm of the image experiments keeps that arm's colour.
SHARED = {
    "plain": COLOURS["sgd"],
    "interleaved": COLOURS["joint"],
    "weight friction": COLOURS["friction"],
    "Hessian pseudopatterns": COLOURS["hpbp"],
    "pseudorehearsal": COLOURS["pseudorehearsal"],
}


def _rows(findings: Findings, panel: Any) -> pd.DataFrame:
    rows = findings.rows
    named = {
        "series": rows["condition"].map(words.condition),
        "colour": rows["condition"].map(SHARED),
    }
    return rows.assign(panel=panel, **named)


def curves(parts: Mapping[str, Findings], x: str, *, share_y: bool = True, **axes: Any) -> Chart:
    """One measure against x in every panel. Rings mark the original authors' numbers."""
    panels = []
    for title, part in parts.items():
        theirs = part.reported().rename(columns={"mean": "reported"})
        rows = _rows(part, title).merge(theirs, how="left").rename(columns={"mean": "y"})
        panels.append(rows.assign(reported=rows["reported"].where(rows["group"] != "people")))
    data = pd.concat(panels)
    (measure,) = data["measure"].unique()
    data = data[["panel", "series", "x", "y", "margin", "seeds", "reported", "colour"]]
    return kinds.curves(data, x, words.measure(measure), part.note, share_y=share_y, **axes)


def bars(findings: Findings, *measures: str) -> Chart:
    """A panel for each measure, with a bar for each condition. The first measure sorts them."""
    rows = pd.concat(_rows(findings.where(measure=m), words.measure(m)) for m in measures)
    rows["colour"] = rows["colour"].fillna(kinds.FAINT)
    return kinds.bars(rows[["panel", "series", "mean", "margin", "seeds", "colour"]], findings.note)


def along_strength(findings: Findings, measure: str, tasks: Mapping[str, str]) -> Chart:
    """A panel for each task. A condition that has no strength is a level line."""
    rows = findings.where(measure=measure).rows
    fixed, varied = rows[rows["x"] == 0], rows[rows["x"] > 0]
    rows = pd.concat([varied, *(fixed.assign(x=x) for x in varied["x"].agg(["min", "max"]))])
    parts = {
        title: Findings(rows[rows["group"] == k], findings.record) for k, title in tasks.items()
    }
    return curves(parts, "strength", share_y=False, xscale="log")


def surfaces(findings: Findings) -> Chart:
    """Contours of each surface over one plane, at the same levels."""
    rows = findings.rows
    panels, ys = rows["measure"].map(words.condition), rows["condition"].astype(float)
    data = pd.DataFrame({"panel": panels, "x": rows["x"], "y": ys, "rise": rows["mean"]})
    levels = np.linspace(0, data.groupby("panel", sort=False)["rise"].max().iloc[0], 11)

    def draw(axis: Any, part: pd.DataFrame) -> None:
        grid = part.pivot(index="y", columns="x", values="rise").clip(lower=0)
        axis.contourf(grid.columns, grid.index, grid, levels.round(3), extend="max")
        axis.plot(0, 0, "w+")
        axis.set(xlabel="one random direction", ylabel="another", aspect="equal")

    note = "One network. A distance of 1 moves each weight by 0.1, root mean square"
    return Chart(data, draw, note, {"rise": "rise in error"}, 2.5, (3, 1), True, "rise in error")
