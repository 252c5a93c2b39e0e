"""Runs of the real loop on toy tasks."""

import pytest
import torch

from toys import smooth_net, toy_tasks
from wfcore.sweeps.given import Given
from wfcore.training.loop import train
from wfcore.training.run import Execution, Optimizer, Protocol, Run

SGD, ADAM = Optimizer("sgd", 0.1), Optimizer("adam", 0.01)
PATHS = ["eager", "compiled", "stacked", pytest.param("graphed", marks=pytest.mark.gpu)]


def make(
    method,
    path="eager",
    optimizer=SGD,
    seed=0,
    model=smooth_net,
    precision="float32",
    epochs=(2, 3),
):
    device, path = ("cuda", "stacked") if path == "graphed" else ("cpu", path)
    protocol = Protocol(Given.of(toy_tasks(len(epochs))), model, epochs, batch_size=16)
    return Run(protocol, Execution(device, precision, path), method, optimizer, optimizer, seed)


def outcomes(*runs):
    groups = [runs] if runs[0].execution.path == "stacked" else [[run] for run in runs]
    return [o for group in groups for o in train(group, [None] * len(group), keep_weights=True)]


def assert_same(outcome, model, path, tolerance=2e-5):
    assert set(outcome.paths) == {path}
    torch.testing.assert_close(outcome.weights, dict(model.state_dict()), atol=tolerance, rtol=0)
