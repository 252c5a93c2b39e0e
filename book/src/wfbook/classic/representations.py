"""Remedies that make hidden codes overlap less: input coding, sharpening and pre-training."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from wfbook.classic import measures
from wfbook.classic.network import Patterns
from wfbook.classic.rules import Backprop, Sharpening
from wfbook.classic.study import Row, Scale, softened
from wfbook.classic.training import mastery, train

CODES = ("binary", "bipolar", "one-hot", "Hadamard")
SLOTS = (20, 5, 20)  # consonant, vowel, consonant


def recoded(bits: Tensor, code: str) -> Tensor:
    """Up to 32 patterns of 32 bits. The two orthogonal codes keep only each pattern's identity."""
    if code in ("binary", "bipolar"):
        return bits if code == "binary" else 2 * bits - 1
    hadamard = reduce(torch.kron, [torch.tensor([[1.0, 1], [1, -1]])] * 5)
    return (hadamard if code == "Hadamard" else torch.eye(32))[: bits.shape[1]].expand_as(bits)


def coding(scale: Scale) -> Iterator[Row]:
    bits, targets = scale.bits(16, 32, "inputs"), scale.bits(16, 32, "targets")
    rule, cap = Backprop(0.1, 0.5), 2000
    for tanh in (False, True):
        for code in CODES:
            pairs = Patterns(recoded(bits, code), softened(targets))
            networks, order = (
                replace(scale.networks(32, 16, 32), tanh=tanh),
                scale.generator("order"),
            )
            for part in (pairs[:8], pairs[8:]):
                learned = train(networks, rule, part, order, cap, mastery(part))
            scores = {
                "old items": measures.goodness(networks, Patterns(pairs.inputs, targets)[:8]),
                "input cosine": measures.cosine(pairs.inputs),
                "overlap": measures.overlap(networks, pairs),
            }
            yield Row(
                "", f"{code}, {'tanh' if tanh else 'logistic'}", 0, scores | learned._asdict()
            )


def sharpening(scale: Scale) -> Iterator[Row]:
    bits, cap = scale.bits(12, 8, "targets"), 2000
    pairs = Patterns(scale.distinct_bits(12, 8, "inputs"), softened(bits))
    old, new, probe = pairs[:11], pairs[11:], pairs[:1]
    sharpened = {k: Sharpening(0.2, units=k) for k in scale.pick([*range(1, 9)], [1, 2, 4])}
    for units, rule in {0: Backprop(0.2), **sharpened}.items():
        networks, order = scale.networks(8, 8, 8), scale.generator("order")
        base = train(networks, rule, old, order, cap, mastery(old))
        scores = {
            "overlap": measures.overlap(networks, old),
            "shared activity": measures.shared_activity(networks.codes(old.inputs)),
            "old set mastered": base.mastered,
            "mastered": train(networks, rule, new, order, cap, mastery(new)).mastered,
            "old items": measures.goodness(networks, Patterns(old.inputs, bits[:, :11])),
            "to relearn": train(networks, rule, probe, order, cap, mastery(probe)).epochs,
        }
        yield Row("", f"sharpening {units}" if units else "plain", 0, scores)


def syllables(scale: Scale) -> Tensor:
    """All 2,000 syllables, in each seed's own order."""
    letters = torch.cartesian_prod(*map(torch.arange, SLOTS))
    codes = torch.cat([one_hot(column) for column in letters.T], 1).float()
    return codes[torch.rand(scale.seeds, len(codes), generator=scale.generator("words")).argsort(1)]


def pretraining(scale: Scale) -> Iterator[Row]:
    words = syllables(scale)
    known, lists, partners = words[:, :1000], words[:, 1000:1016], words[:, 1016:1032]
    for name, epochs in {"plain": 0, "pre-trained": scale.pick(20, 5)}.items():
        start, order = scale.networks(45, 50, 45), scale.generator("order")
        train(start, Backprop(), Patterns(known, softened(known)), scale.generator("prior"), epochs)
        for task, targets in {"copying": lists, "pairs": partners}.items():
            pairs, networks = Patterns(lists, softened(targets)), start.copy()
            for part in (pairs[:8], pairs[8:]):
                learned = train(networks, Backprop(), part, order, 1000, mastery(part))
            scores = {
                "before study": measures.right_side(start, pairs[:8]),
                "after the second list": measures.right_side(networks, pairs[:8]),
                "overlap": measures.overlap(networks, pairs),
            }
            yield Row("", f"{task}, {name}", 0, scores | learned._asdict())
