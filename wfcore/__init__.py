"""Weight friction (Liu 2019), and a bench on which to compare continual-learning methods."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wfcore.checks import InputError
    from wfcore.comparison import compare
    from wfcore.curvature.optimizer import CurvatureFriction
    from wfcore.experiments.running import run
    from wfcore.friction import WeightFriction
    from wfcore.methods import Friction, Method
    from wfcore.results.results import Results, published
    from wfcore.sweeps.arms import Arm
    from wfcore.tasks import Task

__all__ = [
    "Arm",
    "CurvatureFriction",
    "Friction",
    "InputError",
    "Method",
    "Results",
    "Task",
    "WeightFriction",
    "compare",
    "published",
    "run",
]

# Imported on first use: the optimizer should not wait for pandas, nor a table for torch.
_HOMES = {
    "Arm": "sweeps.arms",
    "CurvatureFriction": "curvature.optimizer",
    "Friction": "methods",
    "InputError": "checks",
    "Method": "methods",
    "Results": "results.results",
    "Task": "tasks",
    "WeightFriction": "friction",
    "compare": "comparison",
    "published": "results.results",
    "run": "experiments.running",
}
_MODULES = ("curvature", "datasets", "friction", "methods", "models", "pseudopatterns", "tasks")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"wfcore.{_HOMES[name]}"), name)
    if name in _MODULES:
        return importlib.import_module(f"wfcore.{name}")
    raise AttributeError(f"module 'wfcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
