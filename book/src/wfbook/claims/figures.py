"""Figures of accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wfbook.claims import paper
from wfcore.results import metrics, tables
from wfcore.results.plots import bar, note
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.results.style import PAPER, Plot, finish, looks, panels, text


def band(axis: Any, by_seed: pd.DataFrame, name: str, look: Mapping[str, Any]) -> None:
    """A line through the mean of each column, inside its interval."""
    at, points = list(by_seed.columns), [Interval.of(values) for _, values in by_seed.items()]
    mean, low, high = ([getattr(i, k) for i in points] for k in ("mean", "low", "high"))
    axis.plot(at, mean, **look, markersize=4, label=text(name))
    axis.fill_between(at, low, high, color=look["color"], alpha=0.15, lw=0)


def beside_the_paper(results: Results) -> Plot:
    """The paper's bar chart for two tasks, with its numbers marked on our bars."""
    old, new = results.protocol()["tasks"]
    moments = {
        (1, 1): f"{old}, just learned",
        (2, 1): f"{old}, at the end",
        (2, 2): f"{new}, at the end",
    }
    arms = [arm for arm in ("adam", "sgd", "friction") if arm in results.arms] or results.arms
    reported = paper.numbers(results.experiment)
    figure, axes = panels(3, 1.8 + 0.35 * len(arms), sharex=True, sharey=True)
    for axis, (moment, title) in zip(axes, moments.items(), strict=True):
        for place, (arm, look) in enumerate(looks(arms).items()):
            bar(axis, place, Interval.of(paper.ours(results, arm, *moment)), color=look["color"])
            if (arm, *moment) in reported:
                axis.plot(reported[arm, *moment], place, **PAPER, label="the paper", clip_on=False)
        axis.set(xlabel="test accuracy (%)", xlim=(0, 100))
        axis.set_title(title, fontsize=10)
    axes[0].set_yticks(range(len(arms)), map(text, arms))
    axes[0].set_ylim(len(arms) - 0.4, -0.6)
    return finish(figure, note(results))


def through_training(results: Results) -> Plot:
    """Test accuracy on the old and the new task while the second of two is learned."""
    protocol, curves = results.protocol(), metrics.finished(results.tables["curves"])
    start = curves[(curves["after_task"] == 1) & (curves["epoch"] == protocol["epochs"][0])]
    curves = pd.concat([start.assign(epoch=0), curves[curves["after_task"] == 2]])
    figure, axes = panels(2, 4, sharex=True)
    for task, (axis, name) in enumerate(zip(axes, protocol["tasks"], strict=True), 1):
        for arm, look in looks(results.arms).items():
            rows = curves[(curves["arm"] == arm) & (curves["task"] == task)]
            band(axis, rows.pivot(index="seed", columns="epoch", values="test"), arm, look)
        epochs = sorted(curves["epoch"].unique())
        axis.set_xscale("symlog", linthresh=1, linscale=0.3)
        axis.set_xticks(epochs, map(str, epochs))
        axis.set_ylim(np.clip(axis.get_ylim(), 0, 100))
        axis.set(
            title=f"{('old', 'new')[task - 1]} task: {text(name)}",
            xlabel="epochs on the new task",
            ylabel="test accuracy (%)",
        )
    return finish(figure, note(results))


def _cross(axis: Any, runs: pd.DataFrame, **look: Any) -> None:
    """The mean of the runs' new and old accuracies, with an interval on each."""
    new, old = Interval.of(runs["new"]), Interval.of(runs["old"])
    margins = {"xerr": np.nan_to_num(new.margin), "yerr": np.nan_to_num(old.margin)}
    axis.errorbar(new.mean, old.mean, **margins, linestyle="", **look)


def _label_plane(axis: Any, results: Results, split: str) -> None:
    old, new = map(text, results.protocol()["tasks"])
    axis.set(xlabel=f"new task: {new} ({split}, %)", ylabel=f"old task: {old} ({split}, %)")
    reported = paper.numbers(results.experiment)
    at = reported["friction", 2, 2], reported["friction", 2, 1]
    axis.plot(*at, **PAPER, label="the paper's friction", zorder=1.9)


def trade_off(results: Results) -> Plot:
    """Old task against new along each arm's grid."""
    runs, split = results.trade_off()
    figure, (whole, close) = panels(2, 4.6)
    for axis in (whole, close):
        _draw_curves(axis, results, runs)
        _label_plane(axis, results, split)
    whole.set(title="the whole of each grid", xlim=(0, 100), ylim=(0, 100))
    means = runs.groupby(["arm", "point"]).mean()
    best = means.loc[means.sum(axis=1).groupby("arm").idxmax()]
    low, high = (best.min() - 8).clip(lower=0), (best.max() + 5).clip(upper=100)
    close.set(title="close up", xlim=(low["new"], high["new"]), ylim=(low["old"], high["old"]))
    seeds = runs.index.unique("seed").size
    kind = f"{'reported' if split == 'test' else 'tuning'} seeds" + " with 95% intervals" * (
        seeds > 2
    )
    return finish(
        figure, f"Means of {seeds} {kind}; {tables.scale(results.records[results.arms[0]])}"
    )


def _draw_curves(axis: Any, results: Results, runs: pd.DataFrame) -> None:
    for arm, look in looks(results.arms).items():
        if arm not in runs.index.unique("arm"):
            continue
        record, along = results.records[arm], runs.loc[arm]
        means = along.groupby("point").mean()[["new", "old"]]
        lines = _lines(record["points"])
        # An arm with two parameters draws several lines, which should not hide the others.
        pen = (
            {"ms": 4, "lw": 1.3}
            if len(lines) == 1
            else {"ms": 3, "lw": 0.8, "ls": ":", "zorder": 1.8}
        )
        for line in lines:
            line = [point for point in line if point in means.index]
            axis.plot(*means.loc[line].T.to_numpy(), **look, **pen, label=text(arm))
        if along.index.unique("seed").size > 2:  # with two seeds an interval would fill the plot
            for _, at_point in along.groupby("point"):
                _cross(axis, at_point, color=look["color"], alpha=0.25, elinewidth=1)
        if record["chosen"] in means.index:
            at = means.loc[record["chosen"]]
            axis.plot(*at, "o", ms=9, mfc="none", mec="0.2", label="chosen on validation data")


def _lines(points: dict[str, dict[str, Any]]) -> list[list[str]]:
    """The grid's labels as lines along its first parameter, one for each value of the rest."""
    lines: dict[str, list[str]] = {}
    for label, point in sorted(points.items(), key=lambda item: next(iter(item[1].values()))):
        lines.setdefault(repr(list(point.values())[1:]), []).append(label)
    return list(lines.values())


def headline(settings: Sequence[Results]) -> Plot:
    """Where each arm ends, old task against new, with a panel for each setting."""
    figure, axes = panels(len(settings), 4.2, sharey=True)
    for number, (axis, results) in enumerate(zip(axes, settings, strict=True), 1):
        for arm, look in looks(results.arms).items():
            runs = results.per_seed(arm).rename(columns={"task 1": "old", "task 2": "new"})
            _cross(axis, runs, **look, markersize=7, elinewidth=1, label=arm)
        _label_plane(axis, results, "test")
        axis.set(title=f"Setting {number}", ylim=(0, 102))
    return finish(figure, note(settings[0]))


def examples(images: Mapping[str, Any]) -> Plot:
    """A strip of each task's images, from arrays of shape (count, height, width)."""
    figure = Plot(figsize=(8, 1.1 * len(images)), dpi=130, layout="constrained")
    for axis, (name, strip) in zip(figure.subplots(len(images)), images.items(), strict=True):
        axis.imshow(np.hstack(list(np.asarray(strip))), cmap="gray_r")
        axis.set_title(text(name), fontsize=10, loc="left")
        axis.set_axis_off()
    return figure
