"""McCloskey and Cohen's (1989) addition facts: first the ones, then the twos."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.rules import Backprop
from wfbook.classic.study import Row, Scale, softened
from wfbook.classic.training import mastery, train

PLUS = (1.0, 0.0, 1.0, 0.0)
Facts = Sequence[tuple[int, int]]


def digit(value: int) -> list[float]:
    """Three neighbouring units of twelve, so that near digits have similar codes."""
    return [float(value <= unit <= value + 2) for unit in range(12)]


def answers(values: Sequence[int], seeds: int) -> Tensor:
    codes = [digit(value // 10) + digit(value % 10) for value in values]
    return softened(torch.tensor(codes)).expand(seeds, -1, -1)


def facts_with(number: int) -> Facts:
    return sorted({pair for other in range(1, 10) for pair in ((number, other), (other, number))})


def encoded(facts: Facts, seeds: int, off_by: int = 0) -> Patterns:
    inputs = torch.tensor([[*digit(a), *digit(b), *PLUS] for a, b in facts])
    sums = [a + b + off_by for a, b in facts]
    return Patterns(inputs.expand(seeds, -1, -1), answers(sums, seeds))


def addition(scale: Scale) -> Iterator[Row]:
    ones, twos = facts_with(1), facts_with(2)
    only_ones, shared = sorted({*ones} - {*twos}), sorted({*ones} & {*twos})
    patterns = partial(encoded, seeds=scale.seeds)
    scored = {"ones": patterns(only_ones), "twos": patterns(twos), "1+2 and 2+1": patterns(shared)}
    one_too_many, candidates = patterns(only_ones, off_by=1), answers(range(19), scale.seeds)
    start, first, rows = scale.networks(28, 50, 24), patterns(ones), []
    train(start, Backprop(), first, scale.generator("ones"), 1000, mastery(first))

    def watch(group: str, networks: Networks, epoch: int) -> None:
        for name, facts in scored.items():
            scores = {
                "error": measures.error(networks, facts),
                "right side": measures.right_side(networks, facts),
                "best match": measures.best_match(networks, facts, candidates),
            }
            if name == "ones":
                scores["one too many"] = measures.best_match(networks, one_too_many, candidates)
            rows.append(Row(group, name, epoch, scores))

    for group, facts in {"sequential": twos, "interleaved": [*only_ones, *twos]}.items():
        networks, order = start.copy(), scale.generator("twos")
        train(
            networks, Backprop(), patterns(facts), order, 25, watch=partial(watch, group, networks)
        )
    yield from rows
