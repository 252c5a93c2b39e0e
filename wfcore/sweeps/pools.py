"""Where jobs train: in this process, in a process for each core, or on a Dask cluster."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import joblib
from joblib.externals.loky import get_reusable_executor
from joblib.externals.loky.process_executor import TerminatedWorkerError

from wfcore.checks import InputError
from wfcore.sweeps.environment import environment
from wfcore.sweeps.keys import Keys
from wfcore.training.fingerprint import NoFingerprintError
from wfcore.training.loop import train
from wfcore.training.run import Outcome, Run

Pool = int | str
"""A number of processes, or the address of a Dask scheduler."""
# Training or building a model seeds torch's global generator, which a process's threads share.
_ONE_AT_A_TIME = threading.Lock()


class Job(NamedTuple):
    """Runs that train together, by their names in the cache."""

    runs: dict[str, Run]
    starts: list[Outcome | None]
    code: str | None
    """`Keys.code` of the first run, as the process that asks has it."""


def finished(jobs: Iterator[Job], pool: Pool) -> Iterator[dict[str, Outcome]]:
    """Each job's outcomes, as it ends. A local worker that finds other code returns none."""
    if pool == 1:
        yield from map(_train, jobs)
        return
    with contextlib.ExitStack() as stack:
        if isinstance(pool, str):
            from wfcore.sweeps import cluster  # an optional extra

            jobs = chain([first := next(jobs)], jobs)
            work, where = _on_a_cluster, stack.enter_context(cluster.connected(pool, first))
        else:
            work, where = functools.partial(_in_a_child, os.getpid()), {"n_jobs": pool}
        parallel = joblib.Parallel(**where, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(map(joblib.delayed(work), jobs))
        except TerminatedWorkerError as error:
            raise ChildProcessError(
                "A worker was killed, perhaps for want of memory. Run this again, with fewer "
                "workers if need be: the runs that had finished are in the cache."
            ) from error


def restart_workers() -> None:
    get_reusable_executor(reuse=True).shutdown()


def _train(job: Job) -> dict[str, Outcome]:
    runs = list(job.runs.values())
    keep = runs[0].kept or len(runs[0].protocol.epochs) == 1
    with _ONE_AT_A_TIME:
        outcomes = train(runs, job.starts, keep_weights=keep)
    place = environment(runs[0].execution.device)
    return {n: replace(o, environment=place) for n, o in zip(job.runs, outcomes, strict=True)}


def _has_the_same_code(job: Job) -> bool:
    """A worker imports modules itself, and may find other code than the caller has in memory."""
    try:
        with _ONE_AT_A_TIME:
            return Keys().code(next(iter(job.runs.values()))) == job.code
    except NoFingerprintError:
        return False


def _in_a_child(parent: int, job: Job) -> dict[str, Outcome]:
    if os.getpid() != parent:
        _exit_with_parent()
    return _train(job) if _has_the_same_code(job) else {}


def _on_a_cluster(job: Job) -> dict[str, Outcome]:
    if not _has_the_same_code(job):
        raise InputError(
            "A worker has another version of wfcore, of torch, or of your own modules or "
            "checkpoints. Install the same ones there, and restart it."
        )
    return _train(job)


@functools.cache
def _exit_with_parent() -> None:
    """loky's workers would otherwise train on after their parent is killed."""
    import psutil

    parent = psutil.Process(os.getppid())

    def watch() -> None:
        # Windows goes on giving a dead parent's id, and elsewhere a dead parent may be a zombie.
        while parent.is_running() and os.getppid() == parent.pid:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
