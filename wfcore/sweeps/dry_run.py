"""Takes a run through every hook and task for a few steps, before anything long trains.

What would crash later, or train to nonsense, is refused by name. The weights that it ends with
show what the code depends on outside itself, so they are part of the run's name in the cache.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import torch

from wfcore.checks import InputError
from wfcore.models import task_keywords
from wfcore.tasks import Task
from wfcore.training.fingerprint import NoFingerprintError, fingerprint
from wfcore.training.isolation import isolated
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.loop import batches, prepare
from wfcore.training.run import Optimizer, Outcome, Run

EXAMPLES, BATCH_SIZE, STEPS, RATE = 16, 8, 2, 0.01


def dry_run(run: Run) -> Learner:
    """The learner at its end. It depends on neither the run's seed nor its optimizers' settings."""
    # A cluster's workers may have a GPU where this machine has none.
    device = run.execution.device if torch.cuda.is_available() else "cpu"
    run = replace(
        run,
        execution=replace(run.execution, device=device, path="eager"),
        first_optimizer=Optimizer(run.first_optimizer.name, RATE),
        optimizer=Optimizer(run.optimizer.name, RATE),
        seed=0,
        tested=False,
    )
    small = replace(run.protocol, batch_size=min(run.protocol.batch_size, BATCH_SIZE))
    with isolated(run.execution.device):
        with contextlib.suppress(_Crash):
            return _train(replace(run, protocol=small, method=run.method._for_dry_run()), EXAMPLES)
        # A hook may count on the real batch size, or on seeing every class.
        return _train(run, None)


def is_resumable(learner: Learner) -> bool:
    """Whether a new model with this one's state dict is the same. A counter in Python is not."""
    with isolated(learner.run.execution.device):
        resumed = Learner(learner.run, learner.splits, Outcome(weights=learner.model.state_dict()))
    try:
        return fingerprint(resumed.model) == fingerprint(learner.model.eval())
    except NoFingerprintError:
        return False


class _Crash(InputError):
    """An error of the model's or the method's own, with the task at which it came."""


def _train(run: Run, examples: int | None) -> Learner:
    tasks = run.protocol.tasks.load(run.seed)[: len(run.protocol.epochs)]
    splits = [
        {name: part.take(torch.arange(len(part))[:examples]) for name, part in split.items()}
        for split in split_tasks(run)
    ]
    learner = Learner(run, splits, None)
    run.method.check_model(learner.model, len(tasks))
    for index, task in enumerate(tasks):
        with _naming(task, tasks[0]):
            step, data = prepare([learner], index)
            if not step.carry.weights:
                raise InputError(f"In task {task.name!r} the model has no weight that trains.")
            _check_logits(learner, task, index)
            for batch in islice(batches([learner], step, data), STEPS):
                step(batch)
    for index, task in enumerate(tasks[:-1]):  # which the last model is tested on too
        with _naming(task, tasks[0]):
            _check_logits(learner, task, index)
    return learner


@contextlib.contextmanager
def _naming(task: Task, first: Task) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        shape, first_shape = (tuple(each.train.source.shape[1:]) for each in (task, first))
        mend = f" The first task's have the shape {first_shape}: pad or resize them to one."
        raise _Crash(
            f"Training fails on task {task.name!r}, whose inputs have the shape {shape} and the "
            f"type {task.train.source.dtype}.{mend * (shape != first_shape)} "
            f"{type(error).__name__}: {error}"
        ) from error


def _check_logits(learner: Learner, task: Task, index: int) -> None:
    model, train = learner.model.eval(), learner.splits[index]["train"]
    inputs = train.take(torch.arange(2) % len(train)).inputs
    logits = model(inputs, **task_keywords(model, index))
    if not isinstance(logits, torch.Tensor):
        raise InputError(
            f"The model must return a tensor of logits, not a {type(logits).__name__}. "
            "Wrap it in a module whose forward returns only those."
        )
    top = int(max(task.train.labels.max(), task.test.labels.max()))
    if logits.ndim != 2 or top >= logits.shape[1]:
        raise InputError(
            f"Task {task.name!r} has labels up to {top}, so the model must return {top + 1} logits "
            f"or more for each example. It returns the shape {tuple(logits.shape[1:])}."
        )
    sum_to_one = (logits >= 0).all() and ((logits.sum(1) - 1).abs() < 1e-4).all()
    if sum_to_one or "Sigmoid" in type(logits.grad_fn).__name__:
        raise InputError(
            f"On task {task.name!r} the model returns probabilities, but the loss takes logits and "
            "applies the softmax itself. Remove the model's last softmax or sigmoid."
        )
