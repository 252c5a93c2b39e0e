"""What an experiment shows, worked out from its results and never typed in."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from wfbook.claims import paper
from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

METRICS = {"task 1": "old task", "task 2": "new task", "average": "average"}
SEQUENCE_METRICS = {
    "average": "average",
    "learning": "when just learned",
    "forgetting": "forgetting",
}
RIVALS = {
    "adam": "Adam",
    "sgd": "plain SGD",
    "sgd-tuned": "plain SGD at a tuned rate",
    "ewc++": "EWC++",
    "agem": "A-GEM",
    "pnn": "PNN",
}


def difference(results: Results, arm: str, other: str, metric: str = "average") -> Interval:
    """`arm` minus `other`, paired by seed."""
    return Interval.of(results.gaps(arm, other).get(metric, ()))


def _finished(results: Results) -> list[str]:
    return [arm for arm in results.arms if arm not in results.diverged]


def _standing(gap: Interval) -> str:
    return "ahead of" if gap.low > 0 else "behind" if gap.high < 0 else "not clearly apart from"


def _places(results: Results, arm: str, others: Iterable[str]) -> str:
    gaps = {other: difference(results, arm, other) for other in others}
    return "".join(f"; {_standing(gap)} `{other}` ({gap:+})" for other, gap in gaps.items())


def answer(results: Results) -> str:
    """The chapter's opening paragraph, in Markdown, for whichever arms were run."""
    tasks, arms = results.protocol()["tasks"], _finished(results)
    sentences = [tables.opening(results.records)]
    if "friction" in arms:
        seeds = results.per_seed("friction")
        old, new, average = (Interval.of(seeds[metric]) for metric in METRICS)
        ending = f"keeps {old}% on {tasks[0]} and reaches {new}% on {tasks[1]}"
        ending = ending if len(tasks) == 2 else f"ends at {average}% over {len(tasks)} tasks"
        settings = tables.settings_of(results.records["friction"])
        sentences.append(f"**With friction ({settings}), the network {ending}.**")
        gaps = {name: difference(results, "friction", a) for a, name in RIVALS.items() if a in arms}
        if gaps:
            places = [f"{_standing(gap)} {name} ({gap:+} points)" for name, gap in gaps.items()]
            sentences.append(f"On average over the tasks, that is {'; '.join(places)}.")
    if results.diverged:
        sentences.append(f"**{results.divergence_message()}**")
    return " ".join(sentences)


def friction_in_each(forms: Mapping[str, Results]) -> str:
    """In Markdown: where `friction-tuned` stands in each experiment, against each other arm."""
    lines = [tables.opening(next(iter(forms.values())).records), ""]
    for form, results in forms.items():
        arms = _finished(results)
        if "friction-tuned" in arms:
            average = Interval.of(results.per_seed("friction-tuned")["average"])
            others = [arm for arm in ("sgd", "sgd-tuned", "replay") if arm in arms]
            places = _places(results, "friction-tuned", others)
            lines.append(f"- **{form.capitalize()}: tuned friction ends at {average}%**{places}.")
    return "\n".join(lines)


def differences(results: Results, pairs: dict[str, tuple[str, str]], title: str) -> pd.DataFrame:
    shown = METRICS if len(results.protocol()["tasks"]) == 2 else SEQUENCE_METRICS
    rows = {
        words: {name: f"{difference(results, *pair, metric):+}" for metric, name in shown.items()}
        for words, pair in pairs.items()
    }
    return tables.of_rows(rows, title)


def gain_in_steps(results: Results) -> pd.DataFrame:
    """Friction's gain over Adam, split into paired steps that add up to it."""
    words = {
        "sgd": "SGD in place of Adam",
        "sgd-tuned": "then a tuned rate",
        "friction": "then friction instead",
    }
    if "sgd-tuned" not in results.arms:
        words = {"sgd": words["sgd"], "friction": "then friction"}
    ladder = pairwise(["adam", *words])
    pairs = {f"{words[b]} ({b} - {a})": (b, a) for a, b in ladder if {a, b} <= {*results.arms}}
    if {"adam", "friction"} <= {*results.arms}:
        pairs["in all (friction - adam)"] = ("friction", "adam")
    return differences(results, pairs, "change")


def like_for_like(results: Results) -> pd.DataFrame:
    """Each friction arm minus the frictionless arm that has its optimizer and a tuned rate."""
    pairs = [
        ("friction", "sgd-tuned"),
        ("friction-tuned", "sgd-tuned"),
        ("friction-adam", "adam-tuned"),
    ]
    present = {f"{a} - {b}": (a, b) for a, b in pairs if {a, b} <= {*results.arms}}
    return differences(results, present, "difference")


def against(results: Results, arm: str) -> pd.DataFrame:
    """Each other arm minus `arm`."""
    others = [other for other in results.arms if other != arm and arm in results.arms]
    return differences(results, {other: (other, arm) for other in others}, f"minus {arm}")


def gains(experiments: Mapping[str, Results]) -> pd.DataFrame:
    """A row for each experiment: its control's final average, and each other arm's lead over it."""
    rows = {}
    for title, results in experiments.items():
        rows[title] = {"sgd-tuned (%)": str(Interval.of(results.per_seed("sgd-tuned")["average"]))}
        for arm in (arm for arm in results.arms if arm != "sgd-tuned"):
            rows[title][f"{arm}, minus that"] = f"{difference(results, arm, 'sgd-tuned'):+}"
    return tables.of_rows(rows, "with").fillna("")


def standing_of(results: Results, arm: str) -> str:
    """In Markdown: where `arm` ends, against each other arm."""
    arms = _finished(results)
    opening = tables.opening(results.records)
    if arm not in arms:
        return opening
    average, tasks = Interval.of(results.per_seed(arm)["average"]), results.protocol()["tasks"]
    places = _places(results, arm, (other for other in arms if other != arm))
    return f"{opening} **Over {len(tasks)} tasks, `{arm}` ends at {average}%**{places}."


def early_stopping(results: Results) -> pd.DataFrame:
    """Adam and SGD, with each seed stopped at the checkpoint where its validation mean was best."""
    rows = {}
    for arm in (arm for arm in ("adam", "sgd") if arm in results.arms):
        seeds = metrics.stopped_early(results.select(arm).tables["curves"])
        if len(seeds):
            rows[arm] = {"median epoch": f"{seeds['epoch'].median():g}"}
            rows[arm] |= {name: str(Interval.of(seeds[metric])) for metric, name in METRICS.items()}
    return tables.of_rows(rows, "stopped early")


def at_the_papers_point(results: Results) -> pd.DataFrame:
    """Each curve's old-task accuracy where it crosses the paper's new-task accuracy.

    It is interpolated between grid points, seed by seed, for the arms with one parameter.
    """
    reported, rows = paper.numbers(results.experiment), {}
    old, new = reported["friction", 2, 1], reported["friction", 2, 2]
    for arm, record in results.records.items():
        if {len(point) for point in record["points"].values()} != {1}:
            continue
        alone = results.select(arm)
        if len(metrics.finished_points(alone.tables["tuning"])):
            runs, split = alone.trade_off()
            curves = [curve.sort_values("new") for _, curve in runs.groupby("seed")]
            found = [float(np.interp(new, c["new"], c["old"], np.nan, np.nan)) for c in curves]
            kept = "never there" if np.isnan(found).any() else _few(found)
            rows[arm] = (kept, f"{split} data, {len(found)} seeds")
    columns = [f"old task at {new:g}% on the new (the paper has {old:g}%)", "measured on"]
    return tables.of_rows(rows, "arm", columns)


def _few(values: list[float]) -> str:
    """Two values say more than the very wide interval that they would give."""
    return (
        " and ".join(f"{v:.1f}" for v in values) if len(values) == 2 else str(Interval.of(values))
    )


def search(results: Results) -> pd.DataFrame:
    """Each arm's grid, with the mean validation accuracy by which a point was chosen."""
    rows = {}
    for arm, trials in results.tables["tuning"].groupby("arm", sort=False):
        cells = []
        for point, runs in trials.groupby("point", sort=False):
            score = (
                f"{runs['accuracy'].mean():.1f}" if (runs["status"] == "ok").all() else "diverged"
            )
            cells.append(f"{point}: {score}")
        rows[arm] = {
            "chosen": results.records[arm]["chosen"],
            "validation accuracy (%)": "; ".join(cells),
        }
    return tables.of_rows(rows, "arm")
