"""`compare`: from parameters, through a sweep, to results."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from wfcore.checks import count, flag
from wfcore.results.results import Results
from wfcore.sweeps import records
from wfcore.sweeps.arms import BUILT_IN, Arm
from wfcore.sweeps.given import Given
from wfcore.sweeps.planning import Plan, choose_arms, make_plan
from wfcore.sweeps.settings import Options
from wfcore.sweeps.sweep import sweep
from wfcore.tasks import Task
from wfcore.training.augmentation import MAX_CROP, Augmentation, require_images


def compare(
    tasks: Sequence[Task],
    model: Callable[[], nn.Module],
    arms: Sequence[Arm | str],
    *,
    crop: int = 0,
    flip: bool = False,
    keep_weights: bool = False,
    **parameters: Any,
) -> Results:
    """Tune and compare arms on your own tasks and model.

    Args:
        tasks: learned in order.
        model: a class, or another callable with no arguments, that builds a network which returns
            logits. If its `forward` has an argument `task`, it is given the task's index.
        arms: your own `Arm` objects, and the names of built-in ones, which bring their grids.
        crop: at each step, shift each training image at random by up to this many pixels each way,
            filling with zeros. The last two dimensions of an image are its height and width.
        flip: at each step, mirror each training image left to right with a chance of a half.
            Replayed examples are cropped and flipped too.
        keep_weights: whether `results.weights[arm][seed]` holds each run's final state dict.
        **parameters: those under "Parameters" in the reference, such as `seeds` (by default 3),
            `epochs` (10) and `batch_size` (128).
    """
    options = Options.read({"arms": [arms] if isinstance(arms, Arm) else arms, **parameters})
    chosen = choose_arms(options, BUILT_IN)
    given = Given.of(tasks)
    plan = make_plan(given, model, options)
    if any(augmentation := Augmentation(count("crop", crop, MAX_CROP, 0), flag("flip", flip))):
        for task in given.tasks:
            require_images(task.name, task.train.source, augmentation.crop)
        plan = replace(plan, protocol=replace(plan.protocol, augmentation=augmentation))
    return results_of("comparison", "custom", plan, chosen, keep_weights)


def results_of(
    experiment: str, preset: str, plan: Plan, arms: Sequence[Arm], keep_weights: bool
) -> Results:
    plan = replace(plan, keep_weights=flag("keep_weights", keep_weights))
    swept = sweep(plan, arms)
    common = {"preset": preset, "protocol": records.describe_protocol(plan)}
    described = {each.arm.name: common | records.record(plan, each) for each in swept}
    results = Results.from_rows(experiment, described, records.tables(plan, swept))
    if plan.keep_weights:
        kept = {each.arm.name: {t.seed: t.outcome.weights for t in each.reported} for each in swept}
        results = replace(results, weights=kept)
    if results.diverged:
        warnings.warn(results.divergence_message(), stacklevel=3)
    return results
