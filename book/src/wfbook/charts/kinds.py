"""Curves, bars, points and heat maps, from tables with a `panel` and, except maps, a `series`."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from wfbook import names
from wfbook.charts import labels
from wfbook.charts.chart import Chart
from wfcore.results import plots
from wfcore.results.statistics import Interval
from wfcore.results.style import colours

MAX_CURVES = 6
INK, FAINT = "#222222", "#B5B5B5"
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
MARKERS = "osD^v"
Rows: TypeAlias = pd.DataFrame | Iterable[dict[str, Any]]


def _coloured(rows: Rows, **defaults: Any) -> pd.DataFrame:
    """A series has its method's colour, unless the table gives one."""
    data = pd.DataFrame(rows).reset_index(drop=True)
    for column, value in {"panel": "", "colour": None, **defaults}.items():
        data[column] = data.get(column, value)
    arms = data["series"].map(lambda name: names.ARMS.get(name, name))
    return data.assign(colour=data["colour"].where(data["colour"].notna(), arms.map(colours(arms))))


def _variants(data: pd.DataFrame) -> dict[str, int]:
    """Counts the series of one colour, which then differ in their dashes and markers."""
    series = data.drop_duplicates("series").set_index("series")
    return dict(series.groupby("colour").cumcount())


def _scale(axis: Any, options: dict[str, Any]) -> None:
    axis.set(**{k: v for k, v in options.items() if k.endswith("scale")})
    axis.set(**{k: v for k, v in options.items() if not k.endswith("scale")})
    axis.grid(True)
    low, high = axis.get_xlim()
    if options.get("xscale") == "log" and low > 5e-4 and high < 5e3:
        steps = (1, 2, 5) if high < 30 * low else (1,)
        axis.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
        axis.xaxis.set_major_formatter("{x:g}")


def curves(rows: Rows, x: str, y: str, note: str, *, share_y: bool = True, **axes: Any) -> Chart:
    """Columns x, y and perhaps its `margin`, and `reported` for another author's y.

    A curve's name stands at its end, or beside a point that is `named`.
    """
    data = _coloured(rows, margin=np.nan, reported=np.nan, named=False)
    if (most := data.groupby("panel")["series"].nunique().max()) > MAX_CURVES:
        raise ValueError(f"A panel shows at most {MAX_CURVES} curves, not {most}.")
    variants = _variants(data)

    def draw(axis: Any, part: pd.DataFrame) -> None:
        lines = [line.sort_values("x") for _, line in part.groupby("series", sort=False)]
        for line in lines:
            name, colour = line[["series", "colour"]].iloc[0]
            axis.plot(line["x"], line["y"], color=colour, ls=DASHES[variants[name] % 4], lw=1.6)
            low, high = line["y"] - line["margin"], line["y"] + line["margin"]
            axis.fill_between(line["x"], low, high, color=colour, alpha=0.15, lw=0)
            axis.plot(line["x"], line["reported"], "o", ms=5, mfc="w", mec=colour, mew=1.2)
        axis.margins(x=0.02)
        if "xscale" not in axes and (part["x"] % 1 == 0).all():
            axis.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        _scale(axis, {"xlabel": x, "ylabel": y, **axes})
        for line in lines:
            *_, at = (line[line["named"]] if line["named"].any() else line).itertuples()
            if at.named:
                labels.beside(axis, at.series, (at.x, at.y), at.colour)
            else:
                labels.at_the_end(axis, at.series, at.y, at.colour)

    across = (3 if data["series"].str.len().max() < 10 and data["panel"].nunique() == 3 else 2, 1)
    headings = {"x": x, "y": y, "margin": "95% margin"}
    return Chart(data, draw, note, headings, across=across, share_y=share_y)


def bars(rows: Rows, note: str, unit: str = "", *, in_order: bool = False, **axes: Any) -> Chart:
    """Columns `mean` and `margin`. The series are sorted by the first panel, unless `in_order`."""
    data = _coloured(rows, margin=np.nan)
    first = data[data["panel"] == data["panel"].iloc[0]]
    ranked = first if in_order else first.sort_values("mean", ascending=False)
    order = list(dict.fromkeys([*ranked["series"], *data["series"]]))

    def draw(axis: Any, part: pd.DataFrame) -> None:
        part = part.set_index("series").reindex(order)
        values = {name: Interval(row["mean"], row["margin"], 0) for name, row in part.iterrows()}
        wrapped = {k.replace(", ", ",\n", 1) if len(k) > 24 else k: v for k, v in values.items()}
        places = 2 if part["mean"].abs().max() < 2 else 1
        plots.bars(axis, wrapped, part["colour"].fillna(FAINT), places, "no value")
        axis.margins(x=0.15)
        axis.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        axis.set(xlabel=unit, **axes)

    height = 0.75 + len(order) * (0.31 if max(map(len, order)) > 24 else 0.24)
    headings = {"mean": unit or "mean", "margin": "95% margin"}
    return Chart(data, draw, note, headings, height, across=(3, 1), share_y=True)


def points(rows: Rows, x: str, y: str, note: str, *, height: float = 3.5, **axes: Any) -> Chart:
    """Columns x and y, and perhaps their margins. A series of several points is joined by a line.

    A point's `label` is written beside it. The series' name goes to the point that is `named`.
    """
    data = _coloured(rows, x_margin=np.nan, y_margin=np.nan, label="", named=True)
    variants = _variants(data)

    def draw(axis: Any, part: pd.DataFrame) -> None:
        for name, line in part.groupby("series", sort=False):
            colour, variant = line["colour"].iloc[0], variants[name]
            look = {"color": colour, "marker": MARKERS[variant % 5], "ls": DASHES[variant % 4]}
            axis.plot(line["x"], line["y"], **look, ms=4, lw=1.3)
            margins = line["y_margin"].fillna(0), line["x_margin"].fillna(0)
            axis.errorbar(line["x"], line["y"], *margins, fmt="none", c=colour, lw=0.8, alpha=0.5)
        axis.margins(0.12)
        _scale(axis, {"xlabel": x, "ylabel": y, **axes})
        for row in part[part["named"]].drop_duplicates("series", keep="last").itertuples():
            labels.beside(axis, row.series, (row.x, row.y), row.colour)
        for row in part[part["label"] != ""].itertuples():
            labels.beside(axis, row.label, (row.x, row.y), row.colour, size=8)

    headings = {"x": x, "y": y, "x_margin": "95% margin of x", "y_margin": "95% margin of y"}
    return Chart(data, draw, note, headings, height)


def grids(rows: Rows, value: str, note: str) -> Chart:
    """Small heat maps with a number in each cell, from text in x, y, x_name and y_name.

    Each panel is shaded over the ten points below its best, and the `chosen` cell has a frame.
    """
    data = pd.DataFrame(rows)

    def draw(axis: Any, part: pd.DataFrame) -> None:
        xs, ys, best = list(part["x"].unique()), list(part["y"].unique()), part["value"].max()
        cells = part.pivot(index="y", columns="x", values="value").loc[ys, xs]
        axis.pcolormesh(cells, cmap="Blues", vmin=best - 10, vmax=best + 10, ec="w", lw=0.5)
        for row in part.itertuples():
            left, bottom = xs.index(row.x), ys.index(row.y)
            words = "diverged" if np.isnan(row.value) else f"{row.value:.1f}"
            axis.text(left + 0.5, bottom + 0.5, words, ha="center", va="center", size=8)
            if row.chosen:
                frame: Any = {"fill": False, "ec": INK, "lw": 1.5, "clip_on": False}
                axis.add_patch(Rectangle((left, bottom), 1, 1, **frame))
        axis.set_xticks(np.arange(len(xs)) + 0.5, xs)
        axis.set_yticks(np.arange(len(ys)) + 0.5, ys)
        axis.set(xlabel=part["x_name"].iloc[0], ylabel=part["y_name"].iloc[0])
        axis.tick_params(length=0, labelsize=8)
        axis.spines[:].set_visible(False)

    height = 0.95 + 0.2 * data.groupby("panel")["y"].nunique().max()
    return Chart(data, draw, note, {"value": value}, height)
