"""SGD, Adam and AdamW as torch defines them, with each hyperparameter a tensor of its run."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from wfcore.methods import Tensors

Schedule = str | Callable[[float], float]
"""From the share of a task's steps that are done, to a multiple of the learning rate."""
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
}


def multiples(schedule: Schedule, first: int, steps: int, total: int) -> Tensor:
    """For `steps` steps from the `first`, in a task of `total` steps."""
    curve = SCHEDULES[schedule] if isinstance(schedule, str) else schedule
    return torch.tensor([float(curve(step / total)) for step in range(first, first + steps)])


class Moments(NamedTuple):
    """Adam's state. SGD has only `first`, and only with momentum."""

    first: list[Tensor]
    second: list[Tensor]
    steps: list[Tensor]


def initial_moments(optimizer: str, weights: Tensors, options: Tensors) -> Moments:
    adaptive = [] if optimizer == "sgd" else list(weights.values())
    return Moments(
        [torch.zeros_like(w) for w in (weights.values() if "momentum" in options else adaptive)],
        [torch.zeros_like(w) for w in adaptive],
        [torch.zeros((), device=w.device) for w in adaptive],
    )


def decayed(direction: Tensors, weights: Tensors, options: Tensors) -> Tensors:
    """With weight decay. Like torch, it spares what the loss did not use, such as an old head."""
    if "weight_decay" not in options:
        return direction
    decay = options["weight_decay"]
    return {name: d + decay * (d != 0).any() * weights[name] for name, d in direction.items()}


def direction(optimizer: str, gradient: Tensors, moments: Moments, options: Tensors) -> Tensors:
    """Minus the optimizer's step at rate 1, so that each run of a stack can have its own rate."""
    if optimizer == "sgd":
        if (momentum := options.get("momentum")) is None:
            return gradient
        for buffer, g in zip(moments.first, gradient.values(), strict=True):
            of_each_run = momentum.view((*momentum.shape, *[1] * (g.ndim - momentum.ndim)))
            buffer.mul_(of_each_run).add_(g)
        return dict(zip(gradient, moments.first, strict=True))
    steps = {name: torch.zeros_like(g) for name, g in gradient.items()}
    adam(
        list(steps.values()),
        list(gradient.values()),
        moments.first,
        moments.second,
        [],
        moments.steps,
        foreach=False,
        capturable=moments.steps[0].is_cuda,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=1.0,
        weight_decay=0.0,
        eps=1e-8,
        maximize=False,
    )
    return {name: -step for name, step in steps.items()}
