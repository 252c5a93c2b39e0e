"""Grid search on validation data, with seeds that are never reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from wfcore.experiments.arms import Arm, Point
from wfcore.experiments.workers import execute
from wfcore.training.run import Execution, Optimizer, Outcome, Protocol, Run

# Reported seeds count from 0 and stop short of these.
TUNING_SEEDS = (1000, 1001)


@dataclass(frozen=True)
class Plan:
    """Everything about a sweep but its arms."""

    protocol: Protocol
    execution: Execution
    first_optimizer: Optimizer
    seeds: int
    grid_seeds: int
    workers: int

    def run(self, arm: Arm, point: Point, seed: int) -> Run:
        method, optimizer = arm.at(point)
        first = optimizer if arm.throughout else self.first_optimizer
        tested = seed not in TUNING_SEEDS
        return Run(self.protocol, self.execution, method, first, optimizer, seed, tested)


@dataclass(frozen=True)
class Trial:
    arm: Arm
    point: Point
    seed: int
    outcome: Outcome


def trials(plan: Plan, cases: Sequence[tuple[Arm, Point, int]], label: str) -> list[Trial]:
    outcomes = execute([plan.run(*case) for case in cases], plan.workers, label)
    return [Trial(*case, outcome) for case, outcome in zip(cases, outcomes, strict=True)]


def search(plan: Plan, arms: Sequence[Arm]) -> list[Trial]:
    """Every point of each arm that has more than one, on the tuning seeds."""
    searched = [arm for arm in arms if len(arm.points()) > 1]
    cases = [(a, point, seed) for a in searched for point in a.points() for seed in TUNING_SEEDS]
    return trials(plan, cases, "tuning")


def final_score(outcome: Outcome) -> float:
    """Mean validation accuracy over all tasks, at the end of the last."""
    end = outcome.accuracy[-1]["after_task"], outcome.accuracy[-1]["epoch"]
    return fmean(r["validation"] for r in outcome.accuracy if (r["after_task"], r["epoch"]) == end)


def best_point(arm: Arm, tried: Sequence[Trial]) -> Point | None:
    """The point with the best score among those where no seed diverged, if there is one."""
    points = arm.points()
    if len(points) == 1:
        return points[0]
    scored = []
    for point in points:
        outcomes = [t.outcome for t in tried if t.arm.name == arm.name and t.point == point]
        if not any(outcome.diverged for outcome in outcomes):
            scored.append((fmean(map(final_score, outcomes)), point))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def at_edge(arm: Arm, point: Point) -> list[str]:
    """The searched numbers whose best value is their smallest or largest: shift those grids."""
    return [
        key
        for key, values in arm.grid.items()
        if len(values) > 1
        and isinstance(point[key], int | float)
        and not isinstance(point[key], bool)
        and point[key] in (min(values), max(values))
    ]
