import copy

import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy

from wfcore import InputError, curvature, pseudopatterns
from wfcore.curvature import squares
from wfcore.models import MLP


class Tangled(nn.Module):
    """Linear layers for which an example's gradient is not one outer product."""

    def __init__(self):
        super().__init__()
        self.twice, self.along, self.tied = nn.Linear(6, 6), nn.Linear(3, 3), nn.Linear(6, 3)
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        x = self.along(self.twice(self.twice(x).tanh()).view(-1, 2, 3)).flatten(1)
        return self.tied(x) + x.square() @ self.tied.weight.T


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.head = nn.LSTM(2, 4, batch_first=True), nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.memory(x.view(-1, 3, 2))[0][:, -1])


FORMS = ["full", "products", "diagonal", "kronecker"]
MODELS = {
    "one layer": lambda: nn.Linear(6, 3),
    "in place": lambda: nn.Sequential(nn.Linear(6, 8), nn.ReLU(inplace=True), nn.Linear(8, 3)),
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 6)),
        nn.Conv1d(1, 2, 3),
        nn.BatchNorm1d(2),
        nn.Dropout(),
        nn.Flatten(),
        nn.Linear(8, 3),
    ),
    "tangled": Tangled,
    "recurrent": Recurrent,
}


@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize("batch", [7, 1000])
def test_the_fisher_is_that_of_single_examples_at_any_batch_size(build, batch, monkeypatch):
    monkeypatch.setattr(squares, "BATCH", batch)
    torch.manual_seed(0)
    model, x, y = build(), torch.randn(20, 6), torch.randint(3, (20,))
    twin = copy.deepcopy(model).eval()
    weights = dict(twin.named_parameters())
    expected = {name: torch.zeros_like(w) for name, w in weights.items()}
    for n in range(20):
        loss = cross_entropy(twin(x[n : n + 1]), y[n : n + 1])
        slopes = torch.autograd.grad(loss, [*weights.values()], materialize_grads=True)
        for name, slope in zip(weights, slopes, strict=True):
            expected[name] += slope**2 / 20
    torch.testing.assert_close(curvature.fisher_diagonal(model, x, y), expected)


def test_a_batch_that_skips_a_layer_loses_none_of_its_sum():
    class Routed(nn.Linear):
        def forward(self, x):
            return self.expert(x) if x[0, 0] > 0 else super().forward(x)

    model, y = Routed(6, 3), torch.zeros(2 * squares.BATCH, dtype=torch.long)
    model.expert = nn.Linear(6, 3)
    x = torch.rand(squares.BATCH, 6) + 0.1
    alone = curvature.fisher_diagonal(model, x, y[: len(x)])["expert.weight"]
    both = curvature.fisher_diagonal(model, torch.cat([x, -x]), y)["expert.weight"]
    torch.testing.assert_close(both, alone / 2)
    with pytest.raises(InputError, match="a weight that trains"):
        curvature.fisher_diagonal(model.requires_grad_(False), x, y[: len(x)])


@pytest.mark.parametrize("form", ["fisher", *FORMS])
def test_the_pass_leaves_statistics_modes_and_gradients_alone(form):
    model = MODELS["convolution"]()
    model[3].eval()
    before, modes = copy.deepcopy(model.state_dict()), [m.training for m in model.modules()]
    if form == "fisher":
        curvature.fisher_diagonal(model, torch.randn(20, 6), torch.randint(3, (20,)))
    else:
        inputs, _ = pseudopatterns.draw(model, pseudopatterns.noise("bits", torch.ones(1, 6)), 20)
        curvature.hessian(model, inputs, form).penalty(model)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert [m.training for m in model.modules()] == modes
    assert all(w.grad is None for w in model.parameters())


def unflatten(model, vector):
    weights = {k: w for k, w in model.named_parameters() if w.requires_grad}
    parts = vector.split([w.numel() for w in weights.values()])
    return {k: part.view_as(w) for (k, w), part in zip(weights.items(), parts, strict=True)}


def flatten(model, tensors):
    return torch.cat([tensors[k].flatten() for k, w in model.named_parameters() if w.requires_grad])


def by_autograd(model, inputs):
    """The pseudopattern error's value, gradient and Hessian, with no use of J^T J."""
    twin = copy.deepcopy(model).eval()
    targets, w0 = twin(inputs).detach(), flatten(twin, dict(twin.named_parameters())).detach()

    def error(w):
        outputs = functional_call(twin, unflatten(twin, w), (inputs,))
        return (outputs - targets).square().sum() / (2 * len(inputs))

    recurrent = isinstance(model, Recurrent)  # which torch.func.hessian cannot run
    second = (
        torch.autograd.functional.hessian(error, w0) if recurrent else torch.func.hessian(error)(w0)
    )
    return error(w0), torch.func.grad(error)(w0), second


def as_matrix(model, form):
    size = sum(w.numel() for w in form.centre.values())
    units = torch.eye(size, dtype=torch.float64)
    return torch.stack([flatten(model, form.times(unflatten(model, unit))) for unit in units])


@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_the_exact_forms_and_the_diagonal_match_autograd(build):
    torch.manual_seed(0)
    model, inputs = build().double(), torch.rand(12, 6, dtype=torch.float64)
    value, gradient, expected = by_autograd(model, inputs)
    assert max(value, gradient.abs().max()) < 1e-14
    assert expected.abs().max() > 0.1
    full, products, diagonal = (curvature.hessian(model, inputs, form) for form in FORMS[:3])
    torch.testing.assert_close(full.values, expected)
    torch.testing.assert_close(as_matrix(model, diagonal), expected.diag().diag())
    vector = torch.randn(len(expected), dtype=torch.float64)
    for form in (full, products):
        product = flatten(model, form.times(unflatten(model, vector)))
        torch.testing.assert_close(product, expected @ vector)


@pytest.mark.parametrize(("activation", "patterns"), [(nn.Tanh, 1), (nn.Identity, 12)])
def test_kronecker_blocks_are_exact_for_one_input_or_a_linear_network(activation, patterns):
    torch.manual_seed(0)
    layers = [nn.Linear(6, 4), activation(), nn.Linear(4, 3, bias=False), nn.LayerNorm(3)]
    model = nn.Sequential(*layers[: 4 if patterns == 1 else 3]).double()
    inputs = torch.rand(patterns, 6, dtype=torch.float64)
    norm = torch.eye(6 if patterns == 1 else 0)
    blocks = torch.block_diag(torch.ones(28, 28), torch.ones(12, 12), norm)
    found = as_matrix(model, curvature.hessian(model, inputs, "kronecker"))
    torch.testing.assert_close(found, by_autograd(model, inputs)[2] * blocks)


@pytest.mark.parametrize("form", FORMS)
def test_the_penalty_vanishes_at_the_centre_and_its_gradient_is_the_product(form):
    torch.manual_seed(0)
    model = MODELS["convolution"]().double()
    model[1].bias.requires_grad_(False)
    hessian = curvature.hessian(model, torch.rand(12, 6, dtype=torch.float64), form)
    weights = {k: w for k, w in model.named_parameters() if w.requires_grad}
    for size in (0, 0.1):
        away = {name: size * torch.randn_like(w) for name, w in weights.items()}
        for name, w in weights.items():
            w.data += away[name]
        penalty = hessian.penalty(model)
        slopes = dict(zip(weights, torch.autograd.grad(penalty, [*weights.values()]), strict=True))
        assert (penalty == 0) == (size == 0)
        torch.testing.assert_close(slopes, hessian.times(away))


def test_the_penalty_is_the_pseudopattern_error_to_second_order():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 4), nn.Tanh(), nn.Linear(4, 3)).double()
    source = pseudopatterns.noise("uniform", torch.ones(1, 6, dtype=torch.float64))
    inputs, targets = pseudopatterns.draw(model, source, 30)
    hessian = curvature.hessian(model, inputs)
    for w in model.parameters():
        w.data += 1e-4 * torch.randn_like(w)
    error = pseudopatterns.error(model, inputs, targets)
    assert (hessian.penalty(model) / error).item() == pytest.approx(1, abs=1e-3)


def test_a_full_matrix_that_is_too_large_is_refused_before_any_pass():
    with pytest.raises(InputError, match=r"at most 10,000 weights.*335,114.*products"):
        curvature.hessian(MLP(), torch.zeros(1, 1))  # which the model could not even take
