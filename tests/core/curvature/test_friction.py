"""The rule, through the optimizer and through the training loop, against its formula."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, pad, unfold
from torch.nn.utils import prune

from naive import naive_tasks
from runs import ADAM, PATHS, SGD, assert_same, make, outcomes
from toys import smooth_net
from wfcore import CurvatureFriction, InputError, methods
from wfcore.curvature import preconditioner
from wfcore.internals import tree_leaves


def moment(rows, bias=True):
    rows = pad(rows, (0, int(bias)), value=1).double()
    return sum(torch.outer(a, a) for a in rows) / len(rows)


def sgd(model, mu=10, rate=0.1, **keywords):
    return CurvatureFriction(torch.optim.SGD(model.parameters(), rate, **keywords), model, mu)


def consolidate(optimizer, inputs, **keywords):
    optimizer.consolidate(inputs, noise="real", patterns=len(inputs), **keywords)


def take_step(optimizer, model, inputs):
    optimizer.zero_grad()
    model(inputs).sin().sum().backward()
    optimizer.step()


def wide_net():
    """Its first layer has more units than a batch has examples, and its last has fewer."""
    return nn.Sequential(nn.Linear(6, 20), nn.Tanh(), nn.Linear(20, 3))


def by_the_formula(run, mu, later_loss=1):
    torch.manual_seed(run.seed_for("weights"))
    model, sums = wide_net(), [torch.zeros(7, 7), torch.zeros(21, 21)]
    for task, (x, y), batches in naive_tasks(run):
        kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[run.optimizer.name]
        optimizer = kind(model.parameters(), lr=run.optimizer.rate)
        gates = [torch.linalg.inv(torch.eye(len(s)) + mu * s).float() for s in sums]
        for rows in batches:
            optimizer.zero_grad()
            (cross_entropy(model(x[rows]), y[rows]) * (later_loss if task else 1)).backward()
            before = [torch.column_stack([f.weight, f.bias]).detach() for f in model[::2]]
            optimizer.step()
            for layer, old, gate in zip(model[::2], before, gates, strict=True):
                new = old + (torch.column_stack([layer.weight, layer.bias]).detach() - old) @ gate
                layer.weight.data, layer.bias.data = new[:, :-1].clone(), new[:, -1].clone()
        sums = [sums[0] + moment(x), sums[1] + moment(model[:2](x).detach())]
    return model


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("optimizer", [SGD, ADAM], ids=["sgd", "adam"])
def test_the_method_follows_the_formula(path, optimizer):
    run = make(
        methods.CurvatureFriction("real", 88, 3), path, optimizer, 0, wide_net, epochs=(2,) * 3
    )
    assert_same(outcomes(run)[0], by_the_formula(run, 3), path)


INNER = methods.CurvatureFriction("real", 88, 3)


class Calling(methods.Method):
    def begin_task(self, stage):
        return INNER.begin_task(stage)

    def update(self, step, update):
        return INNER.update(step, update)

    def end_task(self, stage):
        return INNER.end_task(stage)


class CallingWithTwiceTheLoss(Calling):
    def loss(self, step, loss):
        return INNER.loss(step, 2 * loss)


class TwiceTheLoss(methods.CurvatureFriction):
    def loss(self, step, loss):
        return super().loss(step, 2 * loss)


@pytest.mark.parametrize(
    ("method", "factor"),
    [(Calling(), 1), (CallingWithTwiceTheLoss(), 2), (TwiceTheLoss("real", 88, 3), 2)],
)
def test_another_method_can_build_on_it(method, factor):
    run = make(method, model=wide_net)
    assert_same(outcomes(run)[0], by_the_formula(run, 3, factor), "eager")


def by_the_optimizer(run, network):
    torch.manual_seed(run.seed_for("weights"))
    model = network()
    optimizer = sgd(model, mu=3)
    for _, (x, y), batches in naive_tasks(run):
        for rows in batches:
            optimizer.zero_grad()
            cross_entropy(model(x[rows]), y[rows]).backward()
            optimizer.step()
        consolidate(optimizer, x)
    return model


def test_the_optimizer_follows_the_formula():
    run = make(methods.Plain(), epochs=(2, 2, 2))
    model = by_the_optimizer(run, wide_net)
    torch.testing.assert_close(model.state_dict(), by_the_formula(run, 3).state_dict())


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("bias", [True, False])
def test_a_convolution_is_a_linear_layer_on_patches(groups, bias):
    torch.manual_seed(0)
    shape = {"kernel_size": (3, 2), "stride": 2, "dilation": (1, 2)}
    layer = nn.Conv2d(4, 6, **shape, padding=1, padding_mode="reflect", groups=groups, bias=bias)
    x, optimizer = torch.randn(5, 4, 7, 7) + 1, sgd(layer)
    consolidate(optimizer, x)
    patches = unfold(pad(x, (1, 1, 1, 1), "reflect"), **shape).mT.reshape(-1, 24 // groups)
    gate = torch.linalg.inv(torch.eye(24 // groups + bias) + 10 * moment(patches, bias)).float()

    def matrix(of):
        return torch.cat([of(w).reshape(6, -1) for w in layer.parameters()], 1)

    before = matrix(torch.detach)
    take_step(optimizer, layer, x)
    torch.testing.assert_close(matrix(torch.detach), before - 0.1 * matrix(lambda w: w.grad) @ gate)


@pytest.mark.parametrize("kind", [nn.Conv1d, nn.Conv2d, nn.Conv3d])
@pytest.mark.parametrize("frozen", [None, "weight", "bias"])
def test_under_great_friction_old_outputs_stay_and_new_ones_move(kind, frozen):
    torch.manual_seed(0)
    layer = kind(3, 2, 2).double()
    old, new = torch.randn(2, 40, 3, *[3] * (layer.weight.ndim - 2)).double()
    old[:, 0], old[:, 1] = 0, 1  # an unused channel, and one that the bias could stand in for
    optimizer = sgd(layer, mu=1e9, rate=0.01)
    consolidate(optimizer, old)
    if frozen:
        getattr(layer, frozen).requires_grad_(False)
    before = layer(old), layer(new)
    take_step(optimizer, layer, new)
    torch.testing.assert_close(layer(old), before[0], atol=1e-5, rtol=0)
    assert ((layer(new) - before[1]).abs().max() > 0.1) == (frozen != "weight")


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.memory = nn.BatchNorm1d(4), nn.LSTM(4, 4)
        self.first, self.tied, self.spare = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
        self.tied.weight = self.first.weight

    def forward(self, x, both=True):
        y = self.tied(self.first(self.memory(self.norm(x)[None])[0][0]))
        return y + self.spare(x) if both else y


def test_other_parameters_are_slowed_evenly_and_those_that_no_task_used_are_free():
    torch.manual_seed(0)
    model, x = Mixed(), torch.randn(9, 4)
    optimizer, before = sgd(model, mu=2), copy.deepcopy(model.state_dict())
    for _ in range(2):
        consolidate(optimizer, x, both=False)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert model.training
    assert all(w.grad is None for w in model.parameters())
    take_step(optimizer, model, x)
    assert torch.equal(model.norm.running_mean, before["norm.running_mean"])
    for name, w in model.named_parameters():
        share = 1 if name.startswith("spare") else 1 / (1 + 2 * 2)
        torch.testing.assert_close(w.detach(), before[name] - 0.1 * share * w.grad)


def test_the_state_does_not_grow_and_every_gate_lies_between_0_and_1():
    torch.manual_seed(0)
    model, sizes = smooth_net(), set()
    optimizer = sgd(model)
    for _ in range(3):
        optimizer.consolidate(torch.randn(2, 6), patterns=50)
        sizes.add(
            sum(s.numel() for s in tree_leaves(optimizer.state_dict()["curvature"]["layers"]))
        )
    assert sizes == {7 * 7 + 9 * 9}
    weights = dict(model.named_parameters())
    for mu in (0, 1, 1e12):
        gates = preconditioner.preconditioners(optimizer.sums, model, dict.fromkeys(weights, mu))[
            "layers"
        ]
        values = torch.cat([torch.linalg.eigvalsh(gate.double()) for gate in gates.values()])
        assert -1e-6 < values.min() <= values.max() < 1 + 1e-6


@pytest.mark.parametrize("how", ["state_dict", "deepcopy"])
def test_a_copy_continues_exactly(how):
    torch.manual_seed(0)
    model, x = smooth_net(), torch.randn(30, 6)
    optimizer = sgd(model, mu=7, momentum=0.9)
    optimizer.consolidate(x)
    take_step(optimizer, model, x)
    twin, second = copy.deepcopy((model, optimizer))
    if how == "state_dict":
        torch.save(optimizer.state_dict(), saved := io.BytesIO())
        second = sgd(twin, mu=0)
        second.load_state_dict(torch.load(io.BytesIO(saved.getvalue()), weights_only=True))
    take_step(optimizer, model, x), take_step(second, twin, x)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_mu_can_change_and_at_zero_it_is_the_wrapped_optimizer():
    torch.manual_seed(0)
    model, x = smooth_net(), torch.randn(30, 6)
    optimizer = sgd(model)
    optimizer.consolidate(x)
    for mu in (10, 0, 10):
        optimizer.mu, twin = mu, copy.deepcopy(model)
        take_step(optimizer, model, x)
        take_step(torch.optim.SGD(twin.parameters(), 0.1), twin, x)
        assert torch.equal(model[0].weight, twin[0].weight) == (mu == 0)


def test_bad_input_is_refused_and_loses_nothing():
    model = smooth_net()
    optimizer = sgd(model)
    optimizer.consolidate(torch.randn(30, 6))
    kept = copy.deepcopy(optimizer.sums)
    for inputs, cause in (
        (torch.full((3, 6), torch.nan), "finite"),
        (torch.zeros(0, 6), "a row for each"),
        ([[0.0] * 6], "not a list"),
    ):
        with pytest.raises(InputError, match=cause):
            optimizer.consolidate(inputs)
    other = sgd(nn.Linear(6, 3))
    other.consolidate(torch.randn(30, 6))
    with pytest.raises(InputError, match="lacks"):
        optimizer.load_state_dict(other.state_dict())
    torch.testing.assert_close(optimizer.sums, kept)
    with pytest.raises(InputError, match="none of that model"):
        CurvatureFriction(torch.optim.SGD(model.parameters(), 0.1), smooth_net())
    with pytest.raises(InputError, match="8,192"):
        sgd(nn.Linear(9000, 2))


class OwnLinear(nn.Linear):
    def forward(self, x):
        return (x if x.abs().max() < 100 else x / 255) @ self.weight.T + self.bias


def twice_named():
    shared = nn.Linear(20, 20)
    model = nn.Sequential(OwnLinear(6, 20), shared, nn.Tanh(), shared, nn.Linear(20, 3))
    model.extend([nn.Linear(3, 3), nn.Linear(3, 3)])
    model[-1].weight = model[-2].weight
    return model


def test_odd_layers_get_the_same_friction_from_the_method_and_the_optimizer():
    run = make(methods.CurvatureFriction("real", 88, 3), model=twice_named)
    model = by_the_optimizer(run, twice_named)
    assert_same(outcomes(run)[0], model, "eager")


def test_tokens_and_lazy_layers_are_consolidated_in_inference_mode():
    model = nn.Sequential(nn.Embedding(9, 4), nn.LayerNorm(4), nn.LazyLinear(2))
    optimizer, tokens = sgd(model), torch.randint(9, (20, 5))
    take_step(optimizer, model, tokens)
    with torch.inference_mode():
        consolidate(optimizer, tokens)
    take_step(optimizer, model, tokens)
    assert [[*kind] for kind in optimizer.sums.values()] == [
        ["2.weight"],
        ["0.weight", "1.weight", "1.bias"],
    ]


def test_a_renamed_weight_is_refused_and_a_removed_layer_is_not():
    model, x = smooth_net(), torch.randn(30, 6)
    optimizer = sgd(model)
    optimizer.consolidate(x)
    del model[2]
    optimizer.load_state_dict(optimizer.state_dict())
    take_step(optimizer, model, x)
    prune.l1_unstructured(model[0], "weight", 0.1)
    with pytest.raises(InputError, match="weight is computed"):
        take_step(optimizer, model, x)
