import copy
import io
import math
from collections import defaultdict

import mpmath
import pytest
import torch
from torch import nn
from torch.optim import LBFGS, SGD, Adam, AdamW, RMSprop

from naive import printed_curve
from wfcore import WeightFriction
from wfcore.friction import gaussian, logistic

OPTIMIZERS = {
    "sgd": lambda p: SGD(p, lr=0.1),
    "momentum and decay": lambda p: SGD(p, lr=0.1, momentum=0.9, weight_decay=0.1),
    "adam": lambda p: Adam(p, lr=0.05),
    "fused adam": lambda p: Adam(p, lr=0.05, fused=True),
    "adamw": lambda p: AdamW(p, lr=0.05, weight_decay=0.5),
    "rmsprop": lambda p: RMSprop(p, lr=0.01),
    "lbfgs": lambda p: LBFGS(p, lr=0.1, max_iter=3),
}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2))


def loss_of(model):
    inputs = torch.randn(8, 4, generator=torch.Generator().manual_seed(1))
    return (model(inputs) - 1).square().mean()


def advance(model, optimizer, steps=1):
    def closure():
        optimizer.zero_grad()
        loss = loss_of(model)
        loss.backward()
        return loss

    return [optimizer.step(closure) for _ in range(steps)][-1]


def flat(model):
    return nn.utils.parameters_to_vector(model.parameters()).detach()


@pytest.mark.parametrize("mu", [0, 0.5, 50, 700])
def test_curves_match_the_papers_formulas_in_high_precision(mu):
    w = torch.linspace(-0.9, 0.9, 37, dtype=torch.float64)
    e = [mpmath.exp(mu * x) for x in w.tolist()]
    expected = [float(4 * x / (1 + x) ** 2) for x in e]
    assert logistic(w, mu).tolist() == pytest.approx(expected, rel=1e-12, abs=0)
    expected = [math.exp(-mu * x * x) for x in w.tolist()]
    assert gaussian(w, mu).tolist() == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize("curve", [logistic, gaussian])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_curves_stay_between_0_and_1_for_every_weight_and_mu(curve, dtype):
    if dtype == torch.float32:
        bits = torch.randint(-(2**31), 2**31, (60_000,), generator=torch.Generator().manual_seed(0))
        w = torch.cat([bits.int().view(dtype), torch.tensor([0, torch.finfo(dtype).max])])
    else:
        w = torch.arange(-(2**15), 2**15).short().view(dtype)  # every value there is
    w = w[w.isfinite()]
    for value in (0, 1e-30, 1, 500, 1e5, 3e38, 1e300):
        for mu in (value, torch.tensor(value, dtype=torch.float64)):
            g = curve(w, mu)
            assert g.dtype == dtype
            assert ((g >= 0) & (g <= 1)).all()
            assert (g[w == 0] == 1).all()
            assert value > 0 or (g == 1).all()


def test_the_compiled_curve_is_the_same_curve():
    compiled, largest = torch.compile(logistic, fullgraph=True), torch.finfo().max
    w = torch.cat([torch.linspace(-3, 3, 60_001), torch.tensor([0, 1e-30, 1e30, -largest])])
    for mu in torch.tensor([0, 0.5, 20, 700, 1e300], dtype=torch.float64):
        g, exact = compiled(w, mu), logistic(w.double(), mu)
        torch.testing.assert_close(g.double(), exact, atol=3e-7, rtol=0)
        torch.testing.assert_close(g.double(), exact, atol=1e-12, rtol=1e-4)
        assert ((g >= 0) & (g <= 1)).all()
        assert (g[mu * w == 0] == 1).all()
    graphs = []
    torch.compile(logistic, backend=lambda graph, _: graphs.append(graph.code) or graph)(w, mu)
    assert ["sigmoid" in code for code in graphs] == [False]


def test_a_step_worked_on_paper():
    # With mu = ln 3, g(1) = 4 * 3 / 16 and g(-2) = 4 * 9 / 100.
    w = nn.Parameter(torch.tensor([0.0, 1.0, -2.0]))
    optimizer = WeightFriction(SGD([w], lr=0.5), mu=math.log(3))
    w.grad = torch.tensor([2.0, 2.0, 2.0])
    optimizer.step()
    assert w.tolist() == pytest.approx([-1, 0.25, -2.36])
    assert w.grad.tolist() == [2, 2, 2]


@pytest.mark.parametrize("make", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_it_scales_the_step_that_the_optimizer_would_take(make):
    model, twin = network(), network()
    optimizer, plain = WeightFriction(make(model.parameters()), mu=0), make(twin.parameters())
    for mu in (0, 5, 5, 2):
        optimizer.mu, before = mu, flat(twin)
        loss = advance(model, optimizer)
        assert loss.item() == pytest.approx(advance(twin, plain).item(), rel=1e-4)
        if mu == 0:
            assert torch.equal(flat(model), flat(twin))
        expected = before + printed_curve(before, mu) * (flat(twin) - before)
        nn.utils.vector_to_parameters(expected, twin.parameters())
        torch.testing.assert_close(flat(model), expected)


def test_groups_keep_their_own_mu_and_new_groups_get_the_default():
    a, b, c, d = (nn.Parameter(torch.ones(1)) for _ in range(4))
    optimizer = WeightFriction(SGD([{"params": [a], "mu": 0}, {"params": [b]}], lr=1), math.log(3))
    optimizer.add_param_group({"params": [c]})
    bare = {k: v for k, v in optimizer.param_groups[0].items() if k != "mu"}
    optimizer.param_groups.append({**bare, "params": [d]})
    (a + b + c + d).backward()
    optimizer.step()
    assert [w.item() for w in (a, b, c, d)] == pytest.approx([0, 0.25, 0.25, 0.25])


def test_wrapping_an_optimizer_again_uses_the_new_mu():
    plain = SGD(network().parameters(), lr=0.1)
    first = WeightFriction(plain, mu=10)
    assert WeightFriction(plain, mu=50).mu == 50
    with pytest.raises(TypeError, match=r"Set its \.mu"):
        WeightFriction(first, mu=50)


def test_frozen_weights_and_weights_without_gradients_stay():
    model, unused = network(), nn.Parameter(torch.ones(2))
    model[0].requires_grad_(False)
    advance(model, WeightFriction(AdamW([*model.parameters(), unused], weight_decay=1), mu=1))
    assert torch.equal(flat(model[0]), flat(network()[0]))
    assert unused.tolist() == [1, 1]
    assert not torch.equal(flat(model[2]), flat(network()[2]))


@pytest.mark.filterwarnings("error")
def test_a_scheduler_sets_the_rate_also_after_loading_a_state():
    w = nn.Parameter(torch.zeros(1))
    optimizer = WeightFriction(SGD([w], lr=1), mu=math.log(3))
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    optimizer.load_state_dict(optimizer.state_dict())
    for _ in range(2):
        w.grad = -torch.ones(1)
        optimizer.step()
        scheduler.step()
    assert w.item() == pytest.approx(1 + 0.5 * 0.75)


@pytest.mark.parametrize("how", ["state_dict", "deepcopy"])
def test_a_copy_continues_exactly(how):
    model = network()
    optimizer = WeightFriction(Adam(model.parameters(), lr=0.05), mu=5, curve=gaussian)
    advance(model, optimizer, 3)
    if how == "deepcopy":
        twin, resumed = copy.deepcopy((model, optimizer))
    else:
        twin, file = copy.deepcopy(model), io.BytesIO()
        resumed = WeightFriction(Adam(twin.parameters(), lr=9), mu=0, curve=gaussian)
        torch.save(optimizer.state_dict(), file)
        resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    advance(model, optimizer, 3)
    advance(twin, resumed, 3)
    assert resumed.mu == 5
    assert torch.equal(flat(model), flat(twin))


def test_a_state_saved_without_friction_keeps_mu():
    model = network()
    optimizer = WeightFriction(Adam(model.parameters()), mu=7)
    optimizer.load_state_dict(Adam(model.parameters(), lr=0.5).state_dict())
    assert (optimizer.mu, optimizer.param_groups[0]["lr"]) == (7, 0.5)


def test_a_framework_can_reset_the_state():
    model = network()
    optimizer = WeightFriction(Adam(model.parameters()), mu=7)
    advance(model, optimizer, 3)
    optimizer.state = defaultdict(dict)
    advance(model, optimizer)
    assert optimizer.optimizer.state[model[0].weight]["step"] == 1


def test_hooks_run():
    model, calls = network(), []
    optimizer = WeightFriction(SGD(model.parameters()), mu=7)
    optimizer.register_step_post_hook(lambda *_: calls.append("step"))
    optimizer.register_state_dict_pre_hook(lambda *_: calls.append("save"))
    optimizer.register_load_state_dict_post_hook(lambda *_: calls.append("load"))
    advance(model, optimizer)
    optimizer.load_state_dict(optimizer.state_dict())
    assert calls == ["step", "save", "load"]


@pytest.mark.parametrize("name", ["sgd", "adam", "fused adam"])
def test_grad_scaler_unscales_and_skips_overflows(name):
    model, twin = network(), network()
    optimizer = WeightFriction(OPTIMIZERS[name](model.parameters()), mu=5)
    scaler = torch.amp.GradScaler("cpu")
    for factor in (1, math.inf, 1):
        optimizer.zero_grad()
        scaler.scale(loss_of(model) * factor).backward()
        scaler.step(optimizer)
        scaler.update()
    advance(twin, WeightFriction(OPTIMIZERS[name](twin.parameters()), mu=5), 2)
    torch.testing.assert_close(flat(model), flat(twin))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights(dtype):
    w = nn.Parameter(torch.tensor([0.0, 60_000.0], dtype=dtype))
    before, w.grad = w[1].item(), torch.tensor([1.0, -20_000.0], dtype=dtype)
    WeightFriction(SGD([w], lr=0.125), mu=1e6).step()
    assert w.tolist() == [-0.125, before]


def test_sparse_gradients():
    table = nn.Embedding.from_pretrained(torch.ones(2, 2), freeze=False, sparse=True)
    table(torch.tensor([1])).backward(torch.ones(1, 2))
    WeightFriction(SGD(table.parameters(), lr=1), mu=math.log(3)).step()
    assert table.weight[:, 0].tolist() == pytest.approx([1, 0.25])


@pytest.mark.parametrize("mu", [-1, math.nan, math.inf, "much", None])
def test_a_bad_mu_is_refused_wherever_it_enters(mu):
    optimizer = WeightFriction(SGD(network().parameters()), mu=1)
    with pytest.raises(ValueError, match="mu must be a finite number"):
        WeightFriction(SGD(network().parameters()), mu=mu)
    with pytest.raises(ValueError, match="mu must be a finite number"):
        optimizer.mu = mu
    with pytest.raises(ValueError, match="mu must be a finite number"):
        optimizer.add_param_group({"params": [nn.Parameter(torch.ones(1))], "mu": mu})
    assert (optimizer.mu, len(optimizer.param_groups)) == (1, 1)


@pytest.mark.parametrize("name", ["sgd", "momentum and decay", "adam"])
def test_a_large_weight_steps_in_pieces_and_plain_sgd_copies_none(name, monkeypatch):
    torch.manual_seed(0)
    start, gradient = torch.randn(2, 700, 400).mT
    w, twin = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    w.grad, twin.grad = gradient.clone(), gradient.clone()
    OPTIMIZERS[name]([twin]).step()
    if name == "sgd":
        monkeypatch.setattr(torch.Tensor, "clone", None)
    WeightFriction(OPTIMIZERS[name]([w]), mu=2).step()
    monkeypatch.undo()
    torch.testing.assert_close(w, start + printed_curve(start, 2) * (twin - start))
    assert torch.equal(w.grad, gradient)
