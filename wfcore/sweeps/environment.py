"""The code, libraries and hardware behind a run."""

import platform
import shutil
import subprocess
from typing import Any

import numpy as np
import torch

from wfcore.folders import PACKAGE
from wfcore.training.devices import device_name


def _git(*arguments: str) -> str:
    done = subprocess.run(
        ["git", *arguments], cwd=PACKAGE, capture_output=True, text=True, check=False
    )
    return done.stdout.strip() if done.returncode == 0 else ""


def _commit() -> str | None:
    """The checkout's commit, marked if its code has been edited since."""
    if not ((PACKAGE.parent / ".git").exists() and shutil.which("git")):
        return None
    edited = _git("status", "--porcelain", "--", ".", "../book/src")
    return _git("rev-parse", "HEAD") + ("-edited" if edited else "")


def environment(device: str) -> dict[str, Any]:
    return {
        "commit": _commit(),
        "device": device_name(device),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
