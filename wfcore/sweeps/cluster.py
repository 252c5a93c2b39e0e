"""joblib's Dask backend, connected to a scheduler."""

import contextlib
from collections.abc import Iterator
from typing import Any

import cloudpickle
from distributed import Client
from joblib._dask import DaskDistributedBackend

# How much may wait at the scheduler. A job carries a user's own tasks with it.
MAX_JOBS, MAX_BYTES = 256, 2**31


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """Not the number of workers: more may join, and with one joblib would train here."""
        return MAX_JOBS

    def submit(self, func: Any, callback: Any = None) -> Any:
        """joblib would wait for ever on a job that Dask gives up, as one that kills its workers."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future


@contextlib.contextmanager
def connected(address: str, job: Any) -> Iterator[dict[str, Any]]:
    """The arguments of `joblib.Parallel`, for jobs of about this one's size."""
    waiting = min(MAX_JOBS, max(2, MAX_BYTES // len(cloudpickle.dumps(job))))
    with Client(address, timeout=10, set_as_default=False) as client:
        yield {"backend": _Backend(client=client), "pre_dispatch": waiting}
