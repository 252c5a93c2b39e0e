"""A finished sweep as plain rows and records: all that reporting ever sees of it."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from torch.nn.parameter import is_lazy

from wfcore.methods.base import hyperparameters
from wfcore.sweeps.arms import label, plain
from wfcore.sweeps.keys import build, built_digest, is_built_in
from wfcore.sweeps.planning import Plan
from wfcore.sweeps.sweep import SweptArm, Trial, at_edge
from wfcore.training.fingerprint import NoFingerprintError, fingerprint
from wfcore.training.run import VALIDATION_SHARE, Run

Row = dict[str, Any]


def describe_protocol(plan: Plan) -> Row:
    """Two arms may be paired if these agree."""
    protocol, network = plan.protocol, build(plan.protocol.model)
    shapes = [[] if is_lazy(w) else [*w.shape] for w in network.parameters()]
    model = {"class": type(network).__name__, "shapes": shapes}
    if not is_built_in(protocol.model):
        try:
            model["code"] = fingerprint([protocol.model, built_digest(protocol.model)])
        except NoFingerprintError:
            model["code"] = fingerprint(repr(network))
    data = protocol.tasks.checksums()
    return {
        "tasks": list(data),
        "data": data,
        "model": model,
        "epochs": list(protocol.epochs),
        "batch_size": protocol.batch_size,
        "first_rate": plan.first_optimizer.rate,
        **({} if protocol.held_out == VALIDATION_SHARE else {"held_out": protocol.held_out}),
        **(protocol.augmentation._asdict() if protocol.augmentation else {}),
    }


def record(plan: Plan, swept: SweptArm) -> Row:
    arm, chosen = swept.arm, swept.chosen
    trials = [*swept.tuning, *swept.reported, *swept.grid]
    outcomes = [trial.outcome for trial in swept.reported]
    environments = {repr(t.outcome.environment): t.outcome.environment for t in trials}
    return {
        "settings": None if chosen is None else describe_settings(plan.run(arm, chosen, 0)),
        "points": {label(p): {k: plain(v) for k, v in p.items()} for p in arm.points() if p},
        "chosen": None if chosen is None else label(chosen),
        "at_edge": [] if chosen is None else at_edge(arm, chosen),
        "seeds": [trial.seed for trial in swept.reported],
        "steps": [outcome.steps for outcome in outcomes],
        "seconds_a_run": round(fmean(o.seconds for o in outcomes), 1) if outcomes else None,
        "precision": plan.execution.precision,
        "paths": sorted({path for trial in trials for path in trial.outcome.paths}),
        "environments": list(environments.values()),
    }


def describe_settings(run: Run) -> Row:
    return {
        "method": type(run.method).__name__,
        "hyperparameters": {k: plain(v) for k, v in hyperparameters(run.method).items()},
        "first_optimizer": {k: plain(v) for k, v in run.first_optimizer.chosen().items()},
        "optimizer": {k: plain(v) for k, v in run.optimizer.chosen().items()},
    }


def tables(plan: Plan, arms: Sequence[SweptArm]) -> dict[str, list[Row]]:
    """The rows of each table of `wfcore.results.store`."""
    epochs = plan.protocol.epochs
    reported = [trial for arm in arms for trial in arm.reported]

    def finals(trials: Sequence[Trial], split: str) -> list[Row]:
        rows = (row for trial in trials for row in accuracy_matrix(trial, epochs, split))
        return [row for row in rows if row["after_task"] == len(epochs)]

    return {
        "accuracy": [row for trial in reported for row in accuracy_matrix(trial, epochs, "test")],
        "tuning": finals([trial for arm in arms for trial in arm.tuning], "validation"),
        "grid": finals([trial for arm in arms for trial in arm.grid], "test"),
        "curves": [_keys(t) | row for t in reported for row in t.outcome.accuracy],
        "weights": [_keys(t) | row for t in reported for row in t.outcome.movement],
    }


def _keys(trial: Trial) -> Row:
    status = "diverged" if trial.outcome.diverged else "ok"
    return {
        "arm": trial.arm.name,
        "point": label(trial.point),
        "seed": trial.seed,
        "status": status,
    }


def accuracy_matrix(trial: Trial, epochs: Sequence[int], split: str) -> Iterator[Row]:
    """A row for each task so far, after each task. What a diverged run never reached is NaN."""
    found = {(r["after_task"], r["epoch"], r["task"]): r[split] for r in trial.outcome.accuracy}
    for after_task, last_epoch in enumerate(epochs, 1):
        for task in range(1, after_task + 1):
            accuracy = found.get((after_task, last_epoch, task), math.nan)
            yield _keys(trial) | {"after_task": after_task, "task": task, "accuracy": accuracy}
