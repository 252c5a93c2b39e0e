"""Check stored results: that they are as they were written, and that they can be had again."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from wfcore.checks import InputError, choice
from wfcore.experiments import catalogue, records
from wfcore.experiments.arms import Arm
from wfcore.experiments.networks import RowLSTM
from wfcore.experiments.planning import Plan
from wfcore.experiments.settings import Settings
from wfcore.experiments.sweep import sweep
from wfcore.reporting import metrics, store
from wfcore.reporting.results import Results

# On another machine rounding grows, under Adam, into a different run. So a seed may differ as much
# as two seeds do: this many standard deviations of such a difference, or the floor. Ten seeds
# give that spread only roughly, and Student's t then needs four to cover what a known three would.
DEVIATIONS, FLOOR = 4.0, 0.5


def altered(results: Results) -> list[str]:
    """The arms whose record or rows no longer match the checksum that they were written with."""
    sealed = {
        arm
        for arm, record in results.records.items()
        if record.get("sha256") == store.checksum(arm, record, results.tables)
    }
    named = [*results.arms, *(arm for table in results.tables.values() for arm in table["arm"])]
    return [arm for arm in dict.fromkeys(named) if arm not in sealed]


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
    known = experiment.known()
    seeds, protocol = options.seeds or 1, record["protocol"]
    if seeds > len(record["seeds"]):
        raise InputError(f"{name!r} has {len(record['seeds'])} stored seeds, not {seeds}.")
    grid = {key: [value] for key, value in record["points"].get(record["chosen"], {}).items()}
    rate = record["settings"]["optimizer"]["rate"]
    stored = {
        "preset": record["preset"],
        "arms": [replace(known[choice("built-in arm", name, known)], rate=rate, grid=grid)],
        "seeds": seeds,
        "tasks": len(protocol["tasks"]),
        "epochs": protocol["epochs"],
        "batch_size": protocol["batch_size"],
        "first_rate": protocol["first_rate"],
        "widths": _widths(protocol["model"]),
        "precision": record["precision"],
        "cache": False,
    }
    plan, (arm,) = experiment.plan(options.over(stored))
    if records.describe_protocol(plan) != protocol:
        raise InputError(f"The stored data or model of {name!r} is not that of {experiment.name}.")
    return plan, arm
