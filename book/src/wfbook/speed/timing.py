"""Two sides take turns, and the median round counts."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

import torch

from wfcore.training.learner import Learner
from wfcore.training.loop import Data, prepare, train_epoch
from wfcore.training.paths import Eager


class Timing(NamedTuple):
    case: str
    peer: str
    precision: str
    ours_seconds: float
    peer_seconds: float
    warm_up_seconds: float
    """What our first round took beyond the others: mostly compilation."""
    memory_growth: float | None = None
    """Our peak memory as a multiple of the peer's, where that was measured."""


def fast_path(device: str) -> str:
    return "compiled" if device == "cpu" else "stacked"


def seconds(work: Callable[[], object], device: str) -> float:
    began = time.perf_counter()
    work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter() - began


def in_turns(
    ours: Callable[[], object], theirs: Callable[[], object], device: str, rounds: int
) -> tuple[float, float, float]:
    """Our time, theirs, and our warm-up. A first round comes before those that count."""
    first, *others = [(seconds(ours, device), seconds(theirs, device)) for _ in range(1 + rounds)]
    our_time, their_time = (median(side) for side in zip(*others, strict=True))
    return our_time, their_time, max(0.0, first[0] - our_time)


def train_untested(learner: Learner) -> tuple[Eager, Data]:
    """Every task, with no testing. Returns the last task's `prepare`."""
    run = learner.run
    for task, epochs in enumerate(run.protocol.epochs):
        prepared = prepare([learner], task)
        for _ in range(epochs):
            train_epoch([learner], *prepared)
        if prepared[0].name == "eager" and run.execution.path != "eager":
            raise RuntimeError(f"{run.method} left the {run.execution.path} path.")
    return prepared


def require_alike(case: str, ours: float, theirs: float, points: float) -> None:
    """A timing counts only if both sides end at the same accuracy."""
    if not abs(ours - theirs) <= points:
        raise RuntimeError(f"In {case!r} we reached {ours:.1f}% and the peer {theirs:.1f}%.")
