"""The numbers, tables and figures of the book's prose pages, from the published record."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from wfbook import names
from wfbook.charts.chart import Chart
from wfbook.claims import figures, findings, paper, provenance, sequence_claims, summary, verdicts
from wfbook.claims.markup import to_html, to_markdown
from wfbook.speed import costs, timings
from wfcore.folders import results_folder
from wfcore.results import store
from wfcore.results.results import Results, published
from wfcore.results.statistics import Interval

HEADLINE = ("adam", "sgd-tuned", "friction", "curvature-friction", "replay-equal", "joint")


@dataclasses.dataclass(frozen=True)
class Figure:
    chart: Callable[[], Chart]
    caption: str
    alt: str


def _as_written(number: int) -> Figure:
    return Figure(
        lambda: figures.beside_the_paper(published(f"setting{number}-as-written")),
        f"Setting {number} as written. Compare each grey bar, which is the paper's number, with "
        "our bar above it.",
        "Bars of final accuracy on the old and the new task for Adam, SGD and weight friction, "
        "beside the paper's numbers.",
    )


FIGURES = {
    "headline": Figure(
        lambda: figures.headline([published(name).select(*HEADLINE) for name in paper.SETTINGS]),
        "Weight friction is far above Adam, the paper's baseline, but so is plain stochastic "
        "gradient descent (SGD) with a tuned learning rate. Curvature friction and replay come "
        "close to joint training, which keeps all the old data.",
        "Final accuracy over two tasks for six methods, in both orders of the tasks. Joint "
        "training, curvature friction and replay lead, then weight friction and tuned SGD, and "
        "Adam is last.",
    ),
    "setting1-as-written": _as_written(1),
    "setting2-as-written": _as_written(2),
}


def _name(text: str) -> str:
    return text.replace("-", "_").replace("++", "_plus_plus")


def _claims(claims: Iterable[verdicts.Claim]) -> str:
    return to_html(verdicts.table(claims))


def _values(results: Results) -> dict[str, Any]:
    """For instance {{ setting1.friction.old }}, and {{ setting1.friction.minus.sgd.old }}."""
    last = len(results.protocol()["tasks"])
    metrics = {"old": "task 1", "new": f"task {last}", "average": "average"}
    seeds = {arm: results.per_seed(arm) for arm in results.arms}

    def intervals(table: pd.DataFrame, sign: str) -> dict[str, str]:
        found = {k: Interval.of(table[m].dropna()).text(sign) for k, m in metrics.items()}
        return {key: text.replace(" ", "\xa0") for key, text in found.items()}

    values: dict[str, Any] = {"table": to_html(findings.overview(results))}
    for arm, record in results.records.items():
        values[_name(arm)] = {
            **intervals(seeds[arm], ""),
            "learned": str(Interval.of(paper.ours(results, arm, 1, 1))),
            "settings": names.settings(record),
            "seeds": len(record["seeds"]),
            "minus": {_name(other): intervals(seeds[arm] - seeds[other], "+") for other in seeds},
        }
    return values


def _of_a_setting(results: Results) -> dict[str, Any]:
    return {
        "paper": {"learned": f"{paper.numbers(results.experiment)['adam', 1, 1]:.2f}"},
        "claims": to_html(paper.table(results)),
        "steps": to_html(findings.gain_in_steps(results)),
    }


def _of_the_closest_reading(results: Results) -> dict[str, Any]:
    return {
        "like_for_like": to_html(findings.like_for_like(results)),
        "early_stopping": to_html(findings.early_stopping(results)),
    }


def _float32_check(experiments: dict[str, Results]) -> str:
    exact = experiments["setting1-float32"]
    both = experiments["setting1"] + exact.rename({arm: f"{arm} in float32" for arm in exact.arms})
    pairs = {names.method(arm): (arm, f"{arm} in float32") for arm in exact.arms}
    return to_html(findings.differences(both, pairs, "Method"))


def bibtex(keys: Iterable[str]) -> dict[str, str]:
    text = (results_folder().parent / "references.bib").read_text("utf-8")
    entries = {m[1]: m[0] for m in re.finditer(r"^@\w+\{(\w+),.*?^\}", text, re.M | re.S)}
    return {key: f"```bibtex\n{entries[key]}\n```" for key in keys}


def substitutions() -> dict[str, Any]:
    """What {{ name }} stands for in the book's pages. An unknown name fails the build."""
    experiments = {name: published(name) for name in store.experiments(results_folder())}
    values = {_name(name): _values(results) for name, results in experiments.items()}
    order = []
    for suffix, reading in (("", "closest reading"), ("-as-written", "as written")):
        first, second = (experiments[name + suffix] for name in paper.SETTINGS)
        order.append(paper.order_matters(first, second, f"Setting 1 ends higher ({reading})"))
        for results in (first, second):
            values[_name(results.experiment)] |= _of_a_setting(results)
    for name in paper.SETTINGS:
        values[name] |= _of_the_closest_reading(experiments[name])
    tuned, measured = experiments["setting3"], costs.load()
    untuned = sequence_claims.with_untuned_rivals(tuned, experiments["setting3-as-written"])
    main_claims = summary.table(experiments)
    return {
        **values,
        "band": f"{verdicts.BAND:g}",
        "summary": to_markdown(summary.linked(main_claims)),
        "plain_summary": to_markdown(main_claims),
        "order_claims": _claims(order),
        "tuned_claims": _claims(sequence_claims.against_the_rivals(tuned)),
        "untuned_claims": _claims(sequence_claims.against_the_rivals(untuned)),
        "own_claims": _claims(sequence_claims.on_its_own(tuned)),
        "cost_claims": _claims(sequence_claims.cost_claims(measured)),
        "float32_check": _float32_check(experiments),
        "speed": timings.headline(timings.load(results_folder())),
        "provenance": provenance.runs(experiments),
        "classic_provenance": provenance.studies(),
        "data_provenance": provenance.data(experiments),
        "core_hours": f"{provenance.core_hours(experiments):.0f}",
        "bibtex": bibtex(["liu2019", "robins1995", "french2002", "zeng2019"]),
    }
