"""Elastic weight consolidation (Kirkpatrick et al. 2017)."""

from typing import Any

import torch

from wfcore.checks import count, number
from wfcore.curvature import fisher_diagonal
from wfcore.methods.base import Method, Stage, Step, Tensors
from wfcore.models import task_keywords


class EWC(Method):
    """Adds (strength / 2) F (w - w*)^2 to the loss, for each weight and each earlier task.

    F is the mean squared gradient of single examples' losses, on up to `examples` of the task's.
    The tasks' penalties sum to one quadratic, so the state does not grow.
    """

    strength: float = 100.0
    examples: int = 10_000

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", number("strength", self.strength))
        object.__setattr__(self, "examples", count("examples", self.examples, 10**9))

    def end_task(self, stage: Stage) -> Any:
        rows = torch.randperm(len(stage.examples), generator=stage.generator)[: self.examples]
        keywords = task_keywords(stage.model, stage.task)
        inputs, labels = stage.examples.take(rows)
        return with_quadratic(stage, fisher_diagonal(stage.model, inputs, labels, **keywords))

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        return gradient | {
            name: gradient[name] + self.strength * importance * (step.weights[name] - anchor)
            for name, (importance, anchor) in step.state.items()
        }


def with_quadratic(stage: Stage, importances: Tensors) -> Any:
    """The state's (importance, anchor) pairs, with a quadratic about the present weights added."""
    state, weights = {}, dict(stage.model.named_parameters())
    for name, added in importances.items():
        w = weights[name].detach()
        importance, anchor = stage.state.get(name, (0, w))
        total = importance + added
        state[name] = total, anchor.lerp(w, torch.where(total > 0, added / total, 1))
    return state
