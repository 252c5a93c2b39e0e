"""Both optimizers in other people's trainers, on other people's layers."""

import copy
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint import state_dict as distributed
from torch.utils._python_dispatch import TorchDispatchMode

import wfcore as wf
from toys import smooth_net
from wfcore import CurvatureFriction, InputError, WeightFriction
from wfcore.curvature import moments
from wfcore.internals import tree_leaves

X = torch.randn(40, 6, generator=torch.Generator().manual_seed(0))


def sgd(model, mu=10, rate=0.1, **keywords):
    return CurvatureFriction(torch.optim.SGD(model.parameters(), rate, **keywords), model, mu)


def step(optimizer, model, inputs=X):
    optimizer.zero_grad()
    model.train()(inputs).sin().mean().backward()
    optimizer.step()


def normalised(**options):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 4), nn.BatchNorm1d(4, **options), nn.Linear(4, 3))


@pytest.mark.parametrize("affine", [True, False])
def test_batch_norm_is_held_through_calls_of_train_until_mu_is_zero(affine):
    model = normalised(affine=affine)
    optimizer = sgd(model)
    step(optimizer, model)
    optimizer.consolidate(X)
    before = model[1].running_mean.clone()
    step(optimizer, model, X + 5)
    assert torch.equal(model[1].running_mean, before)
    torch.save(model, saved := io.BytesIO())
    assert b"wfcore" not in saved.getvalue()
    assert copy.deepcopy(model).train()[1].training
    twin, _ = both = copy.deepcopy((model, optimizer))
    assert not twin.train()[1].training, both
    optimizer.mu = 0
    assert model[1].training


def replica(rank, folder):
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    found = []
    for wrapped in (True, False):  # Accelerate wraps the model after the optimizer has been made
        torch.manual_seed(0)
        model = nn.parallel.DistributedDataParallel(smooth_net())
        optimizer = sgd(model if wrapped else model.module)
        optimizer.consolidate(X[:15] if rank else X[15:], noise="real")
        step(optimizer, model, X[rank::2] + 1)
        found.append(model.module.state_dict())
    torch.manual_seed(rank)
    optimizer = sgd(nn.Linear(6, 1, bias=False))
    optimizer.consolidate(X * (rank + 1), noise="real")
    torch.save((found, optimizer.sums["layers"]["weight"]), f"{folder}/{rank}")
    torch.distributed.destroy_process_group()


def test_data_parallel_replicas_step_as_one_process_with_all_the_data(tmp_path):
    script = "import sys, test_other_loops as t; t.replica(int(sys.argv[1]), sys.argv[2])"
    paths = os.pathsep.join(map(str, Path(__file__).parents[::2][:2]))
    commands = ([sys.executable, "-c", script, str(rank), tmp_path] for rank in (0, 1))
    ranks = [subprocess.Popen(each, env=os.environ | {"PYTHONPATH": paths}) for each in commands]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
    torch.manual_seed(0)
    optimizer = sgd(model := smooth_net())
    optimizer.consolidate(X, noise="real")
    step(optimizer, model, X + 1)
    for rank in (0, 1):
        found, own = torch.load(tmp_path / str(rank))
        torch.testing.assert_close(found, [model.state_dict()] * 2)
        torch.testing.assert_close(own, (rank + 1) ** 2 * X.T @ X / 40)  # these were no replicas


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
@pytest.mark.parametrize("momentum", [0, 0.5])
def test_a_distributed_checkpoint_resumes_exactly(tmp_path, momentum):
    model, twin = normalised(affine=False), normalised(affine=False)
    optimizer, second = sgd(model, momentum=momentum), sgd(twin, mu=1, momentum=momentum)
    step(optimizer, model)
    optimizer.consolidate(X)
    names = ("model_state_dict", "optim_state_dict")
    dcp.save(
        dict(zip(names, distributed.get_state_dict(model, optimizer), strict=True)),
        checkpoint_id=tmp_path,
    )
    loaded = dict(zip(names, distributed.get_state_dict(twin, second), strict=True))
    dcp.load(loaded, checkpoint_id=tmp_path)
    distributed.set_state_dict(twin, second, **loaded)
    step(optimizer, model, X + 1), step(second, twin, X + 1)
    torch.testing.assert_close(twin.state_dict(), model.state_dict(), atol=0, rtol=0)


def test_a_state_that_has_lost_its_curvature_is_refused():
    optimizer = sgd(smooth_net())
    optimizer.consolidate(X)
    with pytest.raises(InputError, match="lost its curvature"):
        optimizer.load_state_dict(
            {"state": {}, "param_groups": optimizer.state_dict()["param_groups"]}
        )


@pytest.mark.parametrize("kind", [WeightFriction, CurvatureFriction])
def test_a_checkpoint_of_the_first_release_resumes_exactly(kind):
    """This file is never regenerated: it stands for what users have stored."""
    stored = torch.load(Path(__file__).parents[2] / "stored" / "optimizers-d9b7d9e.pt")
    saved, model = stored[kind.__name__], smooth_net().insert(1, nn.LayerNorm(8))
    adam = torch.optim.Adam(model.parameters())
    optimizer = kind(adam, mu=0) if kind is WeightFriction else kind(adam, model, mu=0)
    model.load_state_dict(saved["model"]), optimizer.load_state_dict(saved["optimizer"])
    model(stored["inputs"]).sin().sum().backward()
    optimizer.step()
    torch.testing.assert_close(model.state_dict(), saved["next"])


@pytest.mark.parametrize("kind", [WeightFriction, CurvatureFriction])
def test_under_accelerate_mu_is_set_through_the_groups(kind):
    from accelerate import Accelerator

    ends = []
    for prepare in (Accelerator(cpu=True).prepare, lambda *parts: parts):
        model = normalised()
        adam = torch.optim.Adam(model.parameters(), 0.1)
        friction = kind(adam, mu=0) if kind is WeightFriction else kind(adam, model, mu=0)
        model, optimizer = prepare(model, friction)
        step(optimizer, model)
        if kind is CurvatureFriction:
            friction.consolidate(X, noise="real")
        for group in optimizer.param_groups:
            group["mu"] = 50
        step(optimizer, model, X + 1)
        assert friction.mu == 50
        ends.append(model.state_dict())
    torch.testing.assert_close(*ends)


def test_an_optimizer_with_a_second_set_of_weights_is_refused():
    class ScheduleFree(torch.optim.SGD):
        def train(self): ...
        def eval(self): ...

    with pytest.raises(InputError, match="second set of weights"):
        WeightFriction(ScheduleFree(smooth_net().parameters()), 1)


@pytest.mark.parametrize("outputs", [6, 4])
def test_a_transposed_layer_learns_as_a_linear_one_does(outputs):
    from transformers.pytorch_utils import Conv1D

    linear, conv = nn.Linear(6, outputs), Conv1D(outputs, 6)
    conv.load_state_dict({"weight": linear.weight.T, "bias": linear.bias})
    for layer in (linear, conv):
        optimizer = sgd(layer)
        optimizer.consolidate(X.cumsum(1), noise="real")
        step(optimizer, layer)
    torch.testing.assert_close([conv.weight.T, conv.bias], [linear.weight, linear.bias])


def test_each_parameter_of_gpt2_has_its_rule_printed():
    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_positions=8, n_embd=8, n_layer=1, n_head=2))
    model.transformer.ln_f.requires_grad_(False)
    optimizer, tokens = sgd(model), torch.randint(20, (30, 8))
    before = optimizer.rules()
    optimizer.consolidate(tokens, noise="real", attention_mask=torch.ones_like(tokens))
    assert optimizer.rules() == before
    kinds = {name.removeprefix("transformer."): rule.split()[0] for name, rule in before.items()}
    assert {kinds[name] for name in kinds if ".c_" in name} == {"matrix:"}
    assert (kinds["wte.weight"], kinds["h.0.ln_1.bias"], kinds["ln_f.bias"]) == (
        "scalar:",
        "scalar:",
        "not",
    )
    assert re.search(r"c_attn.weight +matrix: times \(I \+ 10 S\)", str(optimizer))


def test_attention_keeps_old_outputs_and_learns_new_ones():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(16, 2, 32, 0, batch_first=True).double()
    old, new = torch.randn(2, 2, 3, 16).double()
    optimizer = sgd(layer, mu=1e10, rate=1)
    optimizer.consolidate(old, noise="real")
    before = layer(old), layer(new), copy.deepcopy(layer.self_attn)
    step(optimizer, layer, new)
    torch.testing.assert_close(layer(old), before[0], atol=1e-6, rtol=0)
    for w, then in zip(layer.self_attn.parameters(), before[2].parameters(), strict=True):
        assert (w - then).abs().max() > 1e-4


@pytest.mark.parametrize("compute", [nn.utils.parametrizations.weight_norm, nn.utils.spectral_norm])
def test_a_computed_weight_is_refused_unless_it_is_frozen_or_free(compute):
    model = smooth_net()
    compute(model[0])
    for mu in (0, 10):
        with pytest.raises(InputError, match="'0', whose weight is computed"):
            sgd(model, mu)
    groups = [{"params": model[0].parameters(), "mu": 0}, {"params": model[2].parameters()}]
    CurvatureFriction(torch.optim.SGD(groups, 0.1), model).consolidate(X)
    model[0].requires_grad_(False)
    sgd(model).consolidate(X)


@pytest.mark.parametrize("kind", ["weight, plain SGD", "weight", "curvature"])
def test_small_steps_of_bfloat16_weights_add_up(kind):
    moved = []
    for dtype in (torch.float32, torch.bfloat16):
        model = nn.Embedding.from_pretrained(torch.full((1, 1), 1.0, dtype=dtype), freeze=False)
        inner = torch.optim.SGD(model.parameters(), 2**-5, momentum=0 if "plain" in kind else 1e-9)
        optimizer, token = (
            CurvatureFriction(inner, model) if kind == "curvature" else WeightFriction(inner, 5),
            torch.zeros(1, 1).long(),
        )
        if kind == "curvature":
            optimizer.consolidate(token, noise="real")
        for _ in range(100):
            optimizer.zero_grad()
            model(token).sum().backward()
            optimizer.step()
        moved.append(1 - model.weight.item())
    assert moved[1] == pytest.approx(moved[0], abs=2**-8)
    assert moved[0] > 0.09


def test_a_mask_stays_with_its_row_or_is_refused():
    class Masked(nn.Sequential):
        def forward(self, inputs, mask):
            return super().forward(inputs * mask)

    inputs = X.repeat(8, 1)
    optimizer, mask = sgd(model := Masked(nn.Linear(6, 3, bias=False))), inputs > 0
    optimizer.consolidate(inputs, noise="real", mask=mask)
    torch.testing.assert_close(optimizer.sums["layers"]["0.weight"], X.relu().T @ X.relu() / 40)
    with pytest.raises(InputError, match="mask has a row for each input"):
        optimizer.consolidate(inputs, mask=mask)
    with pytest.raises(InputError, match="mask has a row for each input"):
        wf.curvature.hessian(model, inputs, mask=mask)


@pytest.mark.parametrize("noise", ["uniform", "real"])
def test_consolidation_never_makes_a_large_tensor(monkeypatch, noise):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.size = max(
                [self.size, *(t.numel() for t in tree_leaves(result) if torch.is_tensor(t))]
            )
            return result

    for module in (wf.pseudopatterns, moments, wf.curvature.layers):
        monkeypatch.setattr(module, "MAX_VALUES", 50_000)
    optimizer, images = (
        sgd(nn.Sequential(nn.Conv2d(1, 16, 3), nn.Conv2d(16, 2, 3))),
        torch.rand(50, 1, 16, 16),
    )
    with Largest() as largest:
        optimizer.consolidate(images, noise=noise, patterns=1000)
    assert largest.size <= 50_000


@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (1, 100), (5, 1)])
@pytest.mark.parametrize("common", [0, 1000])
def test_the_examples_of_a_rare_class_leave_no_trace(distinct, copies, common):
    """S is the same whatever they are, but for the range of their values."""
    generator, found = torch.Generator().manual_seed(0), []
    others = torch.rand(common, 6, generator=generator)
    for _ in range(2):
        rare = torch.rand(distinct, 6, generator=generator)
        rare[0, :2] = torch.tensor([0, 1])
        labels = torch.tensor([0] * common + [1] * distinct * copies)
        optimizer, seeded = sgd(nn.Linear(6, 2)), torch.Generator().manual_seed(1)
        optimizer.consolidate(torch.cat([others, rare.repeat(copies, 1)]), labels, generator=seeded)
        found.append(optimizer.sums["layers"]["weight"])
    assert torch.equal(*found)


def test_rare_classes_that_are_many_share_one_gaussian():
    (only,) = wf.pseudopatterns.noise("class-matched", X, torch.arange(40) // 2).classes
    torch.testing.assert_close(only.mean, X.mean(0))
