"""Real sweeps, in processes of their own, that are interrupted or share a cache."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import wfcore as wf

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
OPTIONS = {"arms": "sgd", "seeds": 8, "epochs": "1,5", "widths": 16, "device": "cpu"}


def start(*extra):
    command = [sys.executable, "-m", "wfcore", "run", "setting1", *extra]
    command += [f"--{name}={value}" for name, value in OPTIONS.items()]
    return subprocess.Popen(
        command,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    )


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("fault", ["SIGKILL", "Ctrl-C", "a killed worker"])
def test_a_stopped_sweep_leaves_no_worker_and_resumes(tmp_path, trained, fault):
    with start("--workers=2") as sweep:
        while len(list(tmp_path.glob("cache/*.safetensors"))) < 9 and sweep.poll() is None:
            time.sleep(0.01)
        children = psutil.Process(sweep.pid).children()
        if fault == "SIGKILL":
            sweep.kill()
        elif fault == "Ctrl-C":
            os.killpg(sweep.pid, signal.SIGINT)
        else:
            next(child for child in children if "LokyProcess" in str(child.cmdline())).kill()
        message = sweep.communicate(timeout=60)[1]
    assert sweep.returncode != 0
    assert ("A worker was killed" in message) == (fault == "a killed worker")
    psutil.wait_procs([child for child in children if alive(child)], timeout=3)
    assert not any(map(alive, children))
    resumed = wf.run("setting1", workers=1, **OPTIONS)
    assert 0 < len(trained) < 8
    assert resumed.accuracy.equals(wf.run("setting1", workers=1, cache=False, **OPTIONS).accuracy)


def test_two_sweeps_share_a_cache_whose_path_has_spaces_and_accents(tmp_path, monkeypatch):
    monkeypatch.setenv("WFCORE_CACHE", str(tmp_path / "café au lait"))
    folder = tmp_path / "résultats 1"
    sweeps = [start("--workers=1", f"--output={folder}") for _ in range(2)]
    for sweep in sweeps:
        sweep.communicate(timeout=120)
        assert sweep.returncode == 0
    alone = wf.run("setting1", workers=1, cache=False, **OPTIONS)
    assert wf.Results.load(folder).accuracy.equals(alone.accuracy)
    assert len(list((tmp_path / "café au lait").iterdir())) == 16
