"""The paper's claims about Setting 3, and the A-GEM authors' table, beside our results."""

from collections.abc import Iterator, Mapping

import pandas as pd

from wfbook.claims.paper import Claim, beside_each_other
from wfbook.claims.verdicts import exceeds_zero, reproduces
from wfbook.speed import costs
from wfcore.folders import results_folder
from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval

NAMES = {"ewc++": "EWC++", "pnn": "PNN", "agem": "A-GEM"}
# Fixed before the runs: how close to the A-GEM authors' accuracy each of our arms should come.
AIMS = {"sgd": 4.0, "ewc++": 4.0, "agem": 1.5, "pnn": 1.5}


def as_written(tuned: Results, written: Results) -> Results:
    """The rivals as Liu describes them, with the baseline and friction, which do not change."""
    return tuned.select("adam", "friction") + written


def _accuracy_claims(results: Results) -> Iterator[Claim]:
    def better(words: str, arm: str, other: str) -> Claim:
        gap = Interval.of(results.gaps(arm, other)["average"])
        return Claim(f"S3: {words}", "> 0", f"{gap:+}", exceeds_zero(gap))

    yield better("friction ends above Adam", "friction", "adam")
    yield better("friction ends above EWC++", "friction", "ewc++")
    for arm in ("pnn", "agem"):
        runner_up = max(("friction", "ewc++"), key=lambda a: results.per_seed(a)["average"].mean())
        yield better(f"{NAMES[arm]} above both of those", arm, runner_up)
    averages = metrics.averages_so_far(results.select("friction").accuracy)
    change = Interval.of(averages.iloc[:, -1] - averages.iloc[:, 0])
    yield Claim("S3: ten tasks cost friction little", "≈ 0", f"{change:+}", reproduces(change, 0))


def accuracy_table(experiments: Mapping[str, Results]) -> pd.DataFrame:
    tuned = experiments["setting3"]
    readings = {
        "tuned rivals": tuned,
        "as written": as_written(tuned, experiments["setting3-as-written"]),
    }
    return beside_each_other({k: list(_accuracy_claims(r)) for k, r in readings.items()})


def _cost_claims(measured: pd.DataFrame) -> Iterator[Claim]:
    """Ratios depend on the implementation, so only their order is judged."""
    ours, stated = costs.ratios(measured), costs.in_the_paper()

    def verdict(holds: bool) -> str:
        return "reproduced" if holds else "not reproduced"

    for measure in stated:
        for arm, name in NAMES.items():
            ratio, theirs = ours.loc[arm, measure], stated.loc[arm, measure]
            words = f"S3: {name} takes more {measure} than friction"
            unsure = measure == "time" and abs(ratio - 1) < 0.1  # each arm was timed once
            judged = "inconclusive" if unsure else verdict(ratio > 1)
            yield Claim(words, f"{theirs:.2f}x", f"{ratio:.2f}x", judged)
        found, expected = (NAMES[t.loc[list(NAMES), measure].idxmax()] for t in (ours, stated))
        yield Claim(f"S3: the most {measure} goes to", expected, found, verdict(found == expected))
    plain = 1 / ours.loc["sgd", "memory"]
    yield Claim(
        "S3: friction's memory is near SGD's", "≈ 1x", f"{plain:.2f}x", verdict(plain < 1.1)
    )


def cost_table(measured: pd.DataFrame) -> pd.DataFrame:
    return beside_each_other({"ours": list(_cost_claims(measured))})


def beside_chaudhry(results: Results) -> pd.DataFrame:
    """Our final average accuracy and forgetting beside theirs, for the arms that they report."""
    theirs, rows = (
        pd.read_csv(results_folder() / "reported" / "paper-chaudhry.csv", index_col="arm"),
        {},
    )
    for arm in (arm for arm in results.arms if arm in AIMS and len(results.per_seed(arm))):
        seeds, stated = results.per_seed(arm), theirs.loc[arm]
        gap = seeds["average"].mean() - stated["accuracy"]
        rows[arm] = {
            "their accuracy": f"{stated['accuracy']:.2f} ± {stated['margin']:.2f}",
            "ours": str(Interval.of(seeds["average"])),
            "difference": f"{gap:+.1f}",
            "aim": f"within {AIMS[arm]:g}: {'met' if abs(gap) <= AIMS[arm] else 'missed'}",
            "their forgetting": f"{stated['forgetting']:.1f}",
            "our forgetting": str(Interval.of(seeds["forgetting"])),
        }
    return tables.of_rows(rows, "arm")


def chaudhry_answer(results: Results) -> str:
    """The validation chapter's opening, in Markdown."""
    record, table = results.records[results.arms[0]], beside_chaudhry(results)
    tasks = len(results.protocol()["tasks"])
    opening = f"These runs use {tables.scale(record)}, on {tasks} tasks."
    if table.empty or (record["preset"], tasks) != ("paper", 17):
        return f"{opening} **That is not their protocol, so the table is no test of the rivals.**"
    missed = [f"`{arm}`" for arm, aim in table["aim"].items() if aim.endswith("missed")]
    verdict = f"All but {' and '.join(missed)} come" if missed else "All of them come"
    lost = f" A run of {', '.join(results.diverged)} diverged, and is left out of its mean."
    closing = lost * bool(results.diverged)
    return f"{opening} **{verdict} as close as we set out to, before the runs.**{closing}"
