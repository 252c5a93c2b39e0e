"""A memory to train on: the state's "inputs", "labels" and "tasks", with a row for each item."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from wfcore.checks import count
from wfcore.inputs import as_floats
from wfcore.methods.base import Method, Stage, Step, Tensors
from wfcore.tasks import Examples, concatenate

IGNORED = -100  # the label that cross_entropy skips


class Rehearsal(Method):
    """Keeps `per_class` random training examples of each class from each task."""

    per_class: int = 25

    def __post_init__(self) -> None:
        object.__setattr__(self, "per_class", count("per_class", self.per_class, 1_000_000))

    def end_task(self, stage: Stage) -> Any:
        order = torch.randperm(len(stage.examples), generator=stage.generator)
        labels = stage.examples.labels.cpu()[order]
        rows = torch.cat([order[labels == label][: self.per_class] for label in labels.unique()])
        parts, tasks = [stage.examples.take(rows)], [torch.full_like(rows, stage.task)]
        if stage.state:
            parts.insert(0, Examples(stage.state["inputs"], stage.state["labels"]))
            tasks.insert(0, stage.state["tasks"].cpu())
        kept = concatenate(parts)
        return {"inputs": kept.stored, "labels": kept.labels, "tasks": torch.cat(tasks)}


def draw_rows(stage: Stage, steps: int, size: int) -> Tensors:
    """For each step, `size` different rows of the memory, or all if it holds fewer."""
    held = len(stage.state["labels"])
    size = min(size, held)
    usable = held // size * size
    shuffles = range(math.ceil(steps * size / usable))
    rows = torch.cat([torch.randperm(held, generator=stage.generator)[:usable] for _ in shuffles])
    return {"rows": rows[: steps * size].view(steps, size)}


def recalled(step: Step) -> tuple[Tensor, Tensor, Tensor]:
    """This step's inputs, labels and tasks from the memory."""
    inputs, labels, tasks = (
        step.state[name].index_select(0, step.draws["rows"])
        for name in ("inputs", "labels", "tasks")
    )
    # Probabilities are a network's answers to these very inputs, and would not fit a crop.
    inputs = step.augment(as_floats(inputs)) if labels.ndim == 1 else as_floats(inputs)
    return inputs, labels, tasks


def recalled_loss(step: Step, predict: Callable[[Tensor, int | None], Tensor]) -> Tensor:
    """The mean cross-entropy on this step's rows, each under the index of its own task."""
    inputs, labels, tasks = recalled(step)
    if not step.task_aware:
        return cross_entropy(predict(inputs, None), labels)
    losses = []
    for task in range(step.task):
        logits, own = predict(inputs, task), tasks == task
        # Labels are class numbers or rows of probabilities. Other tasks' count for nothing.
        targets = labels.where(own, IGNORED) if labels.ndim == 1 else labels * own[:, None]
        losses.append(cross_entropy(logits, targets, reduction="sum"))
    return torch.stack(losses).sum() / len(labels)
