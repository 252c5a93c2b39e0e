"""What a named experiment is, and how its presets and a user's parameters make a plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from wfcore.checks import InputError
from wfcore.models import MAX_WEIGHTS, MLP
from wfcore.sweeps.arms import BUILT_IN, Arm
from wfcore.sweeps.planning import Plan, choose_arms, make_plan
from wfcore.sweeps.settings import Settings
from wfcore.training.run import VALIDATION_SHARE, TaskSource

QUICK_MUS = (20, 50, 100)


@dataclass(frozen=True)
class Experiment:
    """A sequence of tasks, and the arms that are compared on it."""

    name: str
    source: Callable[[int, bool], TaskSource]
    """From the number of tasks, and whether to use the sample."""
    arms: tuple[Arm, ...]
    paper: Mapping[str, Any]
    """The parameters of the `paper` preset."""
    quick: Mapping[str, Any]
    """Where the `quick` preset departs from them."""
    quick_points: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By arm: a rate, and any other values, that the `quick` preset takes in place of a search."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Parameters without which it would not be this experiment."""
    model: Callable[[Sequence[int]], nn.Module] = MLP
    held_out: float = VALIDATION_SHARE
    throughout: bool = False
    """Whether other built-in arms train the first task with their own optimizer."""
    extra_arms: tuple[Arm, ...] = ()
    """Arms that other chapters publish on these tasks. They run only when asked for by name."""

    def known(self) -> dict[str, Arm]:
        """The arms that can be asked for by name: its own, and the other built-in ones."""
        others = {k: replace(arm, throughout=self.throughout) for k, arm in BUILT_IN.items()}
        return others | {arm.name: arm for arm in (*self.arms, *self.extra_arms)}

    def plan(self, settings: Settings) -> tuple[Plan, list[Arm]]:
        """Check `settings` against this experiment, before anything trains."""
        for name, value in settings.given().items():
            if self.fixed.get(name, value) != value:
                raise InputError(f"{self.name} always has {name} {self.fixed[name]}, not {value}.")
        settings, quick = settings.over(self.fixed), settings.preset != "paper"
        known = {k: self._quickened(arm) if quick else arm for k, arm in self.known().items()}
        names = [arm.name for arm in self.arms]
        settings = settings.over({"arms": names, **self.paper, **(self.quick if quick else {})})
        assert settings.widths is not None
        assert settings.tasks is not None
        model = partial(self.model, settings.widths)
        with torch.device("meta"):
            size = sum(w.numel() for w in model().parameters())
        if size > MAX_WEIGHTS:
            raise InputError(
                f"These widths make {size:,} weights; the limit is {MAX_WEIGHTS:,}. "
                "wfcore.compare takes a model of any size."
            )
        source: Any = self.source(settings.tasks, quick)
        source = replace(source, folder=None) if settings.scheduler else source
        plan = make_plan(source, model, settings, self.held_out)
        return plan, choose_arms(settings, known)

    def _quickened(self, arm: Arm) -> Arm:
        if arm.name in self.quick_points:
            point = dict(self.quick_points[arm.name])
            return replace(arm, rate=point.pop("rate"), grid=point)
        return replace(arm, grid={**arm.grid, "mu": QUICK_MUS}) if "mu" in arm.grid else arm
