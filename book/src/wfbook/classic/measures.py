"""Scores, one for each seed. Shares of patterns are in percent."""

import torch
from torch import Tensor

from wfbook.classic.network import Networks, Patterns


def percent(hits: Tensor) -> Tensor:
    return 100 * hits.sum(1) / hits.shape[1]


def error(networks: Networks, patterns: Patterns) -> Tensor:
    """The squared difference from the target, averaged over outputs and patterns."""
    return (networks(patterns.inputs) - patterns.targets).square().mean((1, 2))


def within(networks: Networks, patterns: Patterns, tolerance: float = 0.1) -> Tensor:
    return percent((networks(patterns.inputs) - patterns.targets).abs().amax(2) <= tolerance)


def right_side(networks: Networks, patterns: Patterns) -> Tensor:
    """Every output is on its target's side of 0.5."""
    return percent(((networks(patterns.inputs) - 0.5) * (patterns.targets - 0.5) > 0).all(2))


def best_match(networks: Networks, patterns: Patterns, candidates: Tensor) -> Tensor:
    """Of all the `candidates` (seeds, candidates, outputs), the target is nearest to the output."""
    nearest = torch.cdist(networks(patterns.inputs), candidates).argmin(2, keepdim=True)
    return percent((candidates.take_along_dim(nearest, 1) == patterns.targets).all(2))


def goodness_of_each(networks: Networks, patterns: Patterns) -> Tensor:
    """The outputs' mean of (2t - 1)(2y - 1): for 0/1 targets, 1 is perfect and 0 is chance."""
    return ((2 * patterns.targets - 1) * (2 * networks(patterns.inputs) - 1)).mean(2)


def goodness(networks: Networks, patterns: Patterns) -> Tensor:
    return goodness_of_each(networks, patterns).mean(1)


def discrimination(networks: Networks, studied: Patterns, lures: Patterns) -> Tensor:
    """d': how far studied items stand above the lures, in the lures' standard deviations."""
    deviation, mean = torch.std_mean(goodness_of_each(networks, lures), 1)
    return (goodness(networks, studied) - mean) / deviation


def _between_pairs(similarity: Tensor) -> Tensor:
    count = similarity.shape[1]
    return similarity[:, ~torch.eye(count, dtype=torch.bool)].mean(1)


def cosine(vectors: Tensor) -> Tensor:
    """The mean cosine between two different patterns' vectors."""
    units = torch.nn.functional.normalize(vectors, dim=2)
    return _between_pairs(units @ units.mT)


def overlap(networks: Networks, patterns: Patterns) -> Tensor:
    return cosine(networks.codes(patterns.inputs))


def shared_activity(codes: Tensor) -> Tensor:
    """The mean over units of the smaller of two patterns' activities."""
    return _between_pairs(torch.minimum(codes[:, :, None], codes[:, None]).mean(3))
