"""The figures of `Results`."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np

from wfcore.results import metrics, tables
from wfcore.results.statistics import Interval
from wfcore.results.style import THEME, Plot, colours, text

if TYPE_CHECKING:
    from wfcore.results.results import Results


def note(results: "Results") -> str:
    counts = sorted({len(record["seeds"]) for record in results.records.values()} - {0})
    seeds = " or ".join(map(str, counts))
    basis = f"{seeds} seed" if counts == [1] else f"Means of {seeds} seeds with 95% intervals"
    failed = f"; diverged runs of {', '.join(results.diverged)} left out" * bool(results.diverged)
    return f"{basis}; {tables.scale(results.records[results.arms[0]])}{failed}"


def bars(
    axis: Any, values: Mapping[str, Interval], fills: Any, places: int = 1, absent: str = "diverged"
) -> None:
    """A row for each name, from the top, with its mean written past the end of its interval."""
    for row, ((mean, margin, _), fill) in enumerate(zip(values.values(), fills, strict=True)):
        mean, margin, missing = *np.nan_to_num([mean, margin]), np.isnan(mean)
        axis.barh(row, mean, 0.7, xerr=margin or None, color=fill, error_kw={"lw": 1})
        words, end = absent if missing else f"{mean:z.{places}f}", (max(mean + margin, 0), row)
        axis.annotate(
            words, end, (3, 0), "data", "offset points", va="center", annotation_clip=False
        )
    axis.set_yticks(range(len(values)), map(text, values))
    axis.set_ylim(len(values) - 0.4, -0.6)
    axis.tick_params(left=False)


def final_accuracy(results: "Results") -> Plot:
    """A bar for each arm: on each task at the end, if the tasks are few, and on average."""
    tasks = results.protocol()["tasks"]
    titles = {f"task {n}": f"task {n}: {name}" for n, name in enumerate(tasks, 1)}
    titles = (titles if len(tasks) <= 3 else {}) | {"average": "average"}
    seeds = {arm: results.per_seed(arm) for arm in results.arms}
    with mpl.rc_context(THEME):
        figure = Plot(figsize=(8, 1.4 + 0.3 * len(seeds)), dpi=130, layout="constrained")
        axes = figure.subplots(1, len(titles), squeeze=False, sharey=True)[0]
        for axis, (metric, title) in zip(axes, titles.items(), strict=True):
            values = {arm: Interval.of(table.get(metric, ())) for arm, table in seeds.items()}
            bars(axis, values, colours(seeds).values())
            axis.set(title=text(title), xlim=(0, 100), xlabel="final test accuracy (%)")
        figure.suptitle(text(note(results)), fontsize="medium", color="0.3")
    return figure


def over_tasks(results: "Results") -> Plot:
    """A line for each arm: its average accuracy on the tasks so far, inside its interval."""
    tasks = range(1, len(results.protocol()["tasks"]) + 1)
    lines = []
    with mpl.rc_context(THEME):
        figure = Plot(figsize=(7, 3.6), dpi=130, layout="constrained")
        axis = figure.subplots()
        for (arm, colour), marker in zip(colours(results.arms).items(), cycle("os^DvPX")):
            averages = metrics.averages_so_far(results.select(arm).accuracy)
            mean, margin, _ = np.transpose([Interval.of(averages.get(n, ())) for n in tasks])
            lines += axis.plot(tasks, mean, color=colour, marker=marker, markersize=4)
            axis.fill_between(tasks, mean - margin, mean + margin, color=colour, alpha=0.15, lw=0)
        axis.set(xlabel="tasks learned", ylabel="test accuracy on those tasks (%)")
        axis.set_ylim(*np.clip(axis.get_ylim(), 0, 100))
        axis.locator_params("x", integer=True)
        figure.legend(lines, [*map(text, results.arms)], loc="outside right center", frameon=False)
        figure.suptitle(text(note(results)), fontsize="medium", color="0.3")
    return figure
