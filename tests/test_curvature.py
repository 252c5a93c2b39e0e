import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from wfcore import curvature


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
    monkeypatch.setattr(curvature, "BATCH", batch)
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


def test_the_pass_leaves_statistics_modes_and_gradients_alone():
    model = MODELS["convolution"]()
    model[3].eval()
    before, modes = copy.deepcopy(model.state_dict()), [m.training for m in model.modules()]
    curvature.fisher_diagonal(model, torch.randn(20, 6), torch.randint(3, (20,)))
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert [m.training for m in model.modules()] == modes
    assert all(w.grad is None for w in model.parameters())
