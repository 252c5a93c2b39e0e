"""The figure of `Results.plot`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np

from wfcore.results import tables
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
