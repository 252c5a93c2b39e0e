"""The GPU path against the CPU. Without a GPU, these run on the pretend one."""

import copy
import os
import random
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import wfcore as wf
from naive import naive_train
from runs import PATHS, assert_same, make, outcomes
from toys import HERE, smooth_net, toy_tasks
from wfcore.experiments.catalogue import EXPERIMENTS
from wfcore.experiments.networks import RowLSTM
from wfcore.methods import Method, Plain
from wfcore.models import MLP
from wfcore.sweeps.arms import BUILT_IN
from wfcore.sweeps.given import Given
from wfcore.sweeps.planning import make_plan
from wfcore.sweeps.settings import Options
from wfcore.training import devices, loop
from wfcore.training.isolation import isolated
from wfcore.training.run import Execution, Optimizer, Protocol, Run

TESTS = Path(__file__).parents[2]


def test_every_gpu_test_passes_on_the_pretend_device():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pretend_gpu", "-m", "gpu", "core"]
    environment = os.environ | {"PYTHONPATH": str(TESTS), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=TESTS, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert int(done.stdout.splitlines()[-1].split()[0]) > len(list(cases()))


def cases():
    """Every built-in arm, and each other pair of method and network that the book trains."""
    found, seen = [(name, arm, MLP) for name, arm in BUILT_IN.items()], set()
    for name, each in EXPERIMENTS.items():
        found += [(f"{name}/{arm.name}", arm, each.model) for arm in (*each.arms, *each.extra_arms)]
    rivals = ("ewc", "ewc++", "agem", "replay", "curvature-friction", "hpbp", "pseudorehearsal")
    found += [(f"lstm/{name}", BUILT_IN[name], RowLSTM) for name in rivals]
    for name, arm, model in found:
        method = arm.at(arm.points()[0])[0]
        fields = [value for value in vars(method).values() if type(value) not in (int, float)]
        key = type(method), *fields, arm.optimizer, getattr(model, "func", model)
        if "/" not in name or key not in seen:
            yield pytest.param(arm, model, id=name)
        seen.add(key)


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore:Could not stack")
@pytest.mark.parametrize(("arm", "model"), list(cases()))
def test_an_arm_trains_on_a_gpu_as_on_a_cpu(arm, model):
    generator = torch.Generator().manual_seed(0)
    side = (4, 28) if model is RowLSTM else (28, 28) if "Conv" in str(model) else (4, 4)
    small = partial(model, (3, 12))
    if side == (4, 4):  # a matrix over 784 pixels would take most of the time
        small = partial(narrowed, small)

    def pair(size):
        pixels = torch.randint(256, (size, *side), generator=generator, dtype=torch.uint8)
        return pixels, torch.arange(size) % 2

    tasks = Given.of([wf.Task(name, pair(25), pair(6)) for name in "ab"])

    def on(device):
        runs = []
        for seed, point in enumerate((arm.points()[0], arm.points()[-1])):
            method, (name, rate, *_) = arm.at(point)
            method = replace(method, patterns=20) if hasattr(method, "patterns") else method
            optimizer, execution = (
                Optimizer(name, min(rate, 0.01)),
                Execution(device, path="stacked"),
            )
            protocol = Protocol(tasks, small, (1, 1), batch_size=8)
            runs.append(Run(protocol, execution, method, optimizer, optimizer, seed))
        return outcomes(*runs)

    for found, expected in zip(on("cuda"), on("cpu"), strict=True):
        assert found.paths == ["eager" if model is RowLSTM else "graphed"] * 2
        torch.testing.assert_close(found.weights, expected.weights, atol=1e-4, rtol=0)


def narrowed(model):
    network = model()
    first = next(layer for layer in network.modules() if isinstance(layer, nn.Linear))
    first.weight = nn.Parameter(first.weight[:, :16].detach().clone())
    first.in_features = 16
    return network


class WarmUp(nn.Linear):
    def __init__(self):
        super().__init__(6, 3)
        self.steps = 0

    def forward(self, inputs):
        self.steps += self.training
        return super().forward(inputs) * (1 if self.steps > 8 else 0.1)


@pytest.mark.parametrize("path", PATHS[2:])
def test_a_counter_in_python_is_not_frozen(path):
    run = make(Plain(), path, model=WarmUp)
    with pytest.warns(UserWarning, match="in Python"):
        (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), "eager")


@pytest.mark.parametrize("path", PATHS[2:])
@pytest.mark.parametrize("draw", [lambda: np.random.rand(), lambda: random.random()], ids="nr")
def test_a_hook_that_draws_in_python_gets_the_numbers_of_its_seed(path, draw):
    class Noisy(Method):
        def loss(self, step, loss):
            return loss * draw()

    with pytest.warns(UserWarning, match="in Python"):
        _, found = outcomes(*(make(Noisy(), path, seed=seed) for seed in (0, 1)))
    (expected,) = outcomes(make(Noisy(), seed=1))
    torch.testing.assert_close(found.weights, expected.weights)


@pytest.mark.parametrize("path", PATHS[2:])
def test_a_stack_holds_one_copy_of_the_data(path, monkeypatch):
    class Permuted:
        def load(self, seed, task=toy_tasks()[0]):  # noqa: B008
            return wf.tasks.permuted(task, 2, seed)

    pooled, sizes = loop._pooled, []
    monkeypatch.setattr(loop, "_pooled", lambda e: sizes.append(len(pooled(e).inputs)) or pooled(e))
    runs = [make(Plain(), path, seed=seed) for seed in range(3)]
    runs = [replace(run, protocol=replace(run.protocol, tasks=Permuted())) for run in runs]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, naive_train(run), path)
    assert sizes == [110, 110]


@pytest.mark.parametrize("path", PATHS[2:])
@pytest.mark.parametrize(
    "norm", [nn.BatchNorm1d, nn.LayerNorm, partial(nn.GroupNorm, 2)], ids="blg"
)
def test_bfloat16_stacks_with_normalisation_layers(path, norm):
    def model():
        return nn.Sequential(nn.Linear(6, 8), norm(8), nn.Tanh(), nn.Linear(8, 3))

    runs = [make(Plain(), path, seed=seed, model=model, precision="bfloat16") for seed in (0, 1)]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, naive_train(run), path, tolerance=0.02)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["auto", "cpu"])
def test_a_model_may_be_built_on_the_gpu(device):
    options = HERE | {"device": device}
    built_there = wf.compare(toy_tasks(), lambda: smooth_net().to("cuda"), ["sgd"], **options)
    assert built_there.records["sgd"]["paths"] == ["graphed" if device == "auto" else "eager"]
    assert built_there.accuracy.equals(
        wf.compare(toy_tasks(), smooth_net, ["sgd"], **options).accuracy
    )


@pytest.mark.gpu
def test_workers_share_a_gpu_only_when_asked_to():
    plans = (make_plan(Given.of(toy_tasks()), smooth_net, Options(workers=n)) for n in (None, 3))
    assert [(plan.execution.device, plan.pool) for plan in plans] == [("cuda", 1), ("cuda", 3)]


@pytest.mark.gpu
def test_both_optimizers_step_on_a_gpu_as_on_a_cpu():
    x, cpu = toy_tasks()[0].train.inputs, smooth_net()
    models = {"cuda": copy.deepcopy(cpu).to("cuda"), "cpu": cpu}
    for device, model in models.items():
        curvature = wf.CurvatureFriction(torch.optim.SGD(model.parameters(), 0.1), model)
        curvature.consolidate(x, generator=torch.Generator().manual_seed(0), patterns=100)
        for optimizer in (curvature, wf.WeightFriction(torch.optim.Adam(model.parameters()), 5)):
            model(x.to(device)).sin().mean().backward()
            optimizer.step()
    for a, b in zip(*(model.parameters() for model in models.values()), strict=True):
        torch.testing.assert_close(a.cpu(), b, atol=1e-4, rtol=0)


def test_a_gpu_that_torch_has_no_kernels_for_is_not_chosen(monkeypatch):
    def no_kernels(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", no_kernels)
    with pytest.warns(UserWarning, match="no kernel image.*CPU trains"):
        assert devices.available_device("auto") == "cpu"
    with pytest.raises(wf.InputError, match="no kernel image"):
        devices.available_device("cuda")


@pytest.mark.gpu
def test_a_gpu_that_only_emulates_half_precision_does_not_count_as_having_it(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    assert not devices.has_bfloat16("cuda")


@pytest.mark.parametrize("way", ["old", "new"])
def test_the_callers_precision_stays_outside_a_run(way):
    backends = torch.backends
    switches = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul
    with isolated("cpu"):  # which also undoes what this test sets
        backends.cudnn.benchmark = True
        if way == "old":
            torch.set_float32_matmul_precision("medium")
        else:
            backends.cuda.matmul.fp32_precision = "tf32"
        before = [switch.fp32_precision for switch in switches]
        with torch.autocast("cpu"), torch.no_grad(), isolated("cpu"):
            assert {switch.fp32_precision for switch in switches} == {"ieee"}
            assert (backends.cudnn.deterministic, backends.cudnn.benchmark) == (True, False)
            assert (torch.eye(2) @ torch.eye(2)).dtype == torch.float32
        assert [switch.fp32_precision for switch in switches] == before
        assert backends.cudnn.benchmark
