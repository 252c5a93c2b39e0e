"""The paper's claims about Setting 3, and the A-GEM authors' table, beside our results."""

from collections.abc import Iterator

import pandas as pd

from wfbook import names
from wfbook.claims.findings import difference
from wfbook.claims.markup import ranked
from wfbook.claims.sentences import scale
from wfbook.claims.verdicts import FAILS, HOLDS, UNSURE, Claim, comparable, exceeds_zero
from wfbook.speed import costs
from wfcore.folders import results_folder
from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

RIVALS = ("ewc++", "agem", "pnn")
# Fixed before the runs: how close to the A-GEM authors' accuracy each of our arms should come.
AIMS = {"sgd": 4.0, "ewc++": 4.0, "agem": 1.5, "pnn": 1.5}


def with_untuned_rivals(tuned: Results, written: Results) -> Results:
    """The rivals at the paper's learning rate, beside the same runs of Adam and friction."""
    return tuned.select("adam", "friction") + written


def main_claim(results: Results) -> Iterator[Claim]:
    for arm in RIVALS:
        gap, words = (
            difference(results, "friction", arm),
            f"Friction is comparable to {names.method(arm)}",
        )
        yield Claim(words, "about 0", f"{gap:+}", comparable(gap))


def _better(results: Results, words: str, arm: str, other: str) -> Claim:
    gap = difference(results, arm, other)
    return Claim(words, "above 0", f"{gap:+}", exceeds_zero(gap))


def against_the_rivals(results: Results) -> Iterator[Claim]:
    yield from main_claim(results)
    yield _better(results, "Friction is more accurate than EWC++", "friction", "ewc++")
    for arm in ("agem", "pnn"):
        for other in ("friction", "ewc++"):
            rival = "friction" if other == "friction" else names.method(other)
            yield _better(results, f"{names.method(arm)} is more accurate than {rival}", arm, other)


def on_its_own(results: Results) -> Iterator[Claim]:
    yield _better(results, "Friction is more accurate than Adam", "friction", "adam")
    averages = metrics.averages_so_far(results.select("friction").accuracy)
    change = Interval.of(averages.iloc[:, -1] - averages.iloc[:, 0])
    words = "Friction's average accuracy hardly falls from the first task to the tenth"
    yield Claim(words, "about 0", f"{change:+}", comparable(change))


def cheaper(measured: pd.DataFrame, measure: str) -> Iterator[Claim]:
    """Ratios depend on the implementation, so only their order is judged."""
    for arm in RIVALS:
        ratio, theirs = (
            t.loc[arm, measure] for t in (costs.ratios(measured), costs.in_the_paper())
        )
        unsure = measure == "time" and abs(ratio - 1) < 0.1  # each arm was timed once
        verdict = UNSURE if unsure else HOLDS if ratio > 1 else FAILS
        words = f"{names.method(arm)} takes more {measure} than friction"
        yield Claim(words, f"{theirs:.2f} times", f"{ratio:.2f} times", verdict)


def cost_claims(measured: pd.DataFrame) -> Iterator[Claim]:
    ours, stated = costs.ratios(measured), costs.in_the_paper()
    for measure in stated:
        yield from cheaper(measured, measure)
        found, expected = (
            names.method(t.loc[list(RIVALS), measure].idxmax()) for t in (ours, stated)
        )
        words = f"{expected} takes the most {measure}"
        yield Claim(words, expected, found, HOLDS if found == expected else FAILS)
    plain = 1 / ours.loc["sgd", "memory"]
    words = "Friction takes about as much memory as SGD"
    yield Claim(words, "about 1", f"{plain:.2f} times", HOLDS if plain < 1.1 else FAILS)


def beside_chaudhry(results: Results) -> pd.DataFrame:
    """Our final average accuracy and forgetting beside theirs, for the arms that they report."""
    theirs = pd.read_csv(results_folder() / "reported" / "paper-chaudhry.csv", index_col="arm")
    rows, scores = {}, {}
    for arm in (arm for arm in results.arms if arm in AIMS and len(results.per_seed(arm))):
        seeds, stated, name = results.per_seed(arm), theirs.loc[arm], names.method(arm)
        scores[name] = seeds["average"].mean()
        gap = scores[name] - stated["accuracy"]
        rows[name] = {
            "Our accuracy": str(Interval.of(seeds["average"])),
            "Their accuracy": f"{stated['accuracy']:.2f} ± {stated['margin']:.2f}",
            "Difference": f"{gap:+.1f}",
            "Our aim": f"within {AIMS[arm]:g}: {'met' if abs(gap) <= AIMS[arm] else 'missed'}",
            "Our forgetting": str(Interval.of(seeds["forgetting"])),
            "Their forgetting": f"{stated['forgetting']:.1f}",
        }
    return ranked(tables.of_rows(rows, "Method"), scores)


def chaudhry_answer(results: Results) -> str:
    """The validation chapter's opening, in Markdown."""
    record, table = results.records[results.arms[0]], beside_chaudhry(results)
    if table.empty or (record["preset"], len(results.protocol()["tasks"])) != ("paper", 17):
        return f"{scale(results)}**This is not their protocol, so it is no test of the rivals.**"
    missed = [name for name, aim in table["Our aim"].items() if aim.endswith("missed")]
    subject = f"Every method except {names.series(missed)}" if missed else "Every method"
    lost = names.series([names.method(arm) for arm in results.diverged])
    return (
        f"**{'Nearly' if missed else 'Yes'}. {subject} comes as close to their accuracy as we set "
        "out to before the runs.**"
        + f" One run of {lost} diverged, and is left out of its mean."
        * bool(lost)
    )
