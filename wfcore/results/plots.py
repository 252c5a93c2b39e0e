"""The figure of `Results.plot`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from wfcore.results import tables
from wfcore.results.statistics import Interval
from wfcore.results.style import Plot, finish, looks, panels, text

if TYPE_CHECKING:
    from wfcore.results.results import Results


def note(results: "Results") -> str:
    counts = sorted({len(record["seeds"]) for record in results.records.values()} - {0})
    seeds = " or ".join(map(str, counts))
    basis = f"{seeds} seed" if counts == [1] else f"Means of {seeds} seeds with 95% intervals"
    failed = f"; diverged runs of {', '.join(results.diverged)} left out" * bool(results.diverged)
    return text(f"{basis}; {tables.scale(results.records[results.arms[0]])}{failed}")


def bar(axis: Any, at: float, interval: Interval, **look: Any) -> None:
    axis.barh(at, interval.mean, xerr=np.nan_to_num(interval.margin), **look)
    value = f"{interval.mean:.1f}" if interval.seeds else "diverged"
    axis.text(1.5, at, value, va="center", fontsize=8, bbox={"fc": "w", "lw": 0, "pad": 1})


def final_accuracy(results: "Results") -> Plot:
    """A bar for each arm: on each task at the end, if the tasks are few, and on average."""
    tasks = results.protocol()["tasks"]
    titles = {f"task {n}": f"task {n}: {name}" for n, name in enumerate(tasks, 1)}
    titles = (titles if len(tasks) <= 3 else {}) | {"average": "average"}
    parts = {text(title): (results, metric) for metric, title in titles.items()}
    return bars(parts, "final test accuracy (%)")


def bars(parts: Mapping[str, tuple["Results", str]], label: str) -> Plot:
    """A panel for each metric of some results, with a bar for each arm of the first."""
    first, _ = next(iter(parts.values()))
    figure, axes = panels(len(parts), 1.4 + 0.3 * len(first.arms), sharex=True, sharey=True)
    for axis, (title, (results, metric)) in zip(axes, parts.items(), strict=True):
        for place, (arm, look) in enumerate(looks(first.arms).items()):
            values = results.per_seed(arm).get(metric, ())
            bar(axis, place, Interval.of(values), color=look["color"])
        axis.set(title=title, xlim=(0, 100))
    axes[len(axes) // 2].set_xlabel(label)
    axes[0].set_yticks(range(len(first.arms)), map(text, first.arms))
    axes[0].set_ylim(len(first.arms) - 0.4, -0.6)
    notes = {note(results) for results, _ in parts.values()}
    return finish(figure, note(first) if len(notes) == 1 else note(first).partition(",")[0])
