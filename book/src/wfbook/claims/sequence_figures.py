"""Figures for sequences of many tasks."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from wfbook.claims.figures import band
from wfcore.results import metrics
from wfcore.results.plots import bars, note
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.results.style import Plot, finish, looks, panels, text


def as_tasks_accumulate(parts: Mapping[str, Results]) -> Plot:
    """Average accuracy on the tasks so far, with a panel for each of `parts`."""
    figure, axes = panels(len(parts), 4.6, sharey=True)
    styles = looks(list(dict.fromkeys(arm for part in parts.values() for arm in part.arms)))
    for axis, (title, results) in zip(axes, parts.items(), strict=True):
        for arm in results.arms:
            band(axis, metrics.averages_so_far(results.select(arm).accuracy), arm, styles[arm])
        axis.set(title=title, xlabel="tasks learned")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[0].set(ylabel="mean test accuracy on them (%)", ylim=np.clip(axes[0].get_ylim(), 0, 100))
    return finish(figure, note(next(iter(parts.values()))))


def friction_and_rivals(results: Results) -> Plot:
    """The same, with the arms that keep nothing between tasks in a panel of their own."""
    kinds = {arm: (r["settings"] or {}).get("method") for arm, r in results.records.items()}
    plain = [arm for arm, kind in kinds.items() if kind in ("Plain", "Friction")]
    rivals = [arm for arm in results.arms if arm not in plain or arm == "friction"]
    groups = {"keeping nothing between tasks": plain, "friction and its rivals": rivals}
    return as_tasks_accumulate({k: results.select(*arms) for k, arms in groups.items() if arms})


def matrices(results: Results) -> Plot:
    """Each arm's mean accuracy on each task, after each task."""
    columns = min(4, len(results.arms))
    rows = math.ceil(len(results.arms) / columns)
    figure = Plot(figsize=(8, 0.9 + 1.8 * rows), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, sharex=True, sharey=True).flatten()
    count = len(results.protocol()["tasks"])
    tasks, edges = range(1, count + 1), (0.5, count + 0.5, count + 0.5, 0.5)
    for axis, arm in zip(axes, results.arms, strict=False):
        runs = metrics.finished(results.select(arm).accuracy)
        means = runs.groupby(["after_task", "task"])["accuracy"].mean().unstack()
        image = axis.imshow(
            means.reindex(index=tasks, columns=tasks), vmin=0, vmax=100, extent=edges
        )
        axis.set(xticks=[1, count], yticks=[1, count])
        axis.set_title(text(arm), fontsize=10)
    for axis in axes[len(results.arms) :]:
        axis.set_axis_off()
    figure.supxlabel("tested on task", fontsize=10)
    figure.supylabel("after learning task", fontsize=10)
    figure.colorbar(image, ax=axes, label="test accuracy (%)", shrink=0.8, aspect=15 * rows)
    return finish(figure, note(results).replace(" with 95% intervals", ""))


def against_cost(results: Results, costs: pd.DataFrame) -> Plot:
    """Final average accuracy against training time, and against peak memory."""
    figure, axes = panels(2, 4.4, sharey=True)
    measures = {
        "training time (s)": costs["seconds"],
        "peak memory in a step (MB)": costs["peak_bytes"] / 1e6,
    }
    for axis, (label, cost) in zip(axes, measures.items(), strict=True):
        for arm, look in looks(results.arms).items():
            mean, margin, _ = Interval.of(results.per_seed(arm)["average"])
            axis.errorbar(cost[arm], mean, margin, **look, ls="", elinewidth=1, label=text(arm))
        axis.set(xscale="log", xlabel=label)
        axis.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axis.xaxis.set_major_formatter("{x:g}")
    axes[0].set_ylabel("final average test accuracy (%)")
    return finish(figure, f"{note(results)}; costs from one run")


def final_averages(parts: Mapping[str, Results]) -> Plot:
    """A bar for each arm, with a panel for each of `parts`, which have the same arms."""
    averages = {title: (results, "average") for title, results in parts.items()}
    return bars(averages, "final average test accuracy (%)")
