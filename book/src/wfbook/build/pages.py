"""The numbers, tables and figures of the book's prose pages, from the published record."""

from typing import Any

import pandas as pd

from wfbook.claims import findings, paper, provenance, sequence_claims
from wfbook.claims.figures import beside_the_paper, headline
from wfbook.claims.markdown import to_markdown
from wfbook.claims.verdicts import BAND
from wfbook.speed import costs, timings
from wfcore.folders import results_folder
from wfcore.results import store, tables
from wfcore.results.results import Results, published
from wfcore.results.statistics import Interval
from wfcore.results.style import Plot

MARKS = {"reproduced": "✓", "inconclusive": "?"}
HEADLINE = ("adam", "sgd-tuned", "friction", "curvature-friction", "replay-equal", "joint")


def _name(text: str) -> str:
    return text.replace("-", "_").replace("++", "_plus_plus")


def _all_published() -> dict[str, Results]:
    return {name: published(name) for name in store.experiments(results_folder())}


def _values(results: Results) -> dict[str, Any]:
    """For instance {{ setting1.friction.old }}, and {{ setting1.friction.minus.sgd.old }}."""
    last = len(results.protocol()["tasks"])
    metrics = {"old": "task 1", "new": f"task {last}", "average": "average"}
    seeds = {arm: results.per_seed(arm) for arm in results.arms}

    def intervals(table: pd.DataFrame, sign: str) -> dict[str, str]:
        return {k: format(Interval.of(table[m].dropna()), sign) for k, m in metrics.items()}

    values: dict[str, Any] = {"table": to_markdown(results.table())}
    for arm, record in results.records.items():
        values[_name(arm)] = {
            **intervals(seeds[arm], ""),
            "learned": str(Interval.of(paper.ours(results, arm, 1, 1))),
            "settings": tables.settings_of(record),
            "seeds": len(record["seeds"]),
            "minus": {_name(other): intervals(seeds[arm] - seeds[other], "+") for other in seeds},
        }
    return values


def _claims(table: pd.DataFrame) -> str:
    for column, verdicts in table.filter(like="verdict").items():
        short = verdicts.str.replace(r"not reproduced \((\w+)\)", r"no, \1", regex=True)
        table[column] = verdicts.map(lambda v: MARKS.get(v, "✗")) + " " + short
    table.columns = [column.partition(",")[0] for column in table.columns]
    return to_markdown(table)


def _float32_check(experiments: dict[str, Results]) -> str:
    exact = experiments["setting1-float32"]
    both = experiments["setting1"] + exact.rename({arm: f"{arm} in float32" for arm in exact.arms})
    pairs = {arm: (arm, f"{arm} in float32") for arm in exact.arms}
    return to_markdown(findings.differences(both, pairs, "bfloat16 minus float32"))


def _side_by_side(parts: dict[str, pd.DataFrame]) -> str:
    """One table from the same table of each setting."""
    columns = {f"{key}: {c}": table[c] for key, table in parts.items() for c in table.columns}
    return to_markdown(pd.DataFrame(columns))


def substitutions() -> dict[str, Any]:
    """What {{ name }} stands for in the book's pages. An unknown name fails the build."""
    experiments = _all_published()
    settings = {f"S{n}": experiments[name] for n, name in enumerate(paper.SETTINGS, 1)}
    values = {_name(name): _values(results) for name, results in experiments.items()}
    for name in paper.SETTINGS:
        gain = findings.difference(experiments[name], "friction", "adam").mean
        values[name]["share"] = {
            _name(arm): f"{findings.difference(experiments[name], arm, 'adam').mean / gain:.0%}"
            for arm in ("sgd", "sgd-tuned")
        }
        learned = paper.numbers(name)["adam", 1, 1]
        values[name]["paper"] = {"learned": f"{learned:.2f}"}
    return {
        **values,
        "band": f"{BAND:g}",
        "claims": _claims(paper.claims_table(experiments)),
        "claims3": _claims(sequence_claims.accuracy_table(experiments)),
        "cost_claims": _claims(sequence_claims.cost_table(costs.load())),
        "like_for_like": _side_by_side({k: findings.like_for_like(r) for k, r in settings.items()}),
        "float32_check": _float32_check(experiments),
        "speed": timings.headline(timings.load(results_folder())),
        "provenance": provenance.runs(experiments),
        "classic_provenance": provenance.studies(),
        "data_provenance": provenance.data(experiments),
        "core_hours": f"{provenance.core_hours(experiments):.0f}",
    }


def headline_figure() -> Plot:
    return headline([published(name).select(*HEADLINE) for name in paper.SETTINGS])


def figures() -> dict[str, Plot]:
    """What the pages show as generated/NAME.png."""
    written = (f"{name}-as-written" for name in paper.SETTINGS)
    return {"headline": headline_figure()} | {n: beside_the_paper(published(n)) for n in written}
