"""Writing the published record, and the parts of the README that repeat it."""

import functools
import math
import operator
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib

from wfbook.build import pages
from wfbook.claims import provenance
from wfcore.checks import InputError, choice
from wfcore.folders import checkout
from wfcore.results import store
from wfcore.results.results import Results, published
from wfcore.sweeps.settings import Settings

# These choose what to run and how to compute it. Any other would change what an arm means.
PUBLISHABLE = (
    "preset",
    "arms",
    "grid_seeds",
    "device",
    "precision",
    "path",
    "workers",
    "scheduler",
    "cache",
)


def repository() -> Path:
    if (root := checkout()) is None:
        raise InputError("This needs a clone of the repository, installed with pip install -e.")
    return root


def folder() -> Path:
    return repository() / "book" / "results"


def check_publishable(settings: Settings, *others: str) -> None:
    repository()
    if settings.preset != "paper":
        raise InputError("--publish replaces the book's results, so it needs --preset paper.")
    if extra := [name for name in settings.given() if name not in (*PUBLISHABLE, *others)]:
        raise InputError(
            f"--publish takes an experiment as it is defined, without {', '.join(extra)}. "
            "To keep a variation, use --output FOLDER."
        )


def planned(name: str, settings: Settings) -> list[Settings]:
    """The settings of each arm to publish. What is not given is as that arm was published."""
    from wfcore.experiments.catalogue import experiment

    check_publishable(settings, "seeds")
    chosen, plans = experiment(name), []
    known = chosen.known()
    old = published(chosen.name) if chosen.name in store.experiments(folder()) else None
    for arm in (choice("arm", a, known) for a in settings.arms or [a.name for a in chosen.arms]):
        before: dict[str, Any] = {}
        if old is not None:
            new = {"precision": old.records[old.arms[0]]["precision"]}
            before = provenance.options(old, arm) if arm in old.arms else new
        for key in ("seeds", "grid_seeds"):
            if settings.given().get(key, math.inf) < before.get(key, 0):
                raise InputError(
                    f"{arm!r} is published with {key} {before[key]}. Fewer would lose runs."
                )
        plans.append(replace(settings, arms=(arm,)).over(before))
    return plans


def publish(results: Results) -> None:
    if len(results.protocol()["tasks"]) > 2:
        # Only the chapters on two tasks show how weights move, and this table would be megabytes.
        tables = results.tables | {"weights": results.tables["weights"][:0]}
        results = replace(results, tables=tables).with_records(results.records)
    results.save(folder() / results.experiment, replace=True)
    refresh_readme()


def readme_with_results(text: str) -> str:
    """The README, with each <!-- name -->...<!-- end --> span filled as the book's pages are."""
    values = pages.substitutions()

    def filled(span: re.Match[str]) -> str:
        value = str(functools.reduce(operator.getitem, span[1].split("."), values))
        return (
            f"<!-- {span[1]} -->"
            + (f"\n\n{value}\n\n" if "\n" in value else value)
            + "<!-- end -->"
        )

    return re.sub(r"<!-- ([\w.]+) -->.*?<!-- end -->", filled, text, flags=re.DOTALL)


def refresh_readme() -> None:
    readme = repository() / "README.md"
    readme.write_text(readme_with_results(readme.read_text("utf-8")), "utf-8")
    with matplotlib.rc_context({"svg.hashsalt": "headline"}):
        drawing = pages.FIGURES["headline"].chart().draw()._repr_svg_()
    (repository() / "book" / "headline.svg").write_text(drawing, "utf-8")
