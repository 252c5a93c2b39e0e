"""Weight friction varied as the paper asks at its end: its curve, and what goes with it."""

import torch
from torch import Tensor

from wfcore.methods import Friction, Stage, Step, Tensors

MOMENTUM = 0.9
DECAY = 1e-4


def threshold(w: Tensor, mu: float | Tensor) -> Tensor:
    """A weight moves freely until its size reaches 1 / mu, and then stops for good."""
    return (mu * w.abs() < 1).to(w.dtype)


class Frozen(Friction):
    """g is taken once, from the weights that the last task left."""

    def update(self, step: Step, update: Tensors) -> Tensors:
        return super().update(step._replace(weights=step.previous), update)


class Scheduled(Friction):
    """Through each task, the friction goes in a straight line from 0 to mu, or from mu to 0."""

    rising: bool = True

    def draw(self, stage: Stage, steps: int) -> Tensors:
        done = (stage.epoch + torch.arange(steps) / steps) / stage.epochs
        return {"share": done if self.rising else 1 - done}

    def update(self, step: Step, update: Tensors) -> Tensors:
        mu = self.mu * step.draws["share"]
        return {name: self.curve(w, mu) * update[name] for name, w in step.weights.items()}


class WithMomentum(Friction):
    """Friction on the step of SGD with momentum."""

    acts_on_first_task = False

    def begin_task(self, stage: Stage) -> Stage:
        weights = stage.model.named_parameters()
        return stage._replace(state={name: torch.zeros_like(w) for name, w in weights})

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        return {name: MOMENTUM * step.state[name] + g for name, g in gradient.items()}

    def observe(self, step: Step, gradient: Tensors, update: Tensors) -> Tensors:
        return self.gradient(step, gradient)


class WithDecay(Friction):
    """An L2 penalty in every task, so that only the weights which the first needs stay large."""

    acts_on_first_task = True

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        return {name: g + DECAY * step.weights[name] for name, g in gradient.items()}

    def update(self, step: Step, update: Tensors) -> Tensors:
        return super().update(step, update) if step.task > 0 else update
