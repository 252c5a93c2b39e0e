import errno
import importlib
import os
import shutil
import subprocess
import sys
import threading
import types
from pathlib import Path

import pytest
import safetensors.torch
import torch

import wfcore as wf
from toys import HERE, smooth_net, toy_tasks

CELL = """
import torch, wfcore as wf
import functools, typing
SCALE = 0.5
class Shape(typing.NamedTuple):
    size: int
    def shift(self):
        return 0 * self.size
@functools.wraps(torch.nn.functional.relu)
def helper(g, power=1):
    return SCALE * g**power + SHAPE.shift() + helper.extra
SHAPE, helper.extra = Shape(1), 0
class Mine(wf.Method):
    strength: float = 1.0
    @torch.no_grad()
    def gradient(self, step, gradient):
        return {name: helper(g) for name, g in gradient.items()}
"""


def compare(*arms, tasks=None, model=smooth_net, **parameters):
    return wf.compare(tasks or toy_tasks(), model, arms, **HERE | parameters)


def from_cell(source, **names):
    """An arm whose class has no source file, as in a notebook."""
    namespace = {"__name__": "__main__", **names}
    exec(source, namespace)
    return wf.Arm("mine", namespace["Mine"])


@pytest.mark.filterwarnings("error")
def test_a_finished_run_is_not_trained_again(trained):
    first = compare(from_cell(CELL))
    trained.clear()
    again = compare(from_cell("\n# A new comment.\n" + CELL))
    assert not trained
    assert first.records == again.records


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("helper(g) for", "-helper(g) for"),
        ("SCALE = 0.5", "SCALE = 0.25"),
        ("SCALE * g", "SCALE + g"),
        ("power=1", "power=3"),
        ("= 1.0", "= 2.0"),
        ("0 * self.size", "1 * self.size"),
        ("Shape(1), 0", "Shape(1), 1"),
    ],
)
def test_an_edited_method_is_trained_again(trained, old, new):
    compare(from_cell(CELL))
    trained.clear()
    compare(from_cell(CELL.replace(old, new)))
    assert [len(run.protocol.epochs) for run in trained] == [2, 2]  # the first task still stands


def test_other_data_models_and_settings_are_trained_again(trained):
    compare("sgd")
    tasks = toy_tasks()
    tasks[1].train.inputs[0, 0] += 1
    changes = [{"tasks": tasks}, {"model": lambda: smooth_net()[:1]}, {"batch_size": 17}]
    changes += [{"sgd_rate": 0.02}, {"first_rate": 0.02}, {"epochs": (2, 3)}, {"path": "stacked"}]
    for change in [*changes, {"precision": "bfloat16"}]:
        trained.clear()
        compare("sgd", **change)
        assert trained, change


@pytest.mark.parametrize("use", ["(lock and 1)", "float(__import__('os').getenv('SCALE', 1))"])
def test_what_cannot_be_fingerprinted_is_not_cached(trained, use):
    arm = from_cell(CELL.replace("SCALE * g", f"{use} * g"), lock=threading.Lock())
    for _ in range(2):
        trained.clear()
        with pytest.warns(UserWarning, match="not cached"):
            compare(arm)
    assert len(trained) == 2


@pytest.mark.parametrize("keep", [0, 20, -1])
def test_truncated_entries_are_trained_again(tmp_path, keep):
    whole = compare("sgd")
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:keep])
    assert compare("sgd").accuracy.equals(whole.accuracy)


def test_a_full_disk_loses_no_finished_run(tmp_path, monkeypatch, trained):
    def full(descriptor):
        if len(trained) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=f"{tmp_path}.*No space.*WFCORE_CACHE"):
            compare("sgd")
    assert len(list((tmp_path / "cache").iterdir())) == 3
    trained.clear()
    resumed = compare("sgd")
    assert len(trained) == 1
    assert resumed.accuracy.equals(compare("sgd", cache=False).accuracy)


@pytest.mark.filterwarnings("error")
def test_any_object_that_a_hook_uses_counts_by_its_content(trained):
    for scale, runs in ((1, 4), (1, 0), (2, 2)):
        trained.clear()
        compare(
            from_cell(
                CELL.replace("SCALE * g", "box.scale * g"), box=types.SimpleNamespace(scale=scale)
            )
        )
        assert len(trained) == runs


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reader", ["in its last epoch", "outside Python"])
def test_a_run_that_read_a_file_is_trained_again_when_the_file_changes(tmp_path, trained, reader):
    file = tmp_path / "factor"

    class FromAFile(wf.Method):
        def draw(self, stage, steps):
            if reader == "outside Python":
                factor = safetensors.torch.load_file(file)["factor"]
            else:
                factor = safetensors.torch.load(file.read_bytes())["factor"] if stage.epoch else 1
            return {"factor": torch.ones(steps) * factor}

        def loss(self, step, loss):
            return loss * step.draws["factor"]

    for factor, runs in ((1, 4), (1, 0), (9, 2)):
        safetensors.torch.save_file({"factor": torch.tensor(factor)}, file)
        trained.clear()
        results = compare(wf.Arm("mine", FromAFile))
        assert len(trained) == runs
    assert results.accuracy.equals(compare(wf.Arm("mine", FromAFile), cache=False).accuracy)


def test_an_edited_module_counts_however_it_is_reached(tmp_path, monkeypatch, trained):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late_import.py").write_text("LATE = 1")
    cell = CELL.replace(
        "    return SCALE", "    from late_import import LATE\n    return 0 * LATE + SCALE"
    )
    compare(from_cell(cell))
    trained.clear()
    importlib.import_module("late_import").LATE = 2
    compare(from_cell(cell))
    assert len(trained) == 2


@pytest.mark.parametrize("path", ["eager", "compiled"])
def test_code_of_wfcore_that_is_replaced_in_memory_poisons_nothing(monkeypatch, path):
    """IPython's autoreload replaces the code inside the old function."""
    arm = wf.Arm("mine", wf.Friction(1), rate=0.5)
    right = compare(arm, cache=False, path=path)
    with monkeypatch.context() as patch:
        patch.setattr(wf.friction._like, "__code__", (lambda w, g: 0 * g).__code__)
        assert compare(arm, path=path).tables["weights"]["moved"].max() == 0
    assert compare(arm, path=path).accuracy.equals(right.accuracy)


def test_an_edit_to_where_the_tasks_come_from_is_noticed(tmp_path):
    package = shutil.copytree(Path(wf.__file__).parent, tmp_path / "wfcore")
    script = (
        "import wfcore; print(wfcore.run('setting3', arms='sgd', seeds=1, tasks=2, "
        "widths=8, batch_size=500, workers=1).accuracy.accuracy.sum())"
    )

    def total():
        done = subprocess.run(
            [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True
        )
        return float(done.stdout)

    before, source = total(), package / "experiments" / "sources.py"
    source.write_text(source.read_text().replace("self.count, seed)", "self.count, seed + 1)"))
    assert total() != before


@pytest.mark.filterwarnings("error")
def test_a_pretrained_model_is_cached_and_follows_its_checkpoint(tmp_path, trained):
    from transformers import ResNetConfig, ResNetModel

    def pretrain():
        config = ResNetConfig(
            num_channels=6, embedding_size=4, hidden_sizes=[8], depths=[1], layer_type="basic"
        )
        ResNetModel(config).save_pretrained(tmp_path / "resnet")

    class Classifier(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.backbone = ResNetModel.from_pretrained(tmp_path / "resnet").requires_grad_(False)
            self.head = torch.nn.Linear(8, 3)

        def forward(self, inputs):
            return self.head(self.backbone(inputs[..., None, None]).pooler_output.flatten(1))

    pretrain()
    first = compare("sgd", model=Classifier, workers=2, keep_weights=True)
    assert not trained  # the workers did it
    saved = safetensors.torch.load_file(tmp_path / "resnet" / "model.safetensors")
    assert all(torch.equal(first.weights["sgd"][0][f"backbone.{k}"], w) for k, w in saved.items())
    compare("sgd", model=Classifier, keep_weights=True)
    assert not trained
    pretrain()
    second = compare("sgd", model=Classifier, keep_weights=True)
    assert len(trained) == 4
    assert first.protocol()["model"] != second.protocol()["model"]
