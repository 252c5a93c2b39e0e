"""Each variant of friction against torch's own optimizers in an ordinary loop."""

import pytest
import torch
from torch.nn.functional import cross_entropy

from naive import naive_tasks, printed_curve
from runs import PATHS, assert_same, make, outcomes
from wfcore import InputError
from wfcore.experiments import catalogue, variants
from wfcore.experiments.networks import ConvNet, LayerNormMLP, RowLSTM
from wfcore.methods import Friction
from wfcore.sweeps.settings import Settings

MU = 4.0


def plain_g(w, previous, done):
    return printed_curve(w, MU)


# Each method; g from the weight, its last task's value and the share of the task that is done;
# and the options of SGD in the first task and in the others.
CASES = {
    "threshold": (Friction(MU, variants.threshold), lambda w, *_: w.abs() < 0.25, {}, {}),
    "frozen": (variants.Frozen(MU), lambda w, old, _: printed_curve(old, MU), {}, {}),
    "rising": (variants.Scheduled(MU), lambda w, _, t: printed_curve(w, MU * t), {}, {}),
    "falling": (
        variants.Scheduled(MU, rising=False),
        lambda w, _, t: printed_curve(w, MU * (1 - t)),
        {},
        {},
    ),
    "momentum": (variants.WithMomentum(MU), plain_g, {}, {"momentum": 0.9}),
    "decay": (variants.WithDecay(MU), plain_g, {"weight_decay": 1e-4}, {"weight_decay": 1e-4}),
}


@pytest.mark.parametrize("path", [path for path in PATHS if path != "compiled"])
@pytest.mark.parametrize("name", CASES)
def test_it_matches_an_ordinary_loop(name, path):
    method, g, first, later = CASES[name]
    run = make(method, path, epochs=(2, 3, 2))
    torch.manual_seed(run.seed_for("weights"))
    model = run.protocol.model()
    for index, (x, y), batches in naive_tasks(run):
        optimizer = torch.optim.SGD(model.parameters(), 0.1, **(later if index else first))
        previous = [w.detach().clone() for w in model.parameters()]
        for step, rows in enumerate(batches):
            optimizer.zero_grad()
            cross_entropy(model(x[rows]), y[rows]).backward()
            before = [w.detach().clone() for w in model.parameters()]
            optimizer.step()
            for w, old, last in zip(model.parameters(), before, previous, strict=True):
                if index:
                    w.data = old + g(old, last, step / len(batches)) * (w.data - old)
    assert_same(outcomes(run)[0], model, path, tolerance=5e-6)


@pytest.mark.parametrize("widths", [(5,), (3, 4, 5)])
@pytest.mark.parametrize("kind", [ConvNet, RowLSTM, LayerNormMLP])
def test_each_network_classifies_an_image_alone_as_in_a_batch(kind, widths):
    torch.manual_seed(0)
    network, images = kind(widths), torch.rand(3, 28, 28)
    assert network(images).shape == (3, 10)
    torch.testing.assert_close(network(images)[1:2], network(images[1:2]))


def test_mu_leaves_the_control_without_friction():
    _, arms = catalogue.experiment("open-momentum").plan(Settings(mu=7))
    assert [arm.at(arm.points()[0])[0].mu for arm in arms] == [0, 7]


@pytest.mark.parametrize("name", ["open-lstm", "open-conv"])
def test_the_limit_on_weights_counts_the_real_network(name):
    with pytest.raises(InputError, match="the limit is"):
        catalogue.experiment(name).plan(Settings(widths=(8192, 8192, 1)))
