"""Figures for sequences of many tasks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from wfbook import names
from wfbook.charts import kinds
from wfbook.charts.chart import Chart
from wfbook.claims.figures import ACCURACY, among, bar, curve
from wfcore.results import metrics
from wfcore.results.plots import note
from wfcore.results.results import Results
from wfcore.results.statistics import Interval


def _note(parts: Mapping[str, Results]) -> str:
    counts = {len(r["seeds"]) for results in parts.values() for r in results.records.values()}
    notes = {note(results) for results in parts.values()}
    seeds = " or ".join(map(str, sorted(counts)))
    return notes.pop() if len(notes) == 1 else f"Means of {seeds} seeds with 95% intervals"


def as_tasks_accumulate(parts: Mapping[str, Results], **axes: Any) -> Chart:
    """Average accuracy on the tasks so far, with a panel for each of `parts`."""
    rows = [
        row
        for title, results in parts.items()
        for arm in results.arms[: kinds.MAX_CURVES]
        for row in curve(title, arm, metrics.averages_so_far(results.select(arm).accuracy))
    ]
    return kinds.curves(rows, "tasks learned", "accuracy on those tasks (%)", _note(parts), **axes)


def matrices(results: Results) -> Chart:
    """Each arm's mean accuracy on each task, after each task."""
    results = among(results, "adam", "sgd-tuned", "friction", "ewc++", "agem", "pnn")
    runs, count = metrics.finished(results.accuracy), len(results.protocol()["tasks"])
    means = runs.groupby(["arm", "after_task", "task"], sort=False)["accuracy"].mean().reset_index()
    data = means.assign(arm=means["arm"].map(names.method)).rename(columns={"arm": "panel"})
    edges = [task + 0.5 for task in range(count + 1)]

    def draw(axis: Any, part: pd.DataFrame) -> None:
        cells = part.pivot(index="after_task", columns="task", values="accuracy")
        axis.pcolormesh(edges, edges, cells, cmap="viridis", vmin=0, vmax=100, ec="face")
        axis.set(xticks=[1, count], yticks=[1, count], ylim=(edges[-1], edges[0]))
        axis.set(xlabel="tested on task", ylabel="after task")

    basis, headings = note(results).replace(" with 95% intervals", ""), {"accuracy": ACCURACY}
    return Chart(data, draw, basis, headings, 2, (3, 2), share_y=True, colour_bar=ACCURACY)


def against_cost(results: Results, costs: pd.DataFrame) -> Chart:
    """Final average accuracy against training time and peak memory, as multiples of friction's."""
    rows = []
    for title, measure in (("Training time", "seconds"), ("Peak memory in a step", "peak_bytes")):
        for arm in results.arms:
            y, margin, _ = Interval.of(results.per_seed(arm)["average"])
            x = costs.loc[arm, measure] / costs.loc["friction", measure]
            rows.append(
                {"panel": title, "series": names.method(arm), "x": x, "y": y, "y_margin": margin}
            )
    axes = "cost, as a multiple of weight friction's", "final average accuracy (%)"
    return kinds.points(rows, *axes, f"{note(results)}; costs from one run", xscale="log")


def final_averages(parts: Mapping[str, Results]) -> Chart:
    """A bar for each arm, with a panel for each of `parts`. The first sets the order."""
    rows = [
        bar(title, arm, results.per_seed(arm).get("average", ()))
        for title, results in parts.items()
        for arm in results.arms
    ]
    return kinds.bars(rows, _note(parts), "average accuracy (%)", xlim=(0, 100))
