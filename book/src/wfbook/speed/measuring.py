"""The training time and memory of each arm of Setting 3, one run at a time on one CPU thread."""

import time
from dataclasses import replace
from itertools import accumulate
from typing import Any

import pandas as pd
import torch
from tqdm import tqdm

from wfbook.speed.timing import train_untested
from wfcore.experiments.sources import Permuted
from wfcore.experiments.verification import stored_plan
from wfcore.internals import tree_leaves
from wfcore.results.results import Results
from wfcore.sweeps.environment import environment
from wfcore.sweeps.settings import Settings
from wfcore.training.isolation import isolated
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.loop import batches
from wfcore.training.run import Run


def _bytes(*trees: Any) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(trees))


def _allocated_at_most(work: Any) -> int:
    """The peak of tensor bytes that `work` holds beyond those that existed before it."""
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        work()
    assert profile.kineto_results is not None
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate((e.nbytes() for e in events if e.name() == "[memory]"), initial=0))


def measure(run: Run) -> dict[str, Any]:
    """Train without testing, then take one more step to see its memory."""
    with isolated("cpu"):
        learner = Learner(run, split_tasks(run), None)
        began = time.perf_counter()
        step, data = train_untested(learner)
        seconds = time.perf_counter() - began
        batch, carry = next(batches([learner], step, data)), step.carry
        model = _bytes(carry.weights, carry.frozen, carry.buffers)
        held = model + _bytes(carry.state, step.moments, batch.inputs, batch.labels)
        return {
            "seconds": seconds,
            "peak_bytes": held + _allocated_at_most(lambda: step(batch)),
            "kept_bytes": model + _bytes(learner.end_task(learner.stage.task)),
        }


def costs(results: Results) -> pd.DataFrame:
    """A row for each arm of a permuted experiment, at its chosen point, compiled and in float32."""
    rows, options = [], Settings.read({"device": "cpu", "path": "compiled", "precision": "float32"})
    for name in tqdm(results.arms, desc="costs", unit="arm"):
        plan, arm = stored_plan(results, name, options)
        run = plan.run(arm, arm.points()[0], seed=0)
        # The same steps on the sample first, so that compilation is not timed.
        sample = Permuted(len(run.protocol.epochs), sample=True)
        measure(replace(run, protocol=replace(run.protocol, tasks=sample)))
        place = {key: environment("cpu")[key] for key in ("device", "torch", "commit")}
        rows.append({"arm": name, **measure(run), **place})
    return pd.DataFrame(rows).set_index("arm")
