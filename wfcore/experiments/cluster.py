"""joblib's Dask backend, connected to a scheduler."""

import contextlib
from collections.abc import Iterator
from typing import Any

from distributed import Client
from joblib._dask import DaskDistributedBackend

# joblib keeps twice this many jobs with the scheduler.
WIDTH = 128


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """Not the number of workers: more may join, and with one joblib would train here."""
        return WIDTH

    def submit(self, func: Any, callback: Any = None) -> Any:
        """joblib would wait for ever on a job that Dask gives up, as one that kills its workers."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future


@contextlib.contextmanager
def backend(address: str) -> Iterator[Any]:
    with Client(address, timeout=10, set_as_default=False) as client:
        yield _Backend(client=client)
