"""Training, one pattern at a time, until each seed meets its criterion."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.network import Networks, Patterns, with_bias
from wfbook.classic.rules import Backprop

Criterion = Callable[[Networks], Tensor]


class Trained(NamedTuple):
    epochs: Tensor
    """How many each seed took. One that never met the criterion counts as the cap."""
    mastered: Tensor
    """100 for a seed that met it, and otherwise 0."""


def mastery(patterns: Patterns, tolerance: float = 0.1) -> Criterion:
    """Every output of every pattern lies within `tolerance` of its target."""
    return lambda networks: measures.within(networks, patterns, tolerance) == 100


def train(
    networks: Networks,
    rule: Backprop,
    patterns: Patterns,
    generator: torch.Generator,
    cap: int,
    until: Criterion | None = None,
    *,
    extra: Callable[[], Patterns] | None = None,
    watch: Callable[[int], None] | None = None,
) -> Trained:
    """Train in place for at most `cap` epochs, each in a new order. Momentum starts from rest.

    `extra` gives further patterns for each epoch. `watch` is called with the number of epochs so
    far, from 0. A seed stops changing once it meets the criterion.
    """
    changes = [torch.zeros_like(w) for w in networks.layers]
    done = torch.zeros(len(networks.hidden), dtype=torch.bool)
    epochs = torch.zeros(len(done))
    for epoch in range(cap + 1):
        if watch:
            watch(epoch)
        if until:
            done |= until(networks)
        if epoch == cap or done.all():
            break
        epochs += ~done
        active = (~done).to(networks.hidden).view(-1, 1, 1)
        shown = patterns + extra() if extra else patterns
        shown = shown.some(len(shown), generator) if len(shown) > 1 else shown
        for x, t in zip(
            with_bias(shown.inputs).split(1, 1), shown.targets.split(1, 1), strict=True
        ):
            rule.prepare(networks, x, active)
            rule.accelerate(networks, x, t, changes)
            for layer, (w, change) in enumerate(zip(networks.layers, changes, strict=True)):
                w.addcmul_(rule.allowed(layer, w, change), active)
    return Trained(epochs, 100.0 * done)
