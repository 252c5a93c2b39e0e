"""Ways to add one new item to networks that already know others.

A regime is called with a `Lesson`, and changes its networks in place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from wfbook.classic.network import Networks, Patterns
from wfbook.classic.rules import Backprop, Penalised, penalty_slope
from wfbook.classic.study import pseudo_items
from wfbook.classic.training import Trained, mastery, train


class Lesson(NamedTuple):
    networks: Networks
    rule: Backprop
    item: Patterns
    known: Patterns
    """The earlier items, oldest first. Only true rehearsal looks at them."""
    order: torch.Generator
    noise: torch.Generator
    cap: int
    tolerance: float

    def learn(self, patterns: Patterns, **keywords: Any) -> Trained:
        """Until all of `patterns` are mastered."""
        until = mastery(patterns, self.tolerance)
        return train(self.networks, self.rule, patterns, self.order, self.cap, until, **keywords)


Regime = Callable[[Lesson], Trained]


def alone(lesson: Lesson) -> Trained:
    return lesson.learn(lesson.item)


@dataclass(frozen=True)
class Rehearsal:
    """Robins (1995): the item shares a buffer with `others` old items or pseudo-items."""

    others: int = 3
    choice: str = "sweep"
    """The most "recent", a fixed "random" few, or a "sweep" that draws them anew at each epoch."""
    pool: int | None = None
    """So many pseudo-items, made before the item is seen, stand in for the old items."""

    def __call__(self, lesson: Lesson) -> Trained:
        pool = lesson.known
        if self.pool is not None:
            pool = pseudo_items(lesson.networks, self.pool, lesson.noise)
        if self.choice == "sweep":
            return lesson.learn(lesson.item, extra=lambda: pool.some(self.others, lesson.noise))
        if self.choice == "recent":
            return lesson.learn(lesson.item + pool[len(pool) - self.others :])
        return lesson.learn(lesson.item + pool.some(self.others, lesson.noise))


def teach(pupil: Networks, teacher: Networks, lesson: Lesson, items: int, echoes: int = 0) -> None:
    """Pass knowledge from one network to another through `items` pseudo-items, each seen once."""
    for start in range(0, items, 1000):
        batch = pseudo_items(teacher, min(1000, items - start), lesson.noise, echoes)
        train(pupil, lesson.rule, batch, lesson.noise, 1)


@dataclass
class PseudoRecurrent:
    """French (1997). The lesson's networks are the final store; an early network learns first.

    It learns the item among `patterns` pseudo-items from the store. The store then copies its
    weights, or, if `transfer` is not 0, learns from that many of its pseudo-items.
    """

    patterns: int
    transfer: int = 0
    early: Networks | None = None

    def __call__(self, lesson: Lesson) -> Trained:
        store = lesson.networks
        self.early = self.early or store.copy()
        recalled = pseudo_items(store, self.patterns, lesson.noise)
        learned = lesson._replace(networks=self.early).learn(lesson.item, extra=lambda: recalled)
        if self.transfer:
            teach(store, self.early, lesson, self.transfer)
        else:
            for stored, early in zip(store.layers, self.early.layers, strict=True):
                stored.copy_(early)
        return learned


@dataclass(frozen=True)
class Reverberating:
    """Ans and Rousset (1997). A `second` network learns from the first's reverberated noise, and
    then gives back `others` fresh pseudo-items for each new item at each epoch."""

    second: Networks
    echoes: int
    transfer: int
    others: int = 4

    def __call__(self, lesson: Lesson) -> Trained:
        teach(self.second, lesson.networks, lesson, self.transfer, self.echoes)
        count = self.others * len(lesson.item)
        return lesson.learn(
            lesson.item, extra=lambda: pseudo_items(self.second, count, lesson.noise, self.echoes)
        )


@dataclass(frozen=True)
class HessianPseudopatterns:
    """French and Chater (2002). `strength` is that of a whole epoch, shared among its patterns."""

    strength: float
    form: str = "full"
    patterns: int = 100

    def __call__(self, lesson: Lesson) -> Trained:
        inputs = pseudo_items(lesson.networks, self.patterns, lesson.noise).inputs
        rule = Penalised(
            **vars(lesson.rule),
            slope=penalty_slope(lesson.networks, inputs, self.form),
            strength=self.strength / len(lesson.item),
        )
        return alone(lesson._replace(rule=rule))


@dataclass(frozen=True)
class WithRule:
    """The item alone, under another learning rule."""

    rule: Backprop

    def __call__(self, lesson: Lesson) -> Trained:
        return alone(lesson._replace(rule=self.rule))
