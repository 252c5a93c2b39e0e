"""The paper's six main claims, each with one verdict and its evidence."""

from collections.abc import Mapping

import pandas as pd

from wfbook import names
from wfbook.claims import paper, sequence_claims
from wfbook.claims.findings import difference
from wfbook.claims.sequence_claims import RIVALS
from wfbook.claims.verdicts import FAILS, HOLDS, UNSURE, overall
from wfbook.speed import costs
from wfbook.theory import counterexamples
from wfcore.results import tables
from wfcore.results.results import Results

# By claim: the page that has its evidence.
PAGES = {
    "It forgets less than Adam": "chapters/setting1.ipynb",
    "It learns the new task as well": "chapters/setting2.ipynb",
    "It is comparable to EWC, A-GEM and PNN": "chapters/setting3.ipynb",
    "It takes less time than they do": "claims.md#time-and-memory",
    "It takes less memory than they do": "claims.md#time-and-memory",
    "It converges as proved": "chapters/theory.ipynb",
}
PAPERS_NAMES = dict(zip(RIVALS, ("EWC", "A-GEM", "PNN"), strict=True))
Row = tuple[str, str]


def _span(values: list[float], places: int = 0) -> str:
    return " to ".join(dict.fromkeys(f"{v:.{places}f}" for v in (min(values), max(values))))


def _two_tasks(experiments: Mapping[str, Results], claim: str, metric: str, words: str) -> Row:
    closest, written = ([experiments[n + s] for n in paper.SETTINGS] for s in ("", "-as-written"))
    ours, other = (
        [c.verdict for r in rs for c in paper.claims(r) if c.text == claim]
        for rs in (closest, written)
    )
    gaps = [abs(difference(results, "friction", "adam", metric).mean) for results in closest]
    differing = [b for a, b in zip(ours, other, strict=True) if a != b]
    verbs = {HOLDS: "holds", FAILS: "fails", UNSURE: "is inconclusive"}
    there = " or ".join(verbs[verdict] for verdict in dict.fromkeys(differing))
    count = "both experiments" if differing[1:] else "one of two experiments"
    aside = f" At the paper's stated learning rate, the claim {there} in {count}." * bool(differing)
    return overall(ours), words.format(_span(gaps)) + aside


def _rivals(experiments: Mapping[str, Results]) -> Row:
    tuned = experiments["setting3"]
    untuned = sequence_claims.with_untuned_rivals(tuned, experiments["setting3-as-written"])
    ours, other = ([c.verdict for c in sequence_claims.main_claim(r)] for r in (tuned, untuned))
    gaps = [difference(tuned, arm, "friction").mean for arm in RIVALS]
    near = [PAPERS_NAMES[a] for a, verdict in zip(RIVALS, other, strict=True) if verdict != FAILS]
    aside = f" It comes close to {names.series(near)} if that rival is left untuned." * bool(near)
    return overall(ours), f"It is {_span(gaps)} points less accurate on ten tasks.{aside}"


def _cost(measure: str) -> Row:
    measured = costs.load()
    verdicts = [claim.verdict for claim in sequence_claims.cheaper(measured, measure)]
    ratios = costs.ratios(measured).loc[list(RIVALS), measure]
    if set(verdicts) == {HOLDS}:
        return overall(verdicts), f"They take {_span(list(ratios), 1)} times as much {measure}."
    each = [f"{PAPERS_NAMES[arm]} {ratio:.1f}" for arm, ratio in ratios.items()]
    return overall(verdicts), f"As multiples of friction's {measure}: {', '.join(each)}."


def _proof() -> Row:
    """That a corrected bound holds is checked by the notebook, whose failure stops the build."""
    _, shifted, bound = counterexamples.c2_sums(20)
    step = next(step for step, total in enumerate(shifted, 1) if total > bound)
    words = f"On a parabola, the paper's bound is broken by step {step}. We prove a weaker one."
    return overall([HOLDS, FAILS]), words


def table(experiments: Mapping[str, Results]) -> pd.DataFrame:
    rows = (
        _two_tasks(
            experiments, paper.KEEPS_MORE, "task 1", "Accuracy on the old task is {} points higher."
        ),
        _two_tasks(
            experiments, paper.LEARNS_AS_WELL, "task 2", "Accuracy on it is {} points below Adam's."
        ),
        _rivals(experiments),
        _cost("time"),
        _cost("memory"),
        _proof(),
    )
    cells = [(verdict.replace(" ", "\xa0"), evidence) for verdict, evidence in rows]
    return tables.of_rows(
        dict(zip(PAGES, cells, strict=True)), "The paper's claim", ["Verdict", "What we measured"]
    )


def linked(claims: pd.DataFrame) -> pd.DataFrame:
    return claims.rename(index=lambda claim: f"[{claim}]({PAGES[claim]})")
