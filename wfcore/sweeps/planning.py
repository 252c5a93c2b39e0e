"""From checked options to a plan and its arms. Whatever can be refused is refused here."""

import importlib.util
import math
import os
import shutil
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import joblib
from torch import nn

from wfcore.checks import InputError, choice
from wfcore.methods import CurvatureFriction, Friction
from wfcore.sweeps.arms import Arm, Point
from wfcore.sweeps.pools import Pool
from wfcore.sweeps.settings import MAX_SEEDS, MAX_TASKS, Options
from wfcore.training.devices import available_device, has_bfloat16
from wfcore.training.run import (
    VALIDATION_SHARE,
    Execution,
    Optimizer,
    Protocol,
    Run,
    TaskSource,
)

# Reported seeds count from 0 and stop short of these.
TUNING_SEEDS = (MAX_SEEDS, MAX_SEEDS + 1)
DEFAULTS = {"seeds": 3, "grid_seeds": 0, "epochs": 10, "batch_size": 128, "first_rate": 0.001}
# Compiling costs some seconds and saves about a millisecond a step.
STEPS_WORTH_COMPILING = 5000


@dataclass(frozen=True)
class Plan:
    """Everything about a sweep but its arms."""

    protocol: Protocol
    execution: Execution
    first_optimizer: Optimizer
    seeds: int
    grid_seeds: int
    pool: Pool
    cached: bool
    keep_weights: bool = False

    def run(self, arm: Arm, point: Point, seed: int) -> Run:
        method, optimizer = arm.at(point)
        own = optimizer._replace(rate=arm.first_rate or optimizer.rate)
        first = own if arm.throughout or len(self.protocol.epochs) == 1 else self.first_optimizer
        tested = seed not in TUNING_SEEDS
        kept = self.keep_weights and tested
        return Run(self.protocol, self.execution, method, first, optimizer, seed, tested, kept)


def make_plan(
    source: TaskSource,
    model: Callable[[], nn.Module],
    options: Options,
    held_out: float = VALIDATION_SHARE,
) -> Plan:
    values = options.over(DEFAULTS).given()
    device = _cluster_device(options) if options.scheduler else available_device(options.device)
    tasks = source.load(0)
    if not 1 <= len(tasks) <= MAX_TASKS:
        raise InputError(f"A sequence holds 1 to {MAX_TASKS} tasks, not {len(tasks):,}.")
    epochs = values["epochs"] * len(tasks) if len(values["epochs"]) == 1 else values["epochs"]
    if len(epochs) != len(tasks):
        raise InputError(f"epochs must be one number or {len(tasks)}, one a task, not {epochs}.")
    if isinstance(model, nn.Module) or not callable(model):
        raise InputError(
            "Each seed needs fresh weights, so pass the model's class, or a function that builds "
            "it, and not an instance."
        )
    if small := [task.name for task in tasks if len(task.train) < 2]:
        raise InputError(f"Task {small[0]!r} needs two training examples: one is held out.")
    protocol = Protocol(source, model, epochs, values["batch_size"], held_out)
    batches = (math.ceil(protocol.training_size(len(t.train)) / protocol.batch_size) for t in tasks)
    steps = sum(n * per_epoch for n, per_epoch in zip(epochs, batches, strict=True))
    if options.precision == "bfloat16" and not options.scheduler and not has_bfloat16(device):
        warnings.warn(
            "torch has no fast bfloat16 on this device, so float32 would be quicker.",
            stacklevel=1,
        )
    cores = joblib.cpu_count(only_physical_cores=True)
    return Plan(
        protocol,
        Execution(device, options.precision or "float32", _path(options.path, device, steps)),
        Optimizer("adam", values["first_rate"]),
        seeds=values["seeds"],
        grid_seeds=min(values["grid_seeds"], values["seeds"]),
        pool=options.scheduler or options.workers or (cores if device == "cpu" else 1),
        cached=options.cache is not False,
    )


def _cluster_device(options: Options) -> str:
    """The workers' devices cannot be seen from here, so a GPU must be asked for."""
    if importlib.util.find_spec("distributed") is None:
        raise InputError("A scheduler needs Dask. In the repository, run: pip install '.[cluster]'")
    if options.workers is not None:
        raise InputError("workers counts local processes, so it cannot go with a scheduler.")
    return "cpu" if options.device in (None, "auto") else str(options.device)


def _path(path: str | None, device: str, steps: int) -> str:
    """Chosen from one run's size alone, so that a result does not depend on its sweep."""
    if path not in (None, "auto"):
        return path
    if device != "cpu":
        return "stacked"
    compilers = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", "cl"]
    worth_it = steps >= STEPS_WORTH_COMPILING and any(map(shutil.which, compilers))
    return "compiled" if worth_it else "eager"


def _has_friction(arm: Arm) -> bool:
    """An arm that is fixed at mu = 0 is a control, and stays one."""
    control = getattr(arm.method, "mu", None) == 0 and "mu" not in arm.grid
    return issubclass(arm.kind, Friction | CurvatureFriction) and not control


def choose_arms(options: Options, known: Mapping[str, Arm]) -> list[Arm]:
    """The arms that `options` names, with its mu and rates applied."""
    asked = options.arms or ()
    arms = [a if isinstance(a, Arm) else known[choice("arm", a, known)] for a in asked]
    if repeated := [name for name, n in Counter(arm.name for arm in arms).items() if n > 1]:
        raise InputError(f"Two arms are named {repeated[0]!r}. Give each its own name.")
    takers = {
        "mu": list(filter(_has_friction, arms)),
        "sgd_rate": [a for a in arms if a.optimizer == "sgd" and "rate" not in a.grid],
        "adam_rate": [a for a in arms if a.optimizer != "sgd" and "rate" not in a.grid],
    }
    chosen = {arm.name: arm for arm in arms}
    for name, value in options.given().items():
        if name in takers and not takers[name]:
            raise InputError(f"{name} would change nothing: it applies to none of {list(chosen)}.")
        for arm in (chosen[taker.name] for taker in takers.get(name, ())):
            grid = {**arm.grid, "mu": value}
            chosen[arm.name] = replace(arm, grid=grid) if name == "mu" else replace(arm, rate=value)
    return list(chosen.values())
