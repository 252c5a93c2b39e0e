"""A sweep: search each grid on validation data, then run the best point on the reported seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from wfcore.checks import InputError
from wfcore.experiments.arms import Arm, Point
from wfcore.experiments.planning import TUNING_SEEDS, Plan, build
from wfcore.experiments.workers import execute
from wfcore.training.run import Outcome

MOST_RUNS = 10_000


@dataclass(frozen=True)
class Trial:
    arm: Arm
    point: Point
    seed: int
    outcome: Outcome


@dataclass(frozen=True)
class SweptArm:
    arm: Arm
    chosen: Point | None
    """None if every point of the grid diverged."""
    tuning: list[Trial]
    reported: list[Trial]
    grid: list[Trial]
    """Every point on the first reported seeds. These draw the trade-off and choose nothing."""


def sweep(plan: Plan, arms: Sequence[Arm]) -> list[SweptArm]:
    points = [(arm, point) for arm in arms if len(arm.points()) > 1 for point in arm.points()]
    size = len(arms) * plan.seeds + len(points) * (len(TUNING_SEEDS) + plan.grid_seeds)
    if size > MOST_RUNS:
        raise InputError(
            f"This asks for {size:,} runs; the limit is {MOST_RUNS:,}. Use fewer seeds or grid "
            "points, or run a few arms at a time and add the results."
        )
    network = build(plan.protocol.model)
    for arm in arms:
        arm.at(arm.points()[0])[0].check_model(network, len(plan.protocol.epochs))
    tuning = _trials(plan, [(*case, seed) for case in points for seed in TUNING_SEEDS], "tuning")
    chosen = [(arm, best_point(arm, _of(arm, tuning))) for arm in arms]
    reported = [(a, p, seed) for a, p in chosen if p is not None for seed in range(plan.seeds)]
    along = [(*case, seed) for case in points for seed in range(plan.grid_seeds)]
    tested = _trials(plan, reported + along, "reporting")
    split = len(reported)
    return [
        SweptArm(arm, point, _of(arm, tuning), _of(arm, tested[:split]), _of(arm, tested[split:]))
        for arm, point in chosen
    ]


def _trials(plan: Plan, cases: Sequence[tuple[Arm, Point, int]], label: str) -> list[Trial]:
    runs = [plan.run(*case) for case in cases]
    outcomes = execute(runs, plan.pool, label, cached=plan.cached)
    return [Trial(*case, outcome) for case, outcome in zip(cases, outcomes, strict=True)]


def _of(arm: Arm, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.arm is arm]


def final_score(outcome: Outcome) -> float:
    """Mean validation accuracy over all tasks, at the end of the last."""
    end = outcome.accuracy[-1]["after_task"], outcome.accuracy[-1]["epoch"]
    return fmean(r["validation"] for r in outcome.accuracy if (r["after_task"], r["epoch"]) == end)


def best_point(arm: Arm, tuning: Sequence[Trial]) -> Point | None:
    """The point with the best score among those where no seed diverged, if there is one."""
    points = arm.points()
    if len(points) == 1:
        return points[0]
    scored = []
    for point in points:
        outcomes = [trial.outcome for trial in tuning if trial.point == point]
        if not any(outcome.diverged for outcome in outcomes):
            scored.append((fmean(map(final_score, outcomes)), point))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def at_edge(arm: Arm, point: Point) -> list[str]:
    """The searched numbers whose best value is their smallest or largest: shift those grids.

    Zero does not count. It switches a method off, and no grid can be shifted past that.
    """
    return [
        key
        for key, values in arm.grid.items()
        if len(values) > 1
        and all(type(value) in (int, float) for value in values)
        and point[key] in (min(values), max(values))
        and point[key] != 0
    ]
