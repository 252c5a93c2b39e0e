"""The episodic memory that A-GEM and replay share."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from wfcore.checks import count
from wfcore.methods.base import Method, Stage, Step, Tensors
from wfcore.tasks import Examples, concatenate

IGNORED = -100


class Remembering(Method):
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

    def draw_rows(self, stage: Stage, steps: int, size: int) -> Tensors:
        """For each step, `size` different rows of the memory, or all if it holds fewer."""
        held = len(stage.state["labels"])
        size = min(size, held)
        usable = held // size * size
        shuffles = range(math.ceil(steps * size / usable))
        rows = torch.cat(
            [torch.randperm(held, generator=stage.generator)[:usable] for _ in shuffles]
        )
        return {"rows": rows[: steps * size].view(steps, size)}

    def recalled_loss(self, step: Step, weights: Tensors) -> Tensor:
        """The mean cross-entropy on this step's rows, each under the index of its own task."""
        inputs, labels, tasks = (
            step.state[name].index_select(0, step.draws["rows"])
            for name in ("inputs", "labels", "tasks")
        )
        if not step.task_aware:
            return cross_entropy(step.predict(weights, inputs), labels)
        sums = [
            cross_entropy(
                step.predict(weights, inputs, task),
                labels.where(tasks == task, IGNORED),
                ignore_index=IGNORED,
                reduction="sum",
            )
            for task in range(step.task)
        ]
        return torch.stack(sums).sum() / len(labels)
