"""Notes the files that a run reads, so that the cache can tell when one has changed."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from wfcore.training.fingerprint import LIBRARY_FOLDERS

_noted: ContextVar[dict[str, str | None] | None] = ContextVar("noted", default=None)


def checksum(path: str) -> str | None:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@contextlib.contextmanager
def noting(files: dict[str, str | None] | None) -> Iterator[None]:
    """Put the checksum of each file that Python opens for reading in `files`. None pauses that."""
    if files is not None:
        _listen()
    token = _noted.set(files)
    try:
        yield
    finally:
        _noted.reset(token)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := _noted.get()) is None:
        return
    name, _, flags = arguments
    if isinstance(name, int) or flags & (os.O_WRONLY | os.O_TRUNC):
        return
    path = Path(os.fsdecode(name)).absolute()
    # Code counts by its fingerprint, and the system's files are not inputs.
    elsewhere = (*LIBRARY_FOLDERS, "/proc", "/sys", "/dev")
    if path.suffix in (".py", ".pyc") or any(map(path.is_relative_to, elsewhere)):
        return
    if str(path) not in files and (path.is_file() or not path.exists()):
        with noting(None):
            files[str(path)] = checksum(str(path))
