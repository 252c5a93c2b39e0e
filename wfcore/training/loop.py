"""The training loop. It knows no method by name."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wfcore.internals import tree_map
from wfcore.tasks import Examples, concatenate
from wfcore.training import files, paths
from wfcore.training.isolation import isolated
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.measure import checkpoints
from wfcore.training.run import Outcome, Run
from wfcore.training.step import Batch


class Data(NamedTuple):
    """What the runs of a stack train on. Those that share inputs share one copy of them."""

    inputs: Tensor
    rows: list[Tensor]
    """For each run: where its examples lie in `inputs`."""
    columns: Tensor | None
    """With a row for each run: the order of each input's values, if that differs between them."""


def train(
    runs: Sequence[Run], starts: Sequence[Outcome | None], *, keep_weights: bool = False
) -> list[Outcome]:
    """Train one run, or on the stacked path several that differ only in seeds and floats.

    Each of `starts` is the outcome of that run's `first_task()`, or None to train it here.
    A stack that does not fit in the GPU's memory is halved until it does.
    """
    execution = runs[0].execution
    dtype = torch.float64 if execution.precision == "float64" else torch.float32
    try:
        with isolated(execution.device, dtype):
            return _train(runs, starts, keep_weights)
    except paths.CannotStackError as error:
        # Without the traceback, which holds the stack's memory.
        reason: Exception | None = Exception(str(error))
    except torch.OutOfMemoryError:
        if execution.path != "stacked":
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
    moved: dict[int, Tensor] = {}
    splits = {seed: split_tasks(r, moved) for seed, r in {run.seed: run for run in runs}.items()}
    if any(start is None for start in starts):
        starts = [None] * len(runs)
    read: dict[str, str | None] = {}
    with files.noting(read):
        learners = [Learner(r, splits[r.seed], s) for r, s in zip(runs, starts, strict=True)]
        for task in range(0 if starts[0] is None else 1, len(runs[0].protocol.epochs)):
            if alive := [learner for learner in learners if not learner.outcome.diverged]:
                _train_task(alive, task)
    for learner in learners:
        learner.outcome.files = read | learner.outcome.files
    if keep_weights:
        for learner in learners:
            weights = learner.model.state_dict().items()
            learner.outcome.weights = {k: w.to("cpu", copy=True).contiguous() for k, w in weights}
    return [learner.outcome for learner in learners]


def _train_task(learners: list[Learner], task: int) -> None:
    # A run has one thread, so on a CPU this leaves out the time that other programs took.
    clock = time.process_time if learners[0].run.execution.device == "cpu" else time.perf_counter
    began, epochs = clock(), learners[0].run.protocol.epochs[task]
    step, data = prepare(learners, task)
    learners[0].seed_globally("dropout", task)
    for epoch in range(1, epochs + 1):
        train_epoch(learners, step, data)
        if epoch in checkpoints(epochs):
            for learner in learners:
                learner.evaluate(epoch)
            if all(learner.outcome.diverged for learner in learners):
                break
    for learner in learners:
        learner.finish_task(step.name, (clock() - began) / len(learners))


def train_epoch(learners: list[Learner], step: paths.Eager, data: Data) -> None:
    batch_size = learners[0].run.protocol.batch_size
    for batch in batches(learners, step, data):
        (step if batch.labels.shape[-1] == batch_size else step.eagerly)(batch)


def batches(learners: list[Learner], step: paths.Eager, data: Data) -> Iterator[Batch]:
    """One epoch's batches, with the model in training mode."""
    plans, device = [], data.inputs.device
    for learner, places in zip(learners, data.rows, strict=True):
        order, draws = tree_map(lambda plan: plan.to(device), learner.plan_epoch())
        plans.append((places[order], learner.stage.examples.labels[order], draws))
    rows, labels, draws = _stack(plans, dim=1) if step.recipe.stacked else plans[0]
    step.begin_epoch()
    size = learners[0].run.protocol.batch_size
    for index, pair in enumerate(zip(rows.split(size), labels.split(size), strict=True)):
        yield Batch(*_gather(data, *pair), {k: v[index] for k, v in draws.items()})


def prepare(learners: list[Learner], task: int) -> tuple[paths.Eager, Data]:
    path = learners[0].run.execution.path
    recipes, carries = zip(*(learner.begin_task(task) for learner in learners), strict=True)
    recipe, carry = recipes[0], carries[0]
    if path == "stacked":
        paths.require_alike([learner.model for learner in learners])
        recipe, carry = recipe._replace(stacked=True), _stack(carries, dim=0)
        for place, learner in enumerate(learners):
            learner.adopt(tree_map(itemgetter(place), carry))
    return paths.stepper(path, recipe, carry), _pooled([each.stage.examples for each in learners])


def _pooled(examples: list[Examples]) -> Data:
    first, device = examples[0], examples[0].labels.device
    shared = all(each.source is first.source and each.rows is not None for each in examples)
    orders = [each.columns for each in examples if each.columns is not None]
    if len(examples) > 1 and shared and len(orders) in (0, len(examples)):
        rows = [each.rows for each in examples if each.rows is not None]
        return Data(first.source, rows, torch.stack(orders) if orders else None)
    distinct = {id(each): each for each in examples}
    inputs = concatenate(list(distinct.values())).source
    places = torch.arange(len(inputs), device=device).split([*map(len, distinct.values())])
    of_each = dict(zip(distinct, places, strict=True))
    return Data(inputs, [of_each[id(each)] for each in examples], None)


def _stack(trees: Sequence[Any], dim: int) -> Any:
    try:
        return tree_map(lambda *leaves: torch.stack(leaves, dim), *trees)
    except (RuntimeError, ValueError) as error:
        raise paths.unstackable(error) from error


def _gather(data: Data, rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A batch, which is not a view. In a stack, `rows` and `labels` have a column for each run."""
    if rows.ndim == 1:
        return data.inputs.index_select(0, rows), labels.clone()
    inputs = data.inputs[rows.T.contiguous()]
    if data.columns is not None:
        flat = inputs.flatten(2)
        inputs = flat.gather(2, data.columns[:, None].expand_as(flat)).view(inputs.shape)
    return inputs, labels.T.clone(memory_format=torch.contiguous_format)
