"""Tables of what an experiment shows, worked out from its results."""

import dataclasses
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from wfbook import names
from wfbook.claims import paper
from wfbook.claims.markup import ranked
from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.sweeps.settings import Settings

TWO_TASKS = {"average": "Average", "task 1": "Old task", "task 2": "New task"}
SEQUENCE = {"average": "Average", "learning": "When just learned", "forgetting": "Forgetting"}
CONTROLS = {"friction": "sgd-tuned", "friction-tuned": "sgd-tuned", "friction-adam": "adam-tuned"}


def difference(results: Results, arm: str, other: str, metric: str = "average") -> Interval:
    """`arm` minus `other`, paired by seed."""
    return Interval.of(results.gaps(arm, other).get(metric, ()))


def _metrics(results: Results) -> dict[str, str]:
    return TWO_TASKS if len(results.protocol()["tasks"]) == 2 else SEQUENCE


def overview(results: Results) -> pd.DataFrame:
    """Each method's final accuracies and hyperparameters, with the most accurate first."""
    rows, scores = {}, {}
    for arm, record in results.records.items():
        seeds, name = results.per_seed(arm), names.method(arm)
        failed = len(record["seeds"]) - len(seeds)
        scores[name] = Interval.of(seeds.get("average", ())).mean
        rows[name] = {t: str(Interval.of(seeds.get(k, ()))) for k, t in _metrics(results).items()}
        rows[name]["Optimizer and learning rate"] = names.settings(record)
        rows[name]["Seeds"] = f"{len(seeds)}" + f" ({failed} more diverged)" * bool(failed)
    return ranked(tables.of_rows(rows, "Method"), scores)


def resolved(results: Results) -> pd.DataFrame:
    """The value that each of a notebook's parameters took."""
    protocol, records = results.protocol(), results.records.values()

    def each(values: Iterable[object]) -> str:
        return ", ".join(map(str, dict.fromkeys(values)))

    settings = [record["settings"] for record in records if record["settings"]]
    points = [p for r in records for p in r["points"].values()]
    mus = {p["mu"] for p in (*points, *(s["hyperparameters"] for s in settings)) if "mu" in p}
    epochs, grid = protocol["epochs"], results.tables["grid"]
    matrices = [shape for shape in protocol["model"]["shapes"] if len(shape) > 1]
    rows = {
        "preset": each(record["preset"] for record in records),
        "arms": each(results.arms),
        "mu": each(f"{mu:g}" for mu in sorted(mus)),
        "seeds": each(len(record["seeds"]) for record in records).replace(", ", " or "),
        "grid_seeds": str(grid["seed"].nunique()),
        "tasks": str(len(epochs)),
        "epochs": each(epochs) if len(set(epochs)) == 1 else ", ".join(map(str, epochs)),
        "batch_size": str(protocol["batch_size"]),
        "widths": ", ".join(str(shape[0]) for shape in matrices[:-1]),
        "first_rate": f"{protocol['first_rate']:g}",
        "device": each(place["device"] for record in records for place in record["environments"]),
        "precision": each(record["precision"] for record in records),
        "path": each(path for record in records for path in record["paths"]),
    }
    meanings = {field.name: field.metadata["help"] for field in dataclasses.fields(Settings)}
    cells = {name: (value, meanings[name]) for name, value in rows.items() if value}
    return tables.of_rows(cells, "Parameter", ["Value", "Meaning"])


def differences(results: Results, pairs: dict[str, tuple[str, str]], title: str) -> pd.DataFrame:
    rows = {
        words: {t: f"{difference(results, *pair, k):+}" for k, t in _metrics(results).items()}
        for words, pair in pairs.items()
    }
    return tables.of_rows(rows, title)


def gain_in_steps(results: Results) -> pd.DataFrame:
    """Friction's gain over Adam, split into paired steps that add up to it."""
    words = (
        "Use SGD in place of Adam",
        "Tune its learning rate",
        "Use friction in place of that tuning",
    )
    ladder = pairwise(("adam", "sgd", "sgd-tuned", "friction"))
    pairs = {change: (b, a) for change, (a, b) in zip(words, ladder, strict=True)}
    return differences(
        results, pairs | {"In all, from Adam to friction": ("friction", "adam")}, "Change"
    )


def like_for_like(results: Results) -> pd.DataFrame:
    """Each friction arm minus the frictionless arm that has its optimizer and a tuned rate."""
    pairs = {names.method(arm): (arm, control) for arm, control in CONTROLS.items()}
    scores = {name: difference(results, *pair).mean for name, pair in pairs.items()}
    return ranked(differences(results, pairs, "Method"), scores)


def against(results: Results, arm: str) -> pd.DataFrame:
    """Each other arm minus `arm`."""
    others = [other for other in results.arms if other != arm and arm in results.arms]
    pairs = {names.method(other): (other, arm) for other in others}
    scores = {name: difference(results, *pair).mean for name, pair in pairs.items()}
    return ranked(differences(results, pairs, "Method"), scores)


def gains(experiments: Mapping[str, Results], title: str) -> pd.DataFrame:
    """A row for each experiment: each arm's lead over tuned SGD, and that control's average."""
    rows, scores = {}, {}
    for name, results in experiments.items():
        leads = {a: difference(results, a, "sgd-tuned") for a in results.arms if a != "sgd-tuned"}
        rows[name] = {
            f"Gain from {names.in_a_sentence(a.removesuffix('-tuned'))}": f"{g:+}"
            for a, g in leads.items()
        }
        rows[name]["Accuracy of SGD (%)"] = str(
            Interval.of(results.per_seed("sgd-tuned")["average"])
        )
        scores[name] = next(iter(leads.values())).mean
    return ranked(tables.of_rows(rows, title).fillna("not run"), scores)


def early_stopping(results: Results) -> pd.DataFrame:
    """Adam and SGD, with each seed stopped at the checkpoint where its validation mean was best."""
    rows, scores = {}, {}
    for arm in ("adam", "sgd", "friction"):
        seeds, name = results.per_seed(arm), f"{names.method(arm)}, not stopped"
        epoch = results.protocol()["epochs"][-1]
        if arm != "friction":
            seeds = metrics.stopped_early(results.select(arm).tables["curves"])
            name, epoch = f"{names.method(arm)}, stopped early", seeds["epoch"].median()
        rows[name] = {title: str(Interval.of(seeds[k])) for k, title in TWO_TASKS.items()}
        rows[name]["Median epochs"], scores[name] = f"{epoch:g}", seeds["average"].mean()
    return ranked(tables.of_rows(rows, "Method"), scores)


def at_the_papers_point(results: Results) -> pd.DataFrame:
    """Each curve's old-task accuracy where it crosses the paper's new-task accuracy.

    It is interpolated between grid points, seed by seed, for the arms with one parameter.
    """
    reported, rows, scores = paper.numbers(results.experiment), {}, {}
    old, new = reported["friction", 2, 1], reported["friction", 2, 2]
    for arm, record in results.records.items():
        alone, name = results.select(arm), names.method(arm)
        single = {len(point) for point in record["points"].values()} == {1}
        if single and alone.tables["grid"]["seed"].nunique() > 2:
            curves = [curve.sort_values("new") for _, curve in alone.trade_off()[0].groupby("seed")]
            found = [float(np.interp(new, c["new"], c["old"], np.nan, np.nan)) for c in curves]
            kept = None if np.isnan(found).any() else Interval.of(found)
            rows[name] = (str(kept or "never reaches that point"), str(len(found)))
            scores[name] = kept.mean if kept else np.nan
    columns = [f"Old task (the paper keeps {old:g}%)", "Seeds"]
    return ranked(tables.of_rows(rows, "Method", columns), scores)
