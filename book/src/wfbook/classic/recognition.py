"""Autoencoders that study one item at a time: Ratcliff (1990), and Kortge's (1990) remedy."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from wfbook.classic import measures
from wfbook.classic.network import Patterns
from wfbook.classic.rules import Backprop, Novelty
from wfbook.classic.study import Row, Scale
from wfbook.classic.training import mastery, train

RULE, ITEMS = Backprop(0.3, 0.5), 16


def _items(scale: Scale) -> tuple[Patterns, Patterns]:
    """The list, and lures that are never studied."""
    studied, lures = scale.bits(ITEMS, 32, "items"), scale.bits(100, 32, "lures")
    return Patterns(studied, studied), Patterns(lures, lures)


def ratcliff(scale: Scale) -> Iterator[Row]:
    studied, lures = _items(scale)
    lessons = {"sequential": [studied[n : n + 1] for n in range(ITEMS)], "interleaved": [studied]}
    for schedule, parts in lessons.items():
        for updates in (2**power for power in range(9)):
            networks, order = scale.networks(32, 16, 32), scale.generator("order")
            for part in parts:
                train(networks, RULE, part, order, updates)
            scores = {"d'": measures.discrimination(networks, studied, lures)}
            yield Row("discrimination", schedule, updates, scores)
        for position, match in enumerate(measures.goodness_of_each(networks, studied).T, 1):
            yield Row("position", schedule, position, {"goodness": match})


def novelty(scale: Scale) -> Iterator[Row]:
    studied, lures = _items(scale)
    plain = replace(RULE, offset=0.1)  # so that every item can be mastered
    rules = {
        "plain": plain,
        "novelty, literal": Novelty(**vars(plain)),
        "novelty, centred": Novelty(**vars(plain), centred=True),
    }
    for name, rule in rules.items():
        networks, order = scale.networks(32, 16, 32), scale.generator("order")
        items = [studied[n : n + 1] for n in range(ITEMS)]
        runs = [train(networks, rule, i, order, 2000, mastery(i)) for i in items]
        epochs, mastered = (torch.stack(values).mean(0) for values in zip(*runs, strict=True))
        scores = {
            "old items": measures.goodness(networks, studied[:-1]),
            "lures": measures.goodness(networks, lures),
            "overlap": measures.overlap(networks, studied),
        }
        yield Row("", name, 0, {**scores, "epochs": epochs, "mastered": mastered})
