"""What every built-in method must do, whatever it is."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from runs import PATHS, make, outcomes
from toys import toy_tasks
from wfcore import InputError, methods
from wfcore.methods import (
    AGEM,
    EWC,
    HPBP,
    PNN,
    SI,
    CurvatureFriction,
    DERPlusPlus,
    EWCPlusPlus,
    Friction,
    Joint,
    LwF,
    Plain,
    Pseudorehearsal,
    Replay,
)
from wfcore.sweeps.arms import BUILT_IN
from wfcore.training.fingerprint import fingerprint

# Each method, with the field that switches it off if it has one.
CASES = [
    (Friction(mu=10), "mu"),
    (Joint(), None),
    (EWC(strength=30), "strength"),
    (EWCPlusPlus(strength=2), "strength"),
    (AGEM(per_class=5, reference=8), None),
    (Replay(per_class=8), None),
    (SI(strength=1), "strength"),
    (LwF(strength=3), "strength"),
    (DERPlusPlus(per_class=8), None),
    (PNN(), None),
    (HPBP(patterns=200, strength=1), "strength"),
    (Pseudorehearsal("moment-matched", patterns=60), "strength"),
    (CurvatureFriction(patterns=200, mu=10), "mu"),
]
every_method = pytest.mark.parametrize(
    "method", [m for m, _ in CASES], ids=lambda m: type(m).__name__
)


def three_tasks(method, path="eager", **keywords):
    return make(method, path, epochs=(4, 4, 4), **keywords)


def test_the_contract_covers_every_method_and_each_has_an_arm():
    exported = {getattr(methods, name) for name in methods.__all__}
    kinds = {k for k in exported if isinstance(k, type) and issubclass(k, methods.Method)}
    covered = {type(method) for method, _ in CASES} | {Plain}
    assert covered == kinds - {methods.Method} == {arm.kind for arm in BUILT_IN.values()}


@every_method
@pytest.mark.parametrize("path", PATHS[1:])
def test_the_fast_paths_give_the_eager_weights(method, path):
    seeds = (0, 1)
    fast = outcomes(*(three_tasks(method, path, seed=seed) for seed in seeds))
    for seed, outcome in zip(seeds, fast, strict=True):
        (eager,) = outcomes(three_tasks(method, seed=seed))
        assert outcome.paths == [path] * 3
        torch.testing.assert_close(outcome.weights, eager.weights, atol=2e-5, rtol=0)


@every_method
def test_it_forgets_less_than_plain_training_in_as_many_steps(method):
    def forgetting(outcome):
        ends = {(r["after_task"], r["task"]): r["test"] for r in outcome.accuracy}
        return sum(ends[task, task] - ends[3, task] for task in (1, 2))

    plain, ours = outcomes(*(make(m, epochs=(12, 12, 12)) for m in (Plain(), method)))
    assert forgetting(ours) < forgetting(plain) - 10
    assert ours.steps == plain.steps


@pytest.mark.parametrize(
    ("method", "field"),
    [pytest.param(m, field, id=type(m).__name__) for m, field in CASES if field],
)
def test_at_strength_zero_it_is_plain_training_and_otherwise_not(method, field):
    plain, off, on = outcomes(*map(three_tasks, (Plain(), replace(method, **{field: 0}), method)))
    torch.testing.assert_close(off.weights, plain.weights, atol=1e-6, rtol=0)
    assert (on.weights["0.weight"] - plain.weights["0.weight"]).abs().max() > 0.01
    with pytest.raises(InputError, match=field):
        replace(method, **{field: -1})


@every_method
def test_the_seed_alone_fixes_the_run(method):
    digests = []
    for outside, seed in ((1, 0), (2, 0), (1, 1)):
        torch.manual_seed(outside)
        digests.append(fingerprint(outcomes(three_tasks(method, seed=seed))[0].weights))
    assert digests[0] == digests[1] != digests[2]
    assert fingerprint(method) != fingerprint(Plain())  # and so it can be cached


class Awkward(nn.Module):
    """Batch norm, a frozen weight, and a weight that gets no gradient."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3))
        self.layers[0].bias.requires_grad_(False)
        self.unused = nn.Parameter(torch.ones(2))

    def forward(self, inputs):
        return self.layers(inputs)


@every_method
def test_it_trains_an_awkward_model_or_refuses_it_beforehand(method):
    try:
        method.check_model(Awkward(), 3)
    except InputError:
        assert isinstance(method, PNN)
        return
    run = three_tasks(method, model=Awkward)
    (outcome,) = outcomes(run)
    torch.manual_seed(run.seed_for("weights"))
    start = Awkward().state_dict()
    assert not outcome.diverged
    assert all(torch.equal(outcome.weights[k], start[k]) for k in ("unused", "layers.0.bias"))
    # Only the training batches count: no reference, Fisher or evaluation pass.
    held_after_the_first_task = isinstance(method, CurvatureFriction)
    counted = outcome.steps // 3 if held_after_the_first_task else outcome.steps
    assert outcome.weights["layers.1.num_batches_tracked"] == counted


@every_method
def test_it_leaves_the_tasks_as_they_were(method):
    run = three_tasks(method)
    outcomes(run)
    for used, fresh in zip(run.protocol.tasks.tasks, toy_tasks(3), strict=True):
        torch.testing.assert_close([*used.train, *used.test], [*fresh.train, *fresh.test])


@pytest.mark.parametrize("kind", [Replay, CurvatureFriction])
def test_a_subclass_can_change_the_loss_that_it_passes_up(kind):
    class Doubled(kind):
        def loss(self, step, loss):
            return super().loss(step, 2 * loss)

    def wide():
        return nn.Sequential(nn.Linear(6, 32), nn.Tanh(), nn.Linear(32, 3))

    plain, doubled = (outcomes(make(k(), model=wide))[0].weights for k in (kind, Doubled))
    assert (plain["2.weight"] - doubled["2.weight"]).abs().max() > 1e-3
