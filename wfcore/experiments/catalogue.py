"""The named experiments and their presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any

from wfcore.checks import InputError, choice
from wfcore.experiments.arms import BUILT_IN, Arm
from wfcore.experiments.planning import Plan, choose_arms, make_plan
from wfcore.experiments.settings import Settings
from wfcore.experiments.sources import Images
from wfcore.models import MLP

PAPER = {"seeds": 10, "grid_seeds": 3, "epochs": (50, 100), "widths": (256, 256, 256)}
QUICK = {"seeds": 2, "grid_seeds": 2, "epochs": (10, 20)}
QUICK_ARMS = ("adam", "sgd", "friction")
QUICK_MUS = (20, 50, 100)
MOST_WEIGHTS = 100_000_000


@dataclass(frozen=True)
class Experiment:
    """A sequence of tasks, the arms that are compared on it, and its departures from `PAPER`."""

    name: str
    tasks: tuple[str, ...]
    arms: tuple[Arm, ...]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Parameters without which it would not be this experiment."""

    def plan(self, settings: Settings) -> tuple[Plan, list[Arm]]:
        """Check `settings` against this experiment, before anything trains."""
        for name, value in settings.given().items():
            if self.fixed.get(name, value) != value:
                raise InputError(f"{self.name} always has {name} {self.fixed[name]}, not {value}.")
        settings, quick = settings.over(self.fixed), settings.preset != "paper"
        known = {arm.name: _quickened(arm) if quick else arm for arm in self.arms}
        names = [name for name in known if name in QUICK_ARMS or not quick]
        settings = settings.over(
            {"arms": names, **PAPER, **self.defaults, **(QUICK if quick else {})}
        )
        assert settings.widths is not None
        if (size := sum(a * b for a, b in pairwise((784, *settings.widths)))) > MOST_WEIGHTS:
            raise InputError(
                f"These widths make {size:,} weights; the limit is {MOST_WEIGHTS:,}. "
                "wfcore.compare takes a model of any size."
            )
        model = partial(MLP, settings.widths)
        plan = make_plan(Images(self.tasks, sample=quick), model, settings)
        return plan, choose_arms(settings, known)


def _quickened(arm: Arm) -> Arm:
    return replace(arm, grid={**arm.grid, "mu": QUICK_MUS}) if "mu" in arm.grid else arm


def _arms(*names: str, **grids: Mapping[str, Any]) -> tuple[Arm, ...]:
    """Built-in arms. A grid named here replaces the default, to keep the best point inside it."""
    return tuple(
        replace(BUILT_IN[name], grid=grids.get(name.replace("-", "_"), BUILT_IN[name].grid))
        for name in names or BUILT_IN
    )


def _as_written() -> tuple[Arm, ...]:
    """The stated rate of 0.01 everywhere, and each arm's own optimizer from the start."""
    arms = _arms("adam", "sgd", "friction", friction={"mu": (50, 100, 200, 500, 1000, 2000)})
    return tuple(replace(arm, rate=0.01, throughout=True) for arm in arms)


DIGITS_FIRST, CLOTHES_FIRST = ("MNIST", "Fashion-MNIST"), ("Fashion-MNIST", "MNIST")
STATED_RATE = {"first_rate": 0.01}

EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        Experiment("setting1", DIGITS_FIRST, _arms()),
        Experiment(
            "setting2",
            CLOTHES_FIRST,
            _arms(friction_tuned={"mu": (0, 10, 20, 50), "rate": (1e-4, 1e-3, 1e-2)}),
        ),
        Experiment(
            "setting1-as-written",
            DIGITS_FIRST,
            _as_written(),
            fixed=STATED_RATE,
        ),
        Experiment(
            "setting2-as-written",
            CLOTHES_FIRST,
            _as_written(),
            fixed=STATED_RATE,
        ),
        Experiment(
            "setting1-adam-first",
            DIGITS_FIRST,
            (replace(BUILT_IN["adam"], rate=0.01), BUILT_IN["friction"]),
            {"seeds": 3, "grid_seeds": 0},
            fixed=STATED_RATE,
        ),
        # The check on bfloat16: the same seeds in float32, at the mu that Setting 1 chose.
        Experiment(
            "setting1-float32",
            DIGITS_FIRST,
            _arms("sgd", "friction", friction={"mu": (50,)}),
            {"seeds": 3, "grid_seeds": 0},
            fixed={"precision": "float32"},
        ),
    )
}


def experiment(name: str) -> Experiment:
    return EXPERIMENTS[choice("experiment", name, EXPERIMENTS)]
