"""Our speed beside that of others, at the same work. It needs an otherwise idle machine."""

import importlib
import importlib.util
import sys

import pandas as pd

from wfbook.speed import timings
from wfcore.checks import InputError, choice, several
from wfcore.folders import results_folder
from wfcore.sweeps.environment import environment
from wfcore.sweeps.settings import Options, Settings
from wfcore.training.devices import available_device

PARTS = ("steps", "sizes", "optimizers", "strategies", "sweeps", "scaling")


def benchmark(asked: object = "steps", device: str | None = None) -> pd.DataFrame:
    """A row for each case of each part that is asked for, by name or as "all"."""
    names = several("parts", asked, lambda part: choice("part", part, (*PARTS, "all")))
    parts = [part for part in PARTS if {part, "all"} & {*names}]
    device = available_device(Options(device=device).device)
    if "strategies" in parts and importlib.util.find_spec("avalanche") is None:
        raise InputError("strategies needs Avalanche. In the repository: pip install '.[bench]'")
    if "scaling" in parts and sys.platform != "linux":
        raise InputError("scaling reads its peak memory from Linux. Name the other parts.")
    modules = [importlib.import_module(f"wfbook.speed.{part}") for part in parts]
    rows = pd.DataFrame([timing for module in modules for timing in module.cases(device)])
    place = environment(device)
    rows.insert(2, "device", place["device"])
    return rows.assign(torch=place["torch"], commit=place["commit"])


def of_preset(preset: str | None = None, device: str | None = None) -> pd.DataFrame:
    """What the notebook shows."""
    preset = Settings(preset=preset).preset
    if preset != "published":
        return benchmark("all" if preset == "paper" else "steps", device)
    if device is not None:
        raise InputError("The published preset times nothing, so it cannot take device.")
    return timings.load(results_folder())
