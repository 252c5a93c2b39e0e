"""The paper's claims about Settings 1 and 2, and our verdict on each."""

from collections.abc import Iterator

import pandas as pd

from wfbook.claims import verdicts
from wfbook.claims.verdicts import Claim, comparable, exceeds_zero, reproduces
from wfcore.folders import results_folder
from wfcore.results import metrics
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

SETTINGS = ("setting1", "setting2")
KEEPS_MORE = "Friction keeps more of the old task than Adam"
LEARNS_AS_WELL = "Friction learns the new task as well as Adam"


def numbers(experiment: str) -> dict[tuple[str, int, int], float]:
    """The paper's accuracies by (arm, after_task, task), for any reading of a setting."""
    table = pd.read_csv(results_folder() / "reported" / "paper.csv")
    rows = table[table["experiment"] == experiment.partition("-")[0]]
    return {(r.arm, r.after_task, r.task): r.accuracy for r in rows.itertuples()}


def ours(results: Results, arm: str, after_task: int, task: int) -> pd.Series:
    """One of those accuracies in our runs, by seed."""
    rows = metrics.finished(results.select(arm).accuracy)
    rows = rows[(rows["after_task"] == after_task) & (rows["task"] == task)]
    return rows.set_index("seed")["accuracy"]


def claims(results: Results) -> Iterator[Claim]:
    """The claims about one setting, under the reading that these runs follow."""
    reported = numbers(results.experiment)
    if not {"adam", "friction"} <= set(results.arms) - set(results.diverged):
        return
    over_adam = results.gaps("friction", "adam")
    kept, cost = Interval.of(over_adam["task 1"]), Interval.of(over_adam["task 2"])
    gain = reported["friction", 2, 1] - reported["adam", 2, 1]
    yield Claim(KEEPS_MORE, f"{gain:+.2f}", f"{kept:+}", exceeds_zero(kept))
    yield Claim(LEARNS_AS_WELL, "about 0", f"{cost:+}", comparable(cost))
    wording = {
        ("adam", 1, 1): "Old task, before the new one begins",
        ("adam", 2, 1): "Old task at the end, with Adam",
        ("friction", 2, 1): "Old task at the end, with friction",
        ("friction", 2, 2): "New task at the end, with friction",
    }
    for key, words in wording.items():
        found, target = Interval.of(ours(results, *key)), reported[key]
        yield Claim(words, f"{target:.2f}", str(found), reproduces(found, target))


def table(results: Results) -> pd.DataFrame:
    """A run on the sample is no test of the paper, so it gets no verdicts."""
    judged = verdicts.table(claims(results))
    full = all(record["preset"] == "paper" for record in results.records.values())
    return judged if full else judged.drop(columns="Verdict")


def order_matters(first: Results, second: Results, words: str) -> Claim:
    """Friction's final average in Setting 1 minus that in Setting 2."""
    averages = [results.per_seed("friction")["average"] for results in (first, second)]
    gap = Interval.of((averages[0] - averages[1]).dropna())
    stated = [(n["friction", 2, 1] + n["friction", 2, 2]) / 2 for n in map(numbers, SETTINGS)]
    return Claim(words, f"{stated[0] - stated[1]:+.2f}", f"{gap:+}", exceeds_zero(gap))
