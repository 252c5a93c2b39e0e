"""Sweep pseudorehearsal (Robins 1995)."""

import math
from typing import Any

import torch
from torch import Tensor

from wfcore import pseudopatterns
from wfcore.checks import number
from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.memory import draw_rows, recalled_loss
from wfcore.methods.noise import PseudopatternMethod
from wfcore.models import task_keywords


class Pseudorehearsal(PseudopatternMethod):
    """Adds `strength` times the cross-entropy on as many pseudopatterns as the batch has examples.

    Before each task a fresh pool is drawn, evenly from the earlier tasks' noise. Its targets are
    the network's class probabilities at that moment, and they stay fixed through the task.
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "strength", number("strength", self.strength))

    def end_task(self, stage: Stage) -> Any:
        return {"sources": [*stage.state.get("sources", ()), self.source(stage)]}

    def begin_task(self, stage: Stage) -> Stage:
        sources, pools = stage.state["sources"], []
        each = math.ceil(self.patterns / len(sources))
        for task, source in enumerate(sources):
            keywords = task_keywords(stage.model, task)
            inputs, logits = pseudopatterns.draw(
                stage.model, source, each, stage.generator, **keywords
            )
            pools.append((inputs, logits.softmax(1), torch.full((each,), task)))
        columns = map(torch.cat, zip(*pools, strict=True))
        pool = dict(zip(("inputs", "labels", "tasks"), columns, strict=True))
        return stage._replace(state=stage.state | pool)

    def draw(self, stage: Stage, steps: int) -> Tensors:
        return draw_rows(stage, steps, stage.batch_size)

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        # In evaluation mode, as the targets were. Noise must not be normalised by its own batch.
        def predict(inputs: Tensor, task: int | None) -> Tensor:
            return step.predict(step.weights, inputs, task, training=False)

        return loss + self.strength * recalled_loss(step, predict)
