"""The classic tasks and measures, against cases worked by hand and the sources' own counts."""

import pytest
import torch

from wfbook.classic import addition, french_chater, lists, measures, representations
from wfbook.classic.network import Patterns
from wfbook.classic.study import Scale, pseudo_items
from wfbook.classic.training import train

SCALE = Scale(seeds=3)


def test_the_addition_codes_are_those_of_the_chapter():
    assert len(addition.facts_with(1)) == len(addition.facts_with(2)) == 17
    fact = addition.encoded([(3, 4)], seeds=1)
    assert fact.inputs.flatten().nonzero().flatten().tolist() == [3, 4, 5, 16, 17, 18, 24, 26]
    assert (1 + (fact.targets.flatten() > 0.5).nonzero()).flatten().tolist() == [
        1,
        2,
        3,
        20,
        21,
        22,
    ]


def test_measures_of_two_patterns():
    outputs = torch.tensor([[[0.85, 0.15], [0.45, 0.3]]])
    patterns, networks = Patterns(outputs, torch.tensor([[[0.9, 0.1]] * 2])), lambda x: x
    assert measures.within(networks, patterns) == measures.right_side(networks, patterns) == 50
    assert measures.error(networks, patterns) == pytest.approx((2 * 0.05**2 + 0.45**2 + 0.2**2) / 4)
    rivals = torch.tensor([[[0.1, 0.9], [0.9, 0.1], [0.1, 0.1]]])
    assert measures.best_match(networks, patterns, rivals[:, :2]) == 100
    assert measures.best_match(networks, patterns, rivals) == 50
    assert measures.goodness(networks, patterns) == pytest.approx(0.8 * (0.7 + 0.7 - 0.1 + 0.4) / 4)
    codes = torch.tensor([[[0.2, 0.1, 0.9, 0.1], [0.2, 0, 1, 0.2]]])
    assert measures.shared_activity(codes) == pytest.approx(0.3)
    assert measures.cosine(torch.tensor([[[1.0, 0], [1, 1]]])) == pytest.approx(0.5**0.5)


def test_the_two_lists_share_stimuli_and_nothing_else():
    old, new = lists.two_lists(SCALE, lists.Variant())
    assert torch.equal(old.inputs[..., :10], new.inputs[..., :10])
    for seed in range(3):
        assert len((old + new).inputs[seed, :, 10:].unique(dim=0)) == 2
        assert len((old + new).targets[seed].unique(dim=0)) == 16


def test_freezing_gives_each_list_its_own_half():
    variant = lists.VARIANTS["freezing"]
    networks, order = SCALE.networks(20, 100, 10), SCALE.generator("order")
    start = networks.copy()
    train(networks, lists._rule(variant, 1), lists.two_lists(SCALE, variant)[1], order, 1)
    assert (networks.hidden != start.hidden)[0].any(0).tolist() == [False] * 50 + [True] * 50
    assert (networks.output != start.output)[0].any(1).tolist() == [False] * 50 + [True] * 50 + [
        False
    ]


@pytest.mark.parametrize("code", ["one-hot", "Hadamard"])
def test_orthogonal_codes_are_orthogonal(code):
    (inputs,) = representations.recoded(torch.zeros(1, 30, 32), code)
    assert torch.equal(inputs @ inputs.T != 0, torch.eye(30, dtype=torch.bool))


def test_the_voting_records_are_whole():
    votes, party = french_chater.voting_records()
    assert (votes.shape, party.sum(), (votes == 0.5).sum()) == ((435, 16), 168, 392)
    assert len(votes.unique(dim=0)) == 342
    problem = french_chater.votes(SCALE)
    assert (problem.old.targets > 0.5).sum((1, 2)).tolist() == [25] * 3
    everyone = (
        problem.old + Patterns(problem.new.inputs, 1 - problem.new.targets) + problem.held_out
    )
    assert (everyone.targets > 0.5).sum((1, 2)).tolist() == [168] * 3
    assert torch.equal(everyone.inputs.sum(1), votes.sum(0).expand(3, -1))


def test_a_conflicting_pattern_is_two_bits_from_an_old_one():
    old, new, *_ = french_chater.conflicting_sets(SCALE)
    assert ((old.inputs != new.inputs).sum(2) == 2).all()
    assert ((old.targets > 0.5) != (new.targets > 0.5)).all()


def test_reverberation_feeds_the_reconstruction_back():
    networks = SCALE.networks(4, 3, 6)
    plain, echoed = (pseudo_items(networks, 5, SCALE.generator("noise"), n) for n in (0, 1))
    assert set(plain.inputs.unique().tolist()) == {0, 1}
    assert torch.equal(echoed.inputs, plain.targets[..., 2:])
    assert measures.error(networks, echoed).max() == 0
