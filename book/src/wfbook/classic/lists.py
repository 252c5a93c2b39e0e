"""McCloskey and Cohen's (1989) A-B / A-C lists, and the changes that failed to save the first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.rules import Backprop, Frozen
from wfbook.classic.study import Row, Scale, softened
from wfbook.classic.training import mastery, train

PAIRS, LEVELS = 8, (25, 50, 75)


@dataclass(frozen=True)
class Variant:
    hidden: int = 50
    rate: float = 0.25
    overtraining: int = 0
    freezing: bool = False
    hard_targets: bool = False
    local_codes: bool = False


VARIANTS = {
    "baseline": Variant(),
    **{f"{hidden} hidden": Variant(hidden=hidden) for hidden in (10, 20, 70, 100)},
    **{f"rate {rate:g}": Variant(rate=rate) for rate in (1, 0.75, 0.5, 0.1, 0.05, 0.01, 0.001)},
    "overtraining": Variant(overtraining=1000),
    "freezing": Variant(hidden=100, freezing=True),
    "targets 0 and 1": Variant(hard_targets=True),
    "local codes": Variant(local_codes=True),
}


def two_lists(scale: Scale, variant: Variant) -> tuple[Patterns, Patterns]:
    """The same stimuli, each list with its own context and responses."""
    sizes = (PAIRS, 2, 2 * PAIRS)
    if variant.local_codes:
        stimuli, contexts, responses = (torch.eye(n).expand(scale.seeds, n, n) for n in sizes)
    else:
        stimuli, contexts, responses = scale.distinct_bits(sum(sizes), 10, "lists").split(sizes, 1)
    targets = responses if variant.hard_targets else softened(responses)
    first, second = (
        Patterns(torch.cat([stimuli, context.expand(-1, PAIRS, -1)], 2), answers)
        for context, answers in zip(contexts.split(1, 1), targets.split(PAIRS, 1), strict=True)
    )
    return first, second


def _scores(networks: Networks, tested: Patterns, both: Patterns) -> dict[str, Tensor]:
    return {
        "best match": measures.best_match(networks, tested, both.targets),
        "right side": measures.right_side(networks, tested),
        "within 0.1": measures.within(networks, tested),
    }


def lists(scale: Scale) -> Iterator[Row]:
    old, new = two_lists(scale, Variant())
    start, rows = scale.networks(20, 50, 10), []
    train(start, Backprop(), old, scale.generator("A-B"), 1000, mastery(old))

    def watch(group: str, networks: Networks, epoch: int) -> None:
        for name, tested in {"A-B": old, "A-C": new}.items():
            rows.append(Row(group, name, epoch, _scores(networks, tested, old + new)))

    for group, shown in {"sequential": new, "interleaved": old + new}.items():
        networks, order = start.copy(), scale.generator("A-C")
        train(networks, Backprop(), shown, order, 40, watch=partial(watch, group, networks))
    yield from rows


def _rule(variant: Variant, phase: int) -> Backprop:
    """With freezing, each list has half of the hidden units. Output biases go with the first."""
    if not variant.freezing:
        return Backprop(variant.rate)
    own = (torch.arange(variant.hidden) * 2 // variant.hidden == phase).float()
    return Frozen(variant.rate, free=(own, torch.cat([own, torch.tensor([1.0 - phase])])[:, None]))


def _manipulated(scale: Scale, name: str, variant: Variant) -> Iterator[Row]:
    old, new = two_lists(scale, variant)
    both, cap = old + new, max(scale.pick(1000, 300), round(30 / variant.rate))
    networks = scale.networks(old.inputs.shape[2], variant.hidden, old.targets.shape[2])
    order = scale.generator("A-B")
    learned = train(networks, _rule(variant, 0), old, order, cap, mastery(old))
    train(networks, _rule(variant, 0), old, order, variant.overtraining)
    levels = torch.tensor(LEVELS)[:, None]
    kept: dict[str, Tensor] = {}

    def watch(epoch: int) -> None:
        """Note the old list's score when the new one first reaches each level."""
        before, after = _scores(networks, old, both), _scores(networks, new, both)
        for criterion, score in before.items():
            now = torch.where(after[criterion] >= levels, score, torch.nan)
            noted = kept.get(criterion, now)
            kept[criterion] = torch.where(noted.isnan(), now, noted)

    def far_enough(networks: Networks) -> Tensor:
        return measures.within(networks, new) >= LEVELS[-1]

    train(networks, _rule(variant, 1), new, scale.generator("A-C"), cap, far_enough, watch=watch)
    yield Row("A-B", name, 0, learned._asdict())
    for place, level in enumerate(LEVELS):
        yield Row("A-B when A-C reaches", name, level, {k: v[place] for k, v in kept.items()})


def manipulations(scale: Scale) -> Iterator[Row]:
    for name, variant in VARIANTS.items():
        if variant.rate >= scale.pick(0, 0.05):
            yield from _manipulated(scale, name, variant)
