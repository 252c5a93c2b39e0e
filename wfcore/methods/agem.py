"""Averaged gradient episodic memory (Chaudhry et al. 2019)."""

import torch
from torch.func import grad

from wfcore.checks import count
from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.memory import Rehearsal, draw_rows, recalled_loss


class AGEM(Rehearsal):
    """If g . r < 0, then g <- g - (g . r / r . r) r, over all the weights at once.

    r is the gradient on `reference` examples drawn from the memory.
    """

    reference: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "reference", count("reference", self.reference, 1_000_000))

    def draw(self, stage: Stage, steps: int) -> Tensors:
        return draw_rows(stage, steps, self.reference)

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        def loss(weights: Tensors) -> torch.Tensor:
            return recalled_loss(step, lambda inputs, task: step.predict(weights, inputs, task))

        return project(gradient, grad(loss)(step.weights))


def project(gradient: Tensors, reference: Tensors) -> Tensors:
    """The nearest gradient that does not raise the memory's loss, to first order."""
    overlap = torch.stack([(g * reference[name]).sum() for name, g in gradient.items()]).sum()
    length = torch.stack([r.square().sum() for r in reference.values()]).sum()
    scale = torch.where((overlap < 0) & (length > 0), overlap / length, 0)
    return {name: g - scale * reference[name] for name, g in gradient.items()}
