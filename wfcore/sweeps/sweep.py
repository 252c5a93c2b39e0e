"""A sweep: search each grid on validation data, then run the best point on the reported seeds."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from wfcore.checks import InputError
from wfcore.sweeps.arms import Arm, Point
from wfcore.sweeps.dry_run import dry_run, is_resumable
from wfcore.sweeps.planning import TUNING_SEEDS, Plan
from wfcore.sweeps.workers import Store, execute, kind_of
from wfcore.training.run import Outcome, final_score

MAX_RUNS = 10_000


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
    if size > MAX_RUNS:
        raise InputError(
            f"This asks for {size:,} runs; the limit is {MAX_RUNS:,}. Use fewer seeds or grid "
            "points, or run a few arms at a time and add the results."
        )
    plan, store = _after_dry_runs(plan, arms), Store(plan.cached)

    def trials(cases: Sequence[tuple[Arm, Point, int]], label: str) -> list[Trial]:
        outcomes = execute([plan.run(*case) for case in cases], plan.pool, label, store)
        return [Trial(*case, outcome) for case, outcome in zip(cases, outcomes, strict=True)]

    tuning = trials([(*case, seed) for case in points for seed in TUNING_SEEDS], "tuning")
    chosen = [(arm, best_point(arm, _of(arm, tuning))) for arm in arms]
    reported = [(a, p, seed) for a, p in chosen if p is not None for seed in range(plan.seeds)]
    along = [(*case, seed) for case in points for seed in range(plan.grid_seeds)]
    tested = trials(reported + along, "reporting")
    split = len(reported)
    return [
        SweptArm(arm, point, _of(arm, tuning), _of(arm, tested[:split]), _of(arm, tested[split:]))
        for arm, point in chosen
    ]


def _after_dry_runs(plan: Plan, arms: Sequence[Arm]) -> Plan:
    """Refuses an arm that cannot train, and finds whether arms can share a first task."""
    runs = [(arm, plan.run(arm, point, 0)) for arm in arms for point in arm.points()]
    for arm, run in {kind_of(run): (arm, run) for arm, run in runs}.values():
        try:
            dry_run(run)
        except InputError as error:
            raise InputError(f"Arm {arm.name!r}: {error}") from error.__cause__
    resumable = False
    with contextlib.suppress(InputError):  # every method acts on the first task, and has to
        resumable = is_resumable(dry_run(runs[0][1].plain_first_task()))
    return replace(plan, protocol=replace(plan.protocol, resumable=resumable))


def _of(arm: Arm, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.arm is arm]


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
