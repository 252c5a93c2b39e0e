"""A shortened sweep of Setting 1 on the full data, beside a plain loop that has every core too."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

import torch

from wfbook.speed import plain
from wfbook.speed.timing import Timing, require_alike, seconds
from wfcore.experiments import catalogue
from wfcore.sweeps import sweep
from wfcore.sweeps.planning import Plan
from wfcore.sweeps.settings import Settings
from wfcore.training import measure
from wfcore.training.devices import has_bfloat16
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.run import Run, final_score

SWEEP = {"preset": "paper", "arms": "adam,sgd,friction", "epochs": (5, 10), "seeds": 2}
SAME_ACCURACY = 2.0


def _plain_loop(run: Run) -> float:
    """The final validation accuracy, from the same weights and split as ours."""
    splits = split_tasks(run)
    model = Learner(run, splits, None).model
    for task, (split, epochs) in enumerate(zip(splits, run.protocol.epochs, strict=True)):
        name, rate, *_ = run.optimizer_in(task)
        weights, (inputs, labels) = model.parameters(), split["train"]
        optimizer = (
            torch.optim.SGD(weights, rate)
            if name == "sgd"
            else torch.optim.Adam(weights, rate, fused=True)
        )
        for _ in range(epochs):
            batches = torch.randperm(len(labels)).to(labels.device).split(run.protocol.batch_size)
            mu = getattr(run.method, "mu", 0) if task else 0
            plain.epoch(model, optimizer, mu, (inputs, labels), batches)
    return fmean(measure.accuracy(model, s["validation"], {}, bfloat16=False) for s in splits)


def _ours(device: str, precision: str) -> tuple[float, Plan, list[sweep.Trial]]:
    settings = {"device": device, "precision": precision, "grid_seeds": 0, "cache": False}
    plan, arms = catalogue.experiment("setting1").plan(Settings.read(SWEEP | settings))
    swept: list[sweep.SweptArm] = []
    time = seconds(lambda: swept.extend(sweep.sweep(plan, arms)), device)
    return time, plan, [trial for arm in swept for trial in (*arm.tuning, *arm.reported)]


def cases(device: str) -> Iterator[Timing]:
    """Each side runs once. Ours includes starting its workers, and compiling."""
    precisions = ["float32", "bfloat16"] if has_bfloat16(device) else ["float32"]
    ours = {precision: _ours(device, precision) for precision in precisions}
    _, plan, trials = ours["float32"]
    scores: list[float] = []
    runs = (plan.run(trial.arm, trial.point, trial.seed) for trial in trials)
    theirs = seconds(partial(scores.extend, map(_plain_loop, runs)), device)
    case = f"sweep of Setting 1, {len(trials)} runs of 5 + 10 epochs"
    for precision, (time, _, done) in ours.items():
        score = fmean(final_score(trial.outcome) for trial in done)
        require_alike(case, score, fmean(scores), SAME_ACCURACY)
        yield Timing(case, "plain loop", precision, time, theirs, 0.0)
