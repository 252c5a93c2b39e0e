"""Check stored results: exactly on a few steps, and roughly by training them again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from wfcore.checks import InputError, choice
from wfcore.experiments import catalogue, exact
from wfcore.experiments.experiment import Experiment
from wfcore.experiments.networks import RowLSTM
from wfcore.results import metrics, store
from wfcore.results.results import Results
from wfcore.sweeps import records
from wfcore.sweeps.arms import Arm
from wfcore.sweeps.planning import Plan
from wfcore.sweeps.settings import Settings
from wfcore.sweeps.sweep import sweep

# On another machine rounding grows, under Adam, into a different run. So a seed may differ as much
# as two seeds do: this many standard deviations of such a difference, or the floor. Ten seeds
# give that spread only roughly, and Student's t then needs four to cover what a known three would.
DEVIATIONS, FLOOR = 4.0, 0.5


def repeat_exactly(results: Results) -> pd.Series:
    """By arm: whether today's code ends the exact check where the record says. An arm that has no
    such record, being a user's own or older than the check, is left out."""
    experiment, agrees = catalogue.experiment(results.experiment), {}
    for name, record in results.records.items():
        if "exact" in record:
            found = exact_sums(experiment, name, record)
            agrees[name] = found is not None and exact.agree(record["exact"]["sums"], found)
    return pd.Series(agrees, dtype=bool)


def exact_sums(
    experiment: Experiment, name: str, record: dict[str, Any], seed: int | None = None
) -> list[float] | None:
    """None unless the record's settings are those of the built-in arm of that name."""
    if name not in experiment.known() or record["settings"] is None:
        return None
    try:
        plan, arm = _plan(
            experiment, name, record, Settings(preset="quick", device="cpu", precision="float32")
        )
    except InputError:
        return None
    (point,) = arm.points()
    run = plan.run(arm, point, 0)
    if records.describe_settings(run) != record["settings"]:
        return None
    depth = len(_widths(record["protocol"]["model"]))
    return exact.sums(experiment, run, depth, exact.seed_of(record) if seed is None else seed)


def retrain(results: Results, arms: Sequence[str], options: Settings) -> pd.DataFrame:
    """Train the first `options.seeds` seeds of each arm afresh, and compare every accuracy."""
    results, keys = results.select(*arms), ["arm", "seed", "after_task", "task"]
    fresh = pd.concat([_retrained(results, arm, options) for arm in results.arms])
    spread = metrics.finished(results.accuracy).groupby(["arm", "after_task", "task"])["accuracy"]
    tolerance = (DEVIATIONS * math.sqrt(2) * spread.std()).rename("tolerance").reset_index()
    both = results.accuracy.merge(fresh, on=keys, how="right", suffixes=("", " now"))
    both = both.merge(tolerance, how="left").rename(
        columns={"accuracy": "stored", "accuracy now": "retrained"}
    )
    both["tolerance"] = both["tolerance"].fillna(FLOOR).clip(lower=FLOOR)
    close = (both["stored"] - both["retrained"]).abs() <= both["tolerance"]
    both["agrees"] = (both["status"] == both["status now"]) & (close | (both["status"] != "ok"))
    return both[[*keys, "stored", "retrained", "tolerance", "agrees"]]


def _retrained(results: Results, name: str, options: Settings) -> pd.DataFrame:
    plan, arm = stored_plan(results, name, options)
    return store.frame("accuracy", records.tables(plan, sweep(plan, [arm]))["accuracy"])


def _widths(model: dict[str, Any]) -> list[int]:
    matrices = [shape for shape in model["shapes"] if len(shape) > 1][:-1]
    if model["class"] == RowLSTM.__name__:  # each layer's second matrix takes its own state
        return [shape[1] for shape in matrices[1::2]]
    return [shape[0] for shape in matrices]


def stored_plan(results: Results, name: str, options: Settings) -> tuple[Plan, Arm]:
    """The plan behind a stored arm, and that arm at its chosen point."""
    experiment, record = catalogue.experiment(results.experiment), results.records[name]
    if (seeds := options.seeds or 1) > len(record["seeds"]):
        raise InputError(f"{name!r} has {len(record['seeds'])} stored seeds, not {seeds}.")
    plan, arm = _plan(experiment, name, record, options.over({"seeds": seeds}))
    if records.describe_protocol(plan) != record["protocol"]:
        raise InputError(f"The stored data or model of {name!r} is not that of {experiment.name}.")
    return plan, arm


def _plan(
    experiment: Experiment, name: str, record: dict[str, Any], options: Settings
) -> tuple[Plan, Arm]:
    known, protocol = experiment.known(), record["protocol"]
    grid = {key: [value] for key, value in record["points"].get(record["chosen"], {}).items()}
    rate = record["settings"]["optimizer"]["rate"]
    stored = {
        "preset": record["preset"],
        "arms": [replace(known[choice("built-in arm", name, known)], rate=rate, grid=grid)],
        "tasks": len(protocol["tasks"]),
        "epochs": protocol["epochs"],
        "batch_size": protocol["batch_size"],
        "first_rate": protocol["first_rate"],
        "widths": _widths(protocol["model"]),
        "precision": record["precision"],
        "cache": False,
    }
    plan, (arm,) = experiment.plan(options.over(stored))
    return plan, arm
