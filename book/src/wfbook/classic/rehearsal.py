"""A base of items learned together, and then new ones: rehearsal, and the two dual networks."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.regimes import Lesson, PseudoRecurrent, Regime, Rehearsal, Reverberating, alone
from wfbook.classic.rules import Backprop
from wfbook.classic.study import Row, Scale
from wfbook.classic.training import mastery, train

# With targets of 0 and 1 and no offset, many seeds never master a new item.
RULE, BASE = Backprop(0.3, 0.5, offset=0.1), 20


class Course(NamedTuple):
    """`BASE` items, and then the others one at a time."""

    scale: Scale
    items: Patterns
    tolerance: float
    rule: Backprop = RULE

    def base(self, networks: Networks) -> Networks:
        base, cap = self.items[:BASE], self.scale.pick(3000, 500)
        order = self.scale.generator("base")
        train(networks, self.rule, base, order, cap, mastery(base, self.tolerance))
        return networks

    def follow(self, networks: Networks, regime: Regime) -> list[dict[str, Tensor]]:
        """Scores before any new item and after each. Those of new items are running means."""
        base, cap = self.items[:BASE], self.scale.pick(1000, 400)
        order, noise = self.scale.generator("order"), self.scale.generator("noise")
        scores, totals = [{"old items": measures.goodness(networks, base)}], torch.zeros(())
        for count, n in enumerate(range(BASE, len(self.items)), 1):
            item, known = self.items[n : n + 1], self.items[:n]
            lesson = Lesson(networks, self.rule, item, known, order, noise, cap, self.tolerance)
            totals = totals + torch.stack([*regime(lesson), measures.goodness(networks, item)])
            means = dict(zip(("epochs", "mastered", "new items"), totals / count, strict=True))
            scores.append({"old items": measures.goodness(networks, base), **means})
        scores[-1]["overlap"] = measures.overlap(networks, self.items)
        scores[-1]["recognised"] = measures.right_side(networks, base)
        return scores


def _pairs(scale: Scale, regimes: Mapping[str, Regime]) -> Iterator[Row]:
    count = BASE + scale.pick(10, 3)
    items = Patterns(scale.bits(count, 32, "inputs"), scale.bits(count, 32, "targets"))
    course = Course(scale, items, tolerance=0.06)
    start = course.base(scale.networks(32, 16, 32))
    for name, regime in regimes.items():
        for learned, scores in enumerate(course.follow(start.copy(), regime)):
            yield Row("", name, learned, scores)


def robins(scale: Scale) -> Iterator[Row]:
    regimes: dict[str, Regime] = {"plain": alone}
    regimes |= {choice: Rehearsal(choice=choice) for choice in ("recent", "random", "sweep")}
    for choice in ("random", "sweep"):
        regimes |= {f"{choice} pseudo, {n}": Rehearsal(3, choice, n) for n in (8, 32, 128)}
    return _pairs(scale, regimes)


def pseudo_recurrent(scale: Scale) -> Iterator[Row]:
    regimes: dict[str, Regime] = {"plain": alone}
    for way, transfer in {"copied": 0, "taught": scale.pick(10_000, 2000)}.items():
        sizes = scale.pick([2, 8, 32], [2, 8])
        regimes |= {f"{n} patterns, {way}": PseudoRecurrent(n, transfer) for n in sizes}
    return _pairs(scale, regimes)


def reverberating(scale: Scale) -> Iterator[Row]:
    inputs, targets = scale.bits(30, 32, "inputs"), scale.bits(30, 32, "targets")
    items = Patterns(inputs, torch.cat([targets, inputs], 2))  # it also reconstructs its input
    old, new, rule = items[:BASE], items[BASE:], Backprop(0.01, 0.5, cross_entropy=True)
    start = Course(scale, items, 0.1, rule).base(scale.networks(32, 50, 64, spread=0.5))

    def goodness(networks: Networks, rows: slice) -> Tensor:
        answering = Networks(networks.hidden, networks.output[..., :32])
        return measures.goodness(answering, Patterns(inputs, targets)[rows])

    for name, echoes in {"plain": None, "no reverberation": 0, "5 reverberations": 5}.items():
        networks, second = start.copy(), scale.networks(32, 50, 64, spread=0.5, purpose="second")
        streams = scale.generator("order"), scale.generator("noise")
        lesson = Lesson(networks, rule, new, old, *streams, scale.pick(3000, 300), 0.1)
        transfer = scale.pick(20_000, 5000)
        learned = (alone if echoes is None else Reverberating(second, echoes, transfer))(lesson)
        scores = {
            "old items": goodness(networks, slice(BASE)),
            "new items": goodness(networks, slice(BASE, None)),
            "overlap": measures.overlap(networks, items),
        }
        if echoes is not None:
            scores["old items in the second network"] = goodness(second, slice(BASE))
        yield Row("", name, 0, scores | learned._asdict())
