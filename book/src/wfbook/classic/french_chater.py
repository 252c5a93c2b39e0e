"""Hessian pseudopatterns on small pattern sets and on the voting records."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.regimes import HessianPseudopatterns, Lesson, Regime, Rehearsal, alone
from wfbook.classic.rules import Backprop
from wfbook.classic.study import Row, Scale, softened
from wfbook.classic.training import Trained, mastery, train
from wfcore.datasets import SAMPLE

RULE, PSEUDOPATTERNS = Backprop(0.1, 0.9), 100


class Problem(NamedTuple):
    old: Patterns
    new: Patterns
    hidden: int = 32
    held_out: Patterns | None = None

    def learned(self, scale: Scale) -> Networks:
        networks = scale.networks(self.old.inputs.shape[2], self.hidden, 1)
        learn_old(scale, networks, self.old)
        return networks


def learn_old(scale: Scale, networks: Networks, old: Patterns) -> Trained:
    return train(networks, RULE, old, scale.generator("old"), scale.pick(1000, 150), mastery(old))


def random_sets(scale: Scale) -> Problem:
    patterns = Patterns(scale.distinct_bits(8, 8, "inputs"), softened(scale.bits(8, 1, "labels")))
    return Problem(patterns[:4], patterns[4:])


def conflicting_sets(scale: Scale) -> Problem:
    """Each new input is an old one with two bits flipped, and has the opposite label."""
    old = random_sets(scale).old
    flips = torch.rand(old.inputs.shape, generator=scale.generator("flips")).argsort(2) < 2
    return Problem(old, Patterns((old.inputs - flips.float()).abs(), 1 - old.targets))


def smooth_sets(scale: Scale) -> Problem:
    """24 old patterns from one logistic function of the inputs, and 4 new ones from another."""
    inputs = scale.distinct_bits(128, 8, "inputs")
    slopes = 1.5 * torch.randn(2, scale.seeds, 8, 1, generator=scale.generator("functions"))
    first, second = (Patterns(inputs, softened(((inputs - 0.5) @ s).sigmoid())) for s in slopes)
    return Problem(first[:24], second[24:28], held_out=first[28:])


def voting_records() -> tuple[Tensor, Tensor]:
    """Each member's votes (yes 1, no 0, neither 0.5), and 1 for a Republican."""
    rows = list(csv.DictReader((SAMPLE / "votes.csv").read_text("utf-8").splitlines()))
    votes = torch.tensor([["n?y".index(vote) / 2 for vote in row["votes"]] for row in rows])
    return votes, torch.tensor([[float(row["party"] == "republican")] for row in rows])


def votes(scale: Scale) -> Problem:
    """25 members of each party; then five others, each labelled with the wrong party."""
    inputs, party = voting_records()
    everyone = Patterns(*(t.expand(scale.seeds, -1, -1) for t in (inputs, softened(party))))
    generator = scale.generator("members")
    parties = [
        everyone[(party[:, 0] == side).nonzero().T.expand(scale.seeds, -1)].some(
            len(party), generator
        )
        for side in (0, 1)
    ]
    others = (parties[0][25:] + parties[1][25:]).some(len(party), generator)
    renegades = Patterns(others.inputs[:, :5], 1 - others.targets[:, :5])
    return Problem(parties[0][:25] + parties[1][:25], renegades, 10, others[5:])


PROBLEMS = {
    "random": random_sets,
    "conflicting": conflicting_sets,
    "smooth": smooth_sets,
    "votes": votes,
}


def _regimes(scale: Scale) -> Iterator[tuple[str, float, Regime]]:
    yield "plain", 0, alone
    for strength in scale.pick([1, 3, 8, 30, 100], [3, 30]):
        yield (
            "Hessian pseudopatterns",
            strength,
            HessianPseudopatterns(strength, patterns=PSEUDOPATTERNS),
        )
    for others in scale.pick([1, 3, 8, 30, 100], [3, 30]):
        yield "pseudorehearsal", others, Rehearsal(others, pool=PSEUDOPATTERNS)
    yield "interleaved", 0, lambda lesson: lesson.learn(lesson.known + lesson.item)


def french_chater(scale: Scale) -> Iterator[Row]:
    for group, build in PROBLEMS.items():
        problem = build(scale)
        start, plain = problem.learned(scale), None
        for name, value, regime in _regimes(scale):
            networks, streams = start.copy(), (scale.generator("new"), scale.generator("noise"))
            cap = scale.pick(1000, 150)
            learned = regime(Lesson(networks, RULE, problem.new, problem.old, *streams, cap, 0.1))
            error = measures.error(networks, problem.old)
            plain = error if plain is None else plain
            scores = {
                "old error": error,
                "minus plain": error - plain,
                "new error": measures.error(networks, problem.new),
                "mastered": learned.mastered,
                "old right": measures.right_side(networks, problem.old),
            }
            if problem.held_out:
                scores["held-out right"] = measures.right_side(networks, problem.held_out)
            scores["to relearn"] = learn_old(scale, networks, problem.old).epochs
            yield Row(group, name, value, scores)
