"""The paper's claims about Settings 1 and 2, and our verdict on each."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from wfbook.claims.verdicts import exceeds_zero, reproduces
from wfcore.folders import results_folder
from wfcore.results import metrics
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

SETTINGS = ("setting1", "setting2")
READINGS = {"closest reading": "", "as written": "-as-written"}


class Claim(NamedTuple):
    text: str
    paper: str
    ours: str
    verdict: str


def numbers(experiment: str) -> dict[tuple[str, int, int], float]:
    """The paper's accuracies by (arm, after_task, task), for any reading of a setting."""
    table = pd.read_csv(results_folder() / "reported" / "paper.csv", float_precision="round_trip")
    rows = table[table["experiment"] == experiment.partition("-")[0]]
    return {(r.arm, r.after_task, r.task): r.accuracy for r in rows.itertuples()}


def ours(results: Results, arm: str, after_task: int, task: int) -> pd.Series:
    """One of those accuracies in our runs, by seed."""
    rows = metrics.finished(results.select(arm).accuracy)
    rows = rows[(rows["after_task"] == after_task) & (rows["task"] == task)]
    return rows.set_index("seed")["accuracy"]


def _claims_of_setting(name: str, results: Results) -> Iterator[Claim]:
    reported = numbers(results.experiment)
    wording = {
        ("adam", 1, 1): "old task, just learned",
        ("adam", 2, 1): "old task after Adam",
        ("friction", 2, 1): "old task after friction",
        ("friction", 2, 2): "new task with friction",
    }
    for key, words in wording.items():
        found, target = Interval.of(ours(results, *key)), reported[key]
        yield Claim(f"{name}: {words}", f"{target:.2f}", str(found), reproduces(found, target))

    over_adam = results.gaps("friction", "adam")
    kept, cost = Interval.of(over_adam["task 1"]), Interval.of(over_adam["task 2"])
    gain = reported["friction", 2, 1] - reported["adam", 2, 1]
    yield Claim(f"{name}: keeps more than Adam", f"{gain:+.2f}", f"{kept:+}", exceeds_zero(kept))
    yield Claim(f"{name}: new task near Adam's", "≈ 0", f"{cost:+}", reproduces(cost, 0))


def claims(first: Results, second: Results) -> Iterator[Claim]:
    """Every claim, under the reading that these runs of Settings 1 and 2 follow."""
    yield from _claims_of_setting("S1", first)
    yield from _claims_of_setting("S2", second)
    averages = [results.per_seed("friction")["average"] for results in (first, second)]
    gap = Interval.of((averages[0] - averages[1]).dropna())
    stated = [(n["friction", 2, 1] + n["friction", 2, 2]) / 2 for n in map(numbers, SETTINGS)]
    yield Claim(
        "Order matters: S1 ends above S2",
        f"{stated[0] - stated[1]:+.2f}",
        f"{gap:+}",
        exceeds_zero(gap),
    )


def claims_table(experiments: Mapping[str, Results]) -> pd.DataFrame:
    """The front page's table: each claim beside our number and verdict under each reading."""
    return beside_each_other(
        {
            reading: list(claims(*(experiments[setting + suffix] for setting in SETTINGS)))
            for reading, suffix in READINGS.items()
        }
    )


def beside_each_other(readings: Mapping[str, list[Claim]]) -> pd.DataFrame:
    """A table of the same claims under each reading."""
    columns = {}
    for reading, found in readings.items():
        columns["paper"] = [claim.paper for claim in found]
        columns[reading] = [claim.ours for claim in found]
        columns[f"verdict, {reading}"] = [claim.verdict for claim in found]
    return pd.DataFrame(columns, pd.Index([claim.text for claim in found], name="claim"))
