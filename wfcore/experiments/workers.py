"""Trains whichever runs the cache lacks: a process per core, or stacks on a GPU."""

import functools
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import joblib
from tqdm import tqdm

from wfcore.experiments import cache
from wfcore.experiments.environment import environment
from wfcore.methods.base import hyperparameters
from wfcore.training.loop import train
from wfcore.training.run import Outcome, Run

LARGEST_STACK = 128


def execute(runs: Sequence[Run], workers: int, label: str, *, cached: bool = True) -> list[Outcome]:
    """The outcome of each run. Shared first tasks, and repeated runs, are trained once."""
    store = _Store(cached)
    names = [store.name(run) for run in runs]
    missing = {name: run for name, run in zip(names, runs, strict=True) if not store.has(name)}
    firsts = {store.name(first): first for run in missing.values() if (first := run.first_task())}
    firsts = {name: run for name, run in firsts.items() if not store.has(name)}
    _train_all(firsts, store, workers, f"{label}, first task")
    _train_all(missing, store, workers, label)
    return [store.outcomes[name] for name in names]


class _Store:
    """Outcomes by name. Weights stay on disk, unless their run cannot be cached."""

    def __init__(self, cached: bool) -> None:
        self.cached = cached
        self.outcomes: dict[str, Outcome] = {}
        self.unkeyed: dict[object, str] = {}

    def name(self, run: Run) -> str:
        if self.cached and (key := cache.key(run)):
            return key
        floats = [v for v in hyperparameters(run.method).values() if isinstance(v, float)]
        identity = (_kind(run), *floats, run.first_optimizer, run.optimizer, run.seed)
        return self.unkeyed.setdefault(identity, f"#{len(self.unkeyed)}")

    def has(self, name: str) -> bool:
        if name not in self.outcomes and name[0] != "#" and (outcome := cache.load(name)):
            self.outcomes[name] = outcome
        return name in self.outcomes

    def put(self, name: str, outcome: Outcome) -> None:
        if name[0] != "#":
            cache.store(name, outcome)
            outcome = replace(outcome, weights={})
        self.outcomes[name] = outcome

    def start_of(self, run: Run) -> Outcome | None:
        if (first := run.first_task()) is None:
            return None
        name = self.name(first)
        if name[0] == "#":
            return self.outcomes[name]
        if (outcome := cache.load(name, weights=True)) is None:
            raise RuntimeError("The cache was cleared during the sweep. Run it again.")
        return outcome


def _train_all(runs: dict[str, Run], store: _Store, workers: int, label: str) -> None:
    if not runs:
        return
    jobs = list(_jobs(runs))
    device = next(iter(runs.values())).execution.device
    in_process = device != "cpu" or len(jobs) == 1
    calls = (
        joblib.delayed(_job)(
            os.getpid(), {n: runs[n] for n in names}, [store.start_of(runs[n]) for n in names]
        )
        for names in jobs
    )
    pool = joblib.Parallel(
        n_jobs=1 if in_process else workers, return_as="generator_unordered", batch_size=1
    )
    with tqdm(total=len(runs), desc=label, unit="run", smoothing=0) as progress:
        for finished in pool(calls):
            for name, outcome in finished.items():
                store.put(name, replace(outcome, environment=environment(device)))
            progress.update(len(finished))


def _kind(run: Run) -> tuple[object, ...]:
    """Equal for runs of one sweep that differ only in their seeds, rates and float fields."""
    fields = [
        float if isinstance(v, float) else v if isinstance(v, int | str) else (id(v),)
        for v in hyperparameters(run.method).values()
    ]
    optimizers = run.first_optimizer.name, run.optimizer.name
    shared = run.first_task() is not None
    return type(run.method), *fields, *optimizers, shared, run.protocol.epochs, run.tested


def _jobs(runs: dict[str, Run]) -> Iterator[list[str]]:
    """The names of the runs that train together."""
    stacks: dict[object, list[str]] = defaultdict(list)
    for name, run in runs.items():
        if run.execution.path != "stacked":
            yield [name]
            continue
        stacks[_kind(run)].append(name)
    for names in stacks.values():
        yield from (names[at : at + LARGEST_STACK] for at in range(0, len(names), LARGEST_STACK))


def _job(parent: int, runs: dict[str, Run], starts: list[Outcome | None]) -> dict[str, Outcome]:
    if os.getpid() != parent:
        _exit_with_parent()
    group = list(runs.values())
    outcomes = train(group, starts, keep_weights=len(group[0].protocol.epochs) == 1)
    return dict(zip(runs, outcomes, strict=True))


@functools.cache
def _exit_with_parent() -> None:
    """loky's workers would otherwise train on after their parent is killed."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
