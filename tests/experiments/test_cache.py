import errno
import os
import types

import pytest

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


@pytest.mark.parametrize("use", ["box.scale", "float(__import__('os').getenv('SCALE', 1))"])
def test_what_cannot_be_fingerprinted_is_not_cached(trained, use):
    arm = from_cell(CELL.replace("SCALE * g", f"{use} * g"), box=types.SimpleNamespace(scale=1))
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
        with pytest.raises(OSError, match="No space"):
            compare("sgd")
    assert len(list((tmp_path / "cache").iterdir())) == 3
    trained.clear()
    resumed = compare("sgd")
    assert len(trained) == 1
    assert resumed.accuracy.equals(compare("sgd", cache=False).accuracy)
