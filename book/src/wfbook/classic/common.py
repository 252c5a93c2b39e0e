"""Every remedy on one task: an autoencoder learns twenty items, and then ten more one at a time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor

from wfbook.classic import measures, regimes, rules
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.regimes import Regime, WithRule
from wfbook.classic.rehearsal import BASE, RULE, Course
from wfbook.classic.representations import CODES, recoded
from wfbook.classic.study import Row, Scale
from wfbook.classic.training import train

TUNING_SEEDS, ENOUGH_MASTERED = 10, 90


class Setup(NamedTuple):
    regime: Regime = regimes.alone
    rule: rules.Backprop = RULE
    """For the base as well as for the new items."""
    code: str = "binary"
    prior_items: int = 0


class Remedy(NamedTuple):
    parameter: str
    values: Sequence[Any]
    setup: Callable[[Scale, Any], Setup]


def _reverberating(scale: Scale, others: int) -> Setup:
    second = scale.networks(32, 16, 32, purpose="second")
    return Setup(regimes.Reverberating(second, 5, scale.pick(3000, 1000), others))


FEW, PLAIN = (1, 2, 4, 8, 16, 32), (RULE.rate, RULE.momentum, RULE.offset)
REMEDIES = {
    "plain": Remedy("rate", (RULE.rate,), lambda _, rate: Setup()),
    "a tuned rate": Remedy(
        "rate",
        (0.003, 0.01, 0.03, 0.1, 0.5, 1),
        lambda _, rate: Setup(WithRule(replace(RULE, rate=rate))),
    ),
    "input coding": Remedy("code", CODES[1:], lambda _, code: Setup(code=code)),
    "sharpening": Remedy(
        "units", (1, 2, 4, 6, 8, 12), lambda _, k: Setup(rule=rules.Sharpening(*PLAIN, units=k))
    ),
    "novelty rule": Remedy(
        "share",
        (0.2, 0.4, 0.6, 0.8, 0.9, 1),
        lambda _, share: Setup(WithRule(rules.Novelty(*PLAIN, share=share, centred=True))),
    ),
    "pre-training": Remedy(
        "items", (100, 300, 1000, 3000, 10_000, 30_000), lambda _, n: Setup(prior_items=n)
    ),
    "sweep rehearsal": Remedy(
        "others", (1, 2, 4, 8, 12, 20), lambda _, n: Setup(regimes.Rehearsal(n))
    ),
    "sweep pseudorehearsal": Remedy(
        "others", FEW, lambda _, n: Setup(regimes.Rehearsal(n, pool=100))
    ),
    "pseudo-recurrent": Remedy("patterns", FEW, lambda _, n: Setup(regimes.PseudoRecurrent(n))),
    "reverberating": Remedy("others", FEW, _reverberating),
    "weight friction": Remedy(
        "mu", (0.5, 1, 2, 5, 10, 20), lambda _, mu: Setup(WithRule(rules.Friction(*PLAIN, mu=mu)))
    ),
    "Hessian pseudopatterns": Remedy(
        "strength",
        (0.1, 0.3, 1, 3, 6, 10),
        lambda _, strength: Setup(regimes.HessianPseudopatterns(strength, "products")),
    ),
}


@functools.lru_cache(maxsize=32)
def _started(scale: Scale, rule: rules.Backprop, code: str, prior: int) -> tuple[Course, Networks]:
    bits = scale.bits(BASE + scale.pick(10, 2), 32, "items")
    course = Course(scale, Patterns(recoded(bits, code), bits), 0.1, rule)
    networks, others = scale.networks(32, 16, 32), scale.bits(prior, 32, "prior")
    train(networks, rule, Patterns(others, others), scale.generator("prior order"), int(prior > 0))
    return course, course.base(networks)


def outcome(scale: Scale, setup: Setup) -> dict[str, Tensor]:
    course, start = _started(scale, setup.rule, setup.code, setup.prior_items)
    networks, lures = start.copy(), scale.bits(100, 32, "lures")
    scores = course.follow(networks, setup.regime)[-1]
    if setup.code in ("binary", "bipolar"):  # the orthogonal codes have no room for lures
        scores["lures"] = measures.goodness(networks, Patterns(recoded(lures, setup.code), lures))
    return scores


def tuned(scale: Scale, remedy: Remedy) -> Any:
    """The value that keeps most, of those that master enough new items, on the tuning seeds."""
    tuning = Scale(TUNING_SEEDS, tuning=True)

    def merit(value: Any) -> tuple[float, float]:
        scores = outcome(tuning, remedy.setup(tuning, value))
        mastered = min(ENOUGH_MASTERED, float(scores["mastered"].mean()))
        return mastered, float(scores["old items"].nan_to_num(-1).mean())

    if scale.quick or len(remedy.values) == 1:
        return remedy.values[(len(remedy.values) - 1) // 2]
    return max(remedy.values, key=merit)


def common(scale: Scale) -> Iterator[Row]:
    plain = outcome(scale, Setup())["old items"]
    for name, remedy in REMEDIES.items():
        value = tuned(scale, remedy)
        scores = outcome(scale, remedy.setup(scale, value))
        gain = {"gain over plain": scores["old items"] - plain}
        numbers = len(remedy.values) > 1 and not isinstance(value, str)
        edge = " (at the grid's edge)" * (
            numbers and value in (remedy.values[0], remedy.values[-1])
        )
        yield Row(f"{remedy.parameter} {value}{edge}", name, 0, scores | gain)
