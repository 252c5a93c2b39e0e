"""Figures for experiments with two tasks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wfbook import names
from wfbook.charts import kinds
from wfbook.charts.chart import Chart
from wfbook.claims import paper
from wfcore.results import metrics, tables
from wfcore.results.plots import note
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

ACCURACY = "test accuracy (%)"
# Among variants of one method, only these keep their colour.
OWN = ("sgd", "friction", "curvature-friction")
Row = dict[str, Any]


def among(results: Results, *preferred: str) -> Results:
    """The preferred arms, which are the few that a figure can show, or else the first few."""
    few = len(results.arms) <= len(preferred)
    arms = [arm for arm in results.arms if few or arm in preferred]
    return results.select(*(arms or results.arms)[: kinds.MAX_CURVES])


def bar(panel: str, arm: str, values: Any) -> Row:
    mean, margin, seeds = Interval.of(values)
    return {
        "panel": panel,
        "series": names.method(arm),
        "mean": mean,
        "margin": margin,
        "seeds": seeds,
    }


def curve(panel: str, arm: str, by_seed: pd.DataFrame) -> Iterator[Row]:
    """From a table with a row for each seed and a column for each x."""
    for x, values in by_seed.items():
        y, margin, seeds = Interval.of(values)
        point = {"x": x, "y": y, "margin": margin, "seeds": seeds}
        yield {"panel": panel, "series": names.method(arm), **point}


def _tasks(results: Results) -> dict[int, str]:
    old, new = results.protocol()["tasks"]
    return {1: f"Old task: {old}", 2: f"New task: {new}"}


def beside_the_paper(results: Results) -> Chart:
    """Final accuracy on each task, with a grey bar for each of the paper's numbers."""
    reported, rows = paper.numbers(results.experiment), []
    shown = among(results, "adam", "sgd", "sgd-tuned", "friction")
    for task, title in _tasks(results).items():
        for arm in shown.arms:
            rows.append(bar(title, arm, paper.ours(results, arm, 2, task)))
            if (arm, 2, 1) in reported:
                theirs = {"mean": reported.get((arm, 2, task), np.nan), "colour": kinds.FAINT}
                rows.append(
                    {"panel": title, "series": f"{names.method(arm)}, in the paper"} | theirs
                )
    return kinds.bars(rows, note(shown), f"final {ACCURACY}", in_order=True, xlim=(0, 100))


def final_accuracy(results: Results) -> Chart:
    """On average, which sets the order, and on each of two tasks."""
    titles = {"average": "Average", "task 1": "Old task", "task 2": "New task"}
    seeds = {arm: results.per_seed(arm) for arm in results.arms}
    rows = [bar(t, arm, seeds[arm].get(k, ())) for k, t in titles.items() for arm in seeds]
    for row in rows:
        row["colour"] = None if names.ARMS.get(row["series"], "").startswith(OWN) else kinds.FAINT
    return kinds.bars(rows, note(results), ACCURACY, xlim=(0, 100))


def through_training(results: Results) -> Chart:
    """Test accuracy on the old and the new task while the second of two is learned."""
    results = among(results, "adam", "sgd", "sgd-tuned", "friction", "joint")
    curves, first = metrics.finished(results.tables["curves"]), results.protocol()["epochs"][0]
    start = curves[(curves["after_task"] == 1) & (curves["epoch"] == first)]
    curves = pd.concat([start.assign(epoch=0), curves[curves["after_task"] == 2]])
    titles = _tasks(results)
    rows: list[Row] = []
    for (task, arm), runs in curves.groupby(["task", "arm"], sort=False):
        rows += curve(titles[task], arm, runs.pivot(index="seed", columns="epoch", values="test"))
    return kinds.curves(rows, "epochs on the new task", ACCURACY, note(results), ylim=(0, 100))


def _point(name: str, runs: pd.DataFrame) -> Row:
    new, old = Interval.of(runs["new"]), Interval.of(runs["old"])
    # With two seeds an interval would fill the plot.
    margins = {"x_margin": new.margin, "y_margin": old.margin} if new.seeds > 2 else {}
    return {"series": name, "x": new.mean, "y": old.mean, **margins, "seeds": new.seeds}


def _the_papers(results: Results) -> Row:
    reported = paper.numbers(results.experiment)
    at = {"x": reported["friction", 2, 2], "y": reported["friction", 2, 1]}
    return {"series": "Weight friction, in the paper", **at, "colour": kinds.INK}


def trade_off(results: Results, *, with_the_paper: bool = True) -> Chart | None:
    """Old task against new along each search of one hyperparameter, near its best value."""
    finished = set(metrics.finished_points(results.tables["tuning"])["arm"])
    arms = [a for a in results.arms if a in finished and len(_searched(results.records[a])) == 1]
    if not arms:
        return None
    runs, split = results.select(*arms[: kinds.MAX_CURVES]).trade_off()
    rows = []
    for arm in runs.index.unique("arm"):
        record, along = results.records[arm], runs.loc[arm]
        (key,), optimizer = _searched(record), record["settings"]["optimizer"]["name"]
        panel = f"With {names.method(optimizer)}"
        for label, point in sorted(record["points"].items(), key=lambda item: item[1][key]):
            if label in along.index:
                words = {"label": f"{point[key]:g}", "named": label == record["chosen"]}
                rows.append({"panel": panel} | _point(names.method(arm), along.loc[label]) | words)
    rows.sort(key=lambda row: row["panel"], reverse=True)
    rows += [
        _the_papers(results) | {"panel": "With SGD", "label": "", "named": True}
    ] * with_the_paper
    data = pd.DataFrame(rows)
    least = data.loc[data["named"], "x"].min() - 6
    seeds, scale = runs.index.unique("seed").size, tables.scale(results.records[arms[0]])
    basis = f"Means of {seeds} seeds{' with 95% intervals' * (seeds > 2)}; {scale}"
    if (data["x"] < least).any():
        basis += f". Points below {least:.0f}% on the new task are left out"
    x, y = f"new task: {split} accuracy (%)", f"old task: {split} accuracy (%)"
    return kinds.points(data[data["x"] >= least], x, y, basis, height=3.8)


def _searched(record: Mapping[str, Any]) -> list[str]:
    points = pd.DataFrame(record["points"].values())
    return [key for key in points if points[key].nunique() > 1]


def search(parts: Mapping[str, Results]) -> Chart | None:
    """The validation accuracy by which each arm's hyperparameters were chosen."""
    rows = []
    for part, results in parts.items():
        for (arm, label), runs in results.tables["tuning"].groupby(["arm", "point"], sort=False):
            record = results.records[arm]
            (across, *down), point = _searched(record), record["points"][label]
            rows.append(
                {
                    "panel": ": ".join(filter(None, [part, names.method(arm)])),
                    "x_name": names.PARAMETERS.get(across, across),
                    "x": f"{point[across]:g}",
                    "y_name": ", ".join(names.PARAMETERS.get(key, key) for key in down),
                    "y": ", ".join(f"{point[key]:g}" for key in down),
                    "value": runs["accuracy"].mean() if (runs["status"] == "ok").all() else np.nan,
                    "chosen": label == record["chosen"],
                }
            )
    basis = "Final validation accuracy (%), averaged over all tasks and two tuning seeds"
    return kinds.grids(rows, "validation accuracy (%)", basis) if rows else None


def headline(settings: Sequence[Results]) -> Chart:
    """Each method's final average over both tasks, with a panel for each setting."""
    rows = [
        bar(
            "{}, then {}".format(*results.protocol()["tasks"]),
            arm,
            results.per_seed(arm)["average"],
        )
        for results in settings
        for arm in results.arms
    ]
    return kinds.bars(rows, note(settings[0]), "accuracy, mean of both tasks (%)", xlim=(0, 100))


def examples(images: Mapping[str, Any]) -> Chart:
    """A strip of each task's images, from arrays of shape (count, height, width)."""
    strips = {name: pd.DataFrame(np.hstack(list(np.asarray(x)))) for name, x in images.items()}

    def draw(axis: Any, strip: pd.DataFrame) -> None:
        axis.imshow(strip.drop(columns="panel"), cmap="gray_r", interpolation="none")
        axis.set_axis_off()

    data = pd.concat(strips, names=["panel"]).reset_index("panel")
    return Chart(data, draw, "Training images of 28 by 28 pixels", height=0.8)
