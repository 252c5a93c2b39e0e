"""A step of `WeightFriction` beside the same step written by hand, on one thread."""

from collections.abc import Iterator
from functools import partial

import torch

from wfbook.speed import plain
from wfbook.speed.timing import Timing, in_turns
from wfcore.friction import WeightFriction
from wfcore.models import MLP
from wfcore.training.isolation import isolated

MU = 20.0
MODELS = {"0.3": ((256,) * 3, 101), "100": ((4096,) * 7, 3)}


def cases(device: str) -> Iterator[Timing]:
    with isolated(device):
        for millions, (widths, rounds) in MODELS.items():
            weights = list(MLP(widths).to(device).parameters())
            for w in weights:
                w.grad = torch.randn_like(w)
            for kind in (torch.optim.SGD, torch.optim.Adam):
                optimizer = kind(weights, lr=1e-4)
                sides = WeightFriction(optimizer, MU).step, partial(plain.step, optimizer, MU)
                case = f"WeightFriction around {kind.__name__}, {millions} million weights"
                yield Timing(case, "by hand", "float32", *in_turns(*sides, device, rounds))
