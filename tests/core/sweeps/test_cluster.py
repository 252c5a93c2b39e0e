"""A real Dask scheduler and its workers, each a process of its own, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import wfcore as wf
from toys import TINY
from wfcore.experiments.catalogue import experiment
from wfcore.sweeps.settings import Settings

SWEEP = TINY | {"arms": "sgd,friction", "mu": "5,50", "seeds": 4, "workers": None}
CELL = """
import os, wfcore as wf
HOME = os.getpid()
class Crash(wf.Method):
    def end_task(self, stage):
        if os.getpid() != HOME:  # the dry run is made here
            os._exit(1)
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and two workers with two threads each and no cache."""
    file = tmp_path / "scheduler.json"
    elsewhere = {"WFCORE_CACHE": os.devnull}
    loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with contextlib.ExitStack() as stack:

        def start(role, *options):
            command = [sys.executable, "-m", "dask", role, f"--scheduler-file={file}"]
            process = subprocess.Popen([*command, *loopback, *options], env=os.environ | elsewhere)
            stack.callback(process.wait), stack.callback(process.kill)
            return process

        start("scheduler", "--port=0")
        options = "--no-nanny", "--nthreads=2", f"--local-directory={tmp_path}"
        workers = [start("worker", *options) for _ in range(2)]
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], workers


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cluster, tmp_path, trained):
    address, workers = cluster
    with ThreadPoolExecutor() as thread:
        sweep = thread.submit(wf.run, "setting1", scheduler=f" {address}/", **SWEEP)
        wait_for(lambda: len(list(tmp_path.glob("cache/*.safetensors"))) > 2 or sweep.done())
        assert not sweep.done()
        workers[0].kill()
        remote = sweep.result(timeout=120)
    assert not trained
    local = wf.run("setting1", cache=False, **SWEEP | {"workers": 1})
    assert all(remote.tables[name].equals(table) for name, table in local.tables.items())

    # A run that kills every worker it is given must end the sweep, and not hang it.
    exec(CELL, cell := {"__name__": "__main__"})
    crashing = SWEEP | {"arms": [wf.Arm("crash", cell["Crash"])], "mu": None, "seeds": 1}
    from distributed import Client, KilledWorker

    with Client(address, set_as_default=False) as client:
        client.run_on_scheduler(
            lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
        )
    with pytest.raises(KilledWorker):
        wf.run("setting1", scheduler=address, **crashing)


def test_workers_read_the_data_in_their_own_folder():
    plan, _ = experiment("setting1").plan(Settings(scheduler="127.0.0.1:1"))
    assert plan.protocol.tasks.folder is None


@pytest.mark.parametrize("address", ["8786", "localhost", "http://localhost:8787"])
def test_what_is_not_a_schedulers_address_is_refused(address):
    with pytest.raises(wf.InputError, match="tcp://HOST:8786"):
        Settings(scheduler=address)
