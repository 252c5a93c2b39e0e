"""Synaptic Intelligence (Zenke et al. 2017)."""

from typing import Any

import torch

from wfcore.checks import number
from wfcore.methods.base import Method, Stage, Step, Tensors


class SI(Method):
    """Adds strength * importance * (w - w*)^2 to the loss, with w* as the last task left it.

    Through each task a weight earns credit, -gradient * step, for the fall in the task's loss. Its
    importance grows by credit / (distance moved^2 + damping). Negative credit counts as none, since
    it would push the weight away.
    """

    strength: float = 1.0
    damping: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", number("strength", self.strength))
        object.__setattr__(self, "damping", number("damping", self.damping, positive=True))

    def begin_task(self, stage: Stage) -> Stage:
        start = {name: w for name, w in stage.model.named_parameters() if w.requires_grad}
        zeros = {name: torch.zeros_like(w) for name, w in start.items()}
        state = {"start": start, "credit": zeros, "importance": zeros | stage.state}
        return stage._replace(state=state)

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        importance, start = step.state["importance"], step.state["start"]
        return {
            name: g + 2 * self.strength * importance[name] * (step.weights[name] - start[name])
            for name, g in gradient.items()
        }

    def observe(self, step: Step, gradient: Tensors, update: Tensors) -> Any:
        credit = {
            name: c - gradient[name] * update[name] for name, c in step.state["credit"].items()
        }
        return step.state | {"credit": credit}

    def end_task(self, stage: Stage) -> Any:
        importance = dict(stage.state["importance"])
        for name, start in stage.state["start"].items():
            moved = stage.model.get_parameter(name).detach() - start
            earned = stage.state["credit"][name].relu() / (moved.square() + self.damping)
            importance[name] = importance[name] + earned
        return importance
