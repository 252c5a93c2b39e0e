"""Our speed beside that of others, at the same work. It needs an otherwise idle machine."""

import importlib
import importlib.util
from collections.abc import Sequence

import pandas as pd

from wfcore.checks import InputError
from wfcore.experiments.environment import environment

PARTS = ("steps", "optimizers", "strategies", "sweeps")


def benchmark(device: str, parts: Sequence[str]) -> pd.DataFrame:
    """A row for each case of each part."""
    if "strategies" in parts and importlib.util.find_spec("avalanche") is None:
        raise InputError("strategies needs Avalanche. In the repository: pip install '.[bench]'")
    modules = [importlib.import_module(f"wfcore.benchmark.{part}") for part in parts]
    rows = pd.DataFrame([timing for module in modules for timing in module.cases(device)])
    rows.insert(2, "device", environment(device)["device"])
    return rows.assign(torch=environment(device)["torch"])
