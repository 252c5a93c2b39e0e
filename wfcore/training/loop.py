"""The training loop. It knows no method by name."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import itemgetter
from typing import Any

import torch
from torch.utils._pytree import tree_map

from wfcore.tasks import Examples, concatenate
from wfcore.training import paths
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.measure import checkpoints
from wfcore.training.run import Outcome, Run
from wfcore.training.step import Batch


def train(
    runs: Sequence[Run], starts: Sequence[Outcome | None], *, keep_weights: bool = False
) -> list[Outcome]:
    """Train one run, or on the stacked path several that differ only in seeds and floats.

    Each of `starts` is the outcome of that run's `first_task()`, or None to train it here.
    A stack that does not fit in the GPU's memory is halved until it does.
    """
    try:
        with isolated(runs[0].execution.device):
            return _train(runs, starts, keep_weights)
    except paths.CannotStackError as error:
        # Without the traceback, which holds the stack's memory.
        reason: Exception | None = Exception(str(error))
    except torch.OutOfMemoryError:
        if runs[0].execution.path != "stacked":
            raise
        reason = None if len(runs) > 1 else Exception("the GPU has too little memory")
    if reason is None:
        halves = slice(len(runs) // 2), slice(len(runs) // 2, None)
        return [o for h in halves for o in train(runs[h], starts[h], keep_weights=keep_weights)]
    alone = [replace(run, execution=replace(run.execution, path="eager")) for run in runs]
    outcomes = [
        train([run], [start], keep_weights=keep_weights)[0]
        for run, start in zip(alone, starts, strict=True)
    ]
    paths.warn_of_fallback("stack", reason)
    return outcomes


def _train(
    runs: Sequence[Run], starts: Sequence[Outcome | None], keep_weights: bool
) -> list[Outcome]:
    splits = {seed: split_tasks(run) for seed, run in {run.seed: run for run in runs}.items()}
    if any(start is None for start in starts):
        starts = [None] * len(runs)
    learners = [Learner(r, splits[r.seed], start) for r, start in zip(runs, starts, strict=True)]
    for task in range(0 if starts[0] is None else 1, len(runs[0].protocol.epochs)):
        if alive := [learner for learner in learners if not learner.outcome.diverged]:
            _train_task(alive, task)
    if keep_weights:
        for learner in learners:
            weights = learner.model.state_dict().items()
            learner.outcome.weights = {k: w.to("cpu", copy=True).contiguous() for k, w in weights}
    return [learner.outcome for learner in learners]


def _train_task(learners: list[Learner], task: int) -> None:
    # A run has one thread, so on a CPU this leaves out the time that other programs took.
    clock = time.process_time if learners[0].run.execution.device == "cpu" else time.perf_counter
    began, epochs = clock(), learners[0].run.protocol.epochs[task]
    step, examples, offsets = prepare(learners, task)
    learners[0].seed_globally("dropout", task)
    for epoch in range(1, epochs + 1):
        train_epoch(learners, step, examples, offsets)
        if epoch in checkpoints(epochs):
            for learner in learners:
                learner.evaluate(epoch)
            if all(learner.outcome.diverged for learner in learners):
                break
    for learner in learners:
        learner.finish_task(step.name, (clock() - began) / len(learners))


def train_epoch(
    learners: list[Learner], step: paths.Eager, examples: Examples, offsets: list[int]
) -> None:
    batch_size = learners[0].run.protocol.batch_size
    for batch in batches(learners, step, examples, offsets):
        (step if batch.labels.shape[-1] == batch_size else step.plainly)(batch)


def batches(
    learners: list[Learner], step: paths.Eager, examples: Examples, offsets: list[int]
) -> Iterator[Batch]:
    """One epoch's batches, with the model in training mode."""
    plans = [learner.plan_epoch() for learner in learners]
    plans = [(rows + at, draws) for (rows, draws), at in zip(plans, offsets, strict=True)]
    rows, draws = tree_map(
        lambda plan: plan.to(examples.labels.device),
        _stack(plans, dim=1) if step.recipe.stacked else plans[0],
    )
    step.begin_epoch()
    for index, chosen in enumerate(rows.split(learners[0].run.protocol.batch_size)):
        yield Batch(*_gather(examples, chosen), {k: v[index] for k, v in draws.items()})


def prepare(learners: list[Learner], task: int) -> tuple[paths.Eager, Examples, list[int]]:
    """The step, one pool of examples, and the row at which each run's examples start in it."""
    path = learners[0].run.execution.path
    recipes, carries = zip(*(learner.begin_task(task) for learner in learners), strict=True)
    recipe, carry = recipes[0], carries[0]
    if path == "stacked":
        paths.require_alike([learner.model for learner in learners])
        recipe, carry = recipe._replace(stacked=True), _stack(carries, dim=0)
        for place, learner in enumerate(learners):
            learner.adopt(tree_map(itemgetter(place), carry))
    distinct = {id(learner.stage.examples): learner.stage.examples for learner in learners}
    sizes = (len(examples.labels) for examples in distinct.values())
    starts = dict(zip(distinct, accumulate(sizes, initial=0), strict=False))
    offsets = [starts[id(learner.stage.examples)] for learner in learners]
    return paths.stepper(path, recipe, carry), concatenate(list(distinct.values())), offsets


def _stack(trees: Sequence[Any], dim: int) -> Any:
    try:
        return tree_map(lambda *leaves: torch.stack(leaves, dim), *trees)
    except (RuntimeError, ValueError) as error:
        raise paths.unstackable(error) from error


def _gather(examples: Examples, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A batch from the pool, which is not a view."""
    if rows.ndim == 1:
        return examples.source.index_select(0, rows), examples.labels.index_select(0, rows)
    by_run = rows.T.contiguous()
    return examples.source[by_run], examples.labels[by_run]


@contextlib.contextmanager
def isolated(device: str) -> Iterator[None]:
    """One thread, no denormals and own random state; the caller's settings come back after."""
    threads, gpu = torch.get_num_threads(), torch.device(device)
    flushing = bool(torch.tensor(1e-37, dtype=torch.float32) / 100 == 0)
    # Freeing one large block raises glibc's thresholds for returning memory to the system,
    # which it would otherwise do at every step.
    torch.empty(30 << 20, dtype=torch.uint8)
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        if gpu.type == "cuda":
            stack.enter_context(torch.cuda.device(gpu))
        gpus = [torch.cuda.current_device()] if gpu.type == "cuda" else []
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.callback(torch.set_num_threads, threads)
        stack.callback(torch.set_flush_denormal, flushing)
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        yield
