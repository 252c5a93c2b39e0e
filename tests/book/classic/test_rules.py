"""The hand-written rules, against autograd, worked examples, and plain backpropagation."""

from dataclasses import replace

import pytest
import torch

from wfbook.classic import common, measures, regimes, rules
from wfbook.classic.network import Networks, Patterns, Single, with_bias
from wfbook.classic.study import Scale, softened
from wfbook.classic.training import mastery, train

SCALE, PLAIN = Scale(seeds=3), rules.Backprop(0.3, 0.5)
BITS = SCALE.bits(5, 4, "items")
ITEMS = Patterns(BITS, softened(BITS))


def trained(rule, epochs=4):
    networks = SCALE.networks(4, 3, 4)
    train(networks, rule, ITEMS, SCALE.generator("order"), epochs)
    return networks.layers


def test_mccloskey_and_cohens_worked_example():
    """Their 2-1-2 network. They give the outputs, so the output biases are set to produce them."""
    hidden, weights = torch.tensor([[[1.93], [0.0], [-0.11]]]), torch.tensor([2.07, -1.0])
    activity = Networks(hidden, None).codes(torch.tensor([[[1.0, 0]]])).item()
    assert activity == pytest.approx(0.86, abs=0.005)  # the logistic rises with its net input
    biases = torch.tensor([0.71, 0.29]).logit() - activity * weights
    networks = Networks(hidden, torch.stack([weights, biases])[None])
    rule, pattern = (
        rules.Backprop(0.5, 0.9),
        (torch.tensor([[[1.0, 0, 1]]]), torch.tensor([[[0.9, 0.1]]])),
    )
    errors = rule.terms(networks, *pattern)[1].error.flatten().tolist()
    assert errors == pytest.approx([0.039, -0.039], abs=5e-4)
    changes = [torch.full_like(w, 0.071) for w in networks.layers]
    rule.accelerate(networks, *pattern, changes)
    assert changes[1][0, 0, 0].item() == pytest.approx(0.081, abs=5e-4)


@pytest.mark.parametrize("tanh", [False, True])
@pytest.mark.parametrize("kind", ["squared", "cross-entropy", "penalised"])
def test_each_seed_trains_as_torchs_own_optimizer_would(kind, tanh):
    networks = replace(SCALE.networks(4, 3, 4, spread=1), tanh=tanh)
    start, noise, item = networks.copy(), SCALE.bits(6, 4, "noise"), ITEMS[:1]
    rule = replace(PLAIN, cross_entropy=kind == "cross-entropy")
    if kind == "penalised":
        rule = rules.Penalised(0.3, 0.5, slope=rules.penalty_slope(start, noise), strength=2)
    train(networks, rule, item, SCALE.generator("order"), 6)
    for seed in range(3):
        model, (x, t) = Single(start, seed), (item.inputs[seed], item.targets[seed])
        centre = tuple(w[seed] for w in start.layers)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.3, momentum=0.5)
        for _ in range(6):
            optimizer.zero_grad()
            loss = (model(x) - t).square().sum() / 2
            if kind == "cross-entropy":
                loss = torch.nn.functional.binary_cross_entropy(model(x), t, reduction="sum")
            if kind == "penalised":
                away = tuple(w - w0 for w, w0 in zip(model.parameters(), centre, strict=True))
                linear = torch.autograd.functional.jvp(
                    lambda *w, z=noise[seed]: Networks(*w, tanh)(z), centre, away, create_graph=True
                )[1]
                loss = loss + 2 * linear.square().sum() / (2 * 6)
            loss.backward()
            optimizer.step()
        torch.testing.assert_close([w[seed] for w in networks.layers], [*model.parameters()])


def test_a_seed_stops_at_its_own_criterion():
    networks, history = SCALE.networks(4, 6, 4), []
    order = SCALE.generator("order")
    done = train(
        networks,
        rules.Backprop(),
        ITEMS,
        order,
        500,
        mastery(ITEMS),
        watch=lambda _: history.append(networks.copy()),
    )
    assert done.mastered.tolist() == [100] * 3
    assert len(done.epochs.unique()) > 1
    for seed, epoch in enumerate(done.epochs.long()):
        assert measures.within(history[epoch - 1], ITEMS)[seed] < 100
        assert torch.equal(history[epoch].hidden[seed], networks.hidden[seed])


def slope(form):
    return rules.penalty_slope(SCALE.networks(4, 3, 4), SCALE.bits(6, 4, "noise"), form)


@pytest.mark.parametrize(
    ("kind", "fixed", "field"),
    [
        (rules.Sharpening, {"units": 1}, "alpha"),
        (rules.Novelty, {}, "share"),
        (rules.Novelty, {"centred": True}, "share"),
        (rules.Friction, {}, "mu"),
        (rules.Penalised, {"slope": slope("full")}, "strength"),
    ],
)
def test_a_rule_that_is_switched_off_is_plain_backpropagation(kind, fixed, field):
    off, on = (trained(kind(**vars(PLAIN), **fixed, **{field: value})) for value in (0, 1))
    torch.testing.assert_close(off, trained(PLAIN))
    assert (on[0] - off[0]).abs().max() > 1e-4


def test_products_give_the_same_run_as_the_full_matrix():
    forms = ("full", "products")
    runs = (trained(rules.Penalised(**vars(PLAIN), slope=slope(f), strength=3)) for f in forms)
    torch.testing.assert_close(*runs)


@pytest.mark.parametrize(
    "regime",
    [
        lambda n: regimes.Rehearsal(n, "recent"),
        lambda n: regimes.Rehearsal(n, "random"),
        lambda n: regimes.Rehearsal(n, "sweep"),
        lambda n: regimes.Rehearsal(n, "random", pool=8),
        lambda n: regimes.Rehearsal(n, "sweep", pool=8),
        regimes.PseudoRecurrent,
        lambda n: regimes.Reverberating(SCALE.networks(4, 3, 4), 5, 20, others=n),
        regimes.HessianPseudopatterns,
    ],
)
def test_a_regime_that_is_switched_off_is_plain_backpropagation(regime):
    def after(regime):
        networks, streams = (
            SCALE.networks(4, 3, 4),
            (SCALE.generator("order"), SCALE.generator("noise")),
        )
        for n in (3, 4):
            regime(regimes.Lesson(networks, PLAIN, ITEMS[n : n + 1], ITEMS[:n], *streams, 10, 0.1))
        return networks.layers

    torch.testing.assert_close(after(regime(0)), after(regimes.alone))
    assert (after(regime(2))[1] - after(regimes.alone)[1]).abs().max() > 1e-3


def test_binary_coding_and_no_pretraining_are_plain_backpropagation():
    scale = Scale(seeds=2, quick=True)
    bits, networks = scale.bits(22, 32, "items"), scale.networks(32, 16, 32)
    items, order = Patterns(bits, bits), scale.generator("order")
    train(networks, common.RULE, items[:20], scale.generator("base"), 500, mastery(items[:20]))
    for item in (items[20:21], items[21:]):
        train(networks, common.RULE, item, order, 400, mastery(item))
    plain = measures.goodness(networks, items[:20])
    for name, off, on in (("input coding", "binary", "bipolar"), ("pre-training", 0, 100)):
        setups = (common.REMEDIES[name].setup(scale, value) for value in (off, on))
        without, with_it = (common.outcome(scale, setup)["old items"] for setup in setups)
        assert torch.equal(without, plain)
        assert not torch.equal(with_it, plain)


def test_sharpening_worked_on_paper():
    activity = torch.tensor([0.2, 0.6])
    networks = Networks(torch.stack([torch.zeros(2), activity.logit()])[None], None)
    rule = rules.Sharpening(rate=1, units=1, alpha=0.5)
    rule.prepare(networks, torch.tensor([[[1.0, 1]]]), torch.ones(1, 1, 1))
    # The sharpened code is (0.1, 0.8).
    assert networks.hidden[0, 0].tolist() == pytest.approx([-0.1 * 0.16, 0.2 * 0.24])


def test_novelty_belongs_to_the_sending_unit():
    networks, x = SCALE.networks(4, 3, 4, spread=2), BITS[:, :1]
    first, second = rules.Novelty(centred=True).terms(networks, with_bias(x), x)
    novel = x - networks(x)
    torch.testing.assert_close(first.sent, with_bias(novel))
    torch.testing.assert_close(
        second.sent, with_bias(networks.codes(novel) - networks.codes(0 * x))
    )
    torch.testing.assert_close(first.error, PLAIN.terms(networks, with_bias(x), x)[0].error)
