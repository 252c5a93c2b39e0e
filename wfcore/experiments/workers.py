"""Trains whichever runs the cache lacks, singly or in stacks."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tqdm import tqdm

from wfcore.experiments import cache
from wfcore.experiments.fingerprint import NoFingerprintError
from wfcore.experiments.pools import Job, Pool, finished
from wfcore.methods.base import hyperparameters
from wfcore.training.run import Outcome, Run

LARGEST_STACK = 128
UNKEYED = "#"


def execute(runs: Sequence[Run], pool: Pool, label: str, *, cached: bool = True) -> list[Outcome]:
    """The outcome of each run. Shared first tasks, and repeated runs, are trained once."""
    store = _Store(cached)
    names = [store.name(run) for run in runs]
    missing = {n: run for n, run in zip(names, runs, strict=True) if not store.has(n, run.kept)}
    firsts = {store.name(first): first for run in missing.values() if (first := run.first_task())}
    firsts = {name: run for name, run in firsts.items() if not store.has(name)}
    _train_all(firsts, store, pool, f"{label}, first task")
    _train_all(missing, store, pool, label)
    return [store.outcomes[name] for name in names]


class _Store:
    """Outcomes by name. Weights stay on disk, unless their run is kept or is not cached."""

    def __init__(self, cached: bool) -> None:
        self.cached = cached
        self.outcomes: dict[str, Outcome] = {}
        self.unkeyed: dict[object, str] = {}

    def name(self, run: Run) -> str:
        try:
            return cache.key(run)
        except NoFingerprintError as reason:
            warnings.warn(
                f"Runs of {type(run.method).__name__} on this model are not cached, and train one "
                f"at a time, because {reason}, where a change could go unnoticed.",
                stacklevel=1,
            )
        floats = [v for v in hyperparameters(run.method).values() if isinstance(v, float)]
        identity = (_kind(run), *floats, run.first_optimizer, run.optimizer, run.seed)
        return self.unkeyed.setdefault(identity, f"{UNKEYED}{len(self.unkeyed)}")

    def _on_disk(self, name: str) -> bool:
        return self.cached and not name.startswith(UNKEYED)

    def has(self, name: str, kept: bool = False) -> bool:
        unread = name not in self.outcomes and self._on_disk(name)
        if unread and (outcome := cache.load(name, weights=kept)):
            self.outcomes[name] = outcome
        return name in self.outcomes

    def put(self, name: str, outcome: Outcome, kept: bool) -> None:
        if self._on_disk(name):
            cache.store(name, outcome)
            outcome = outcome if kept else replace(outcome, weights={})
        self.outcomes[name] = outcome

    def start_of(self, run: Run) -> Outcome | None:
        """The run's first task. If that has left the cache meanwhile, the run trains it itself."""
        if (first := run.first_task()) is None:
            return None
        name = self.name(first)
        return cache.load(name, weights=True) if self._on_disk(name) else self.outcomes[name]


def _train_all(runs: dict[str, Run], store: _Store, pool: Pool, label: str) -> None:
    if not runs:
        return
    device = next(iter(runs.values())).execution.device

    def train_in(pool: Pool, groups: list[list[str]]) -> None:
        jobs = (
            Job({n: runs[n] for n in names}, [store.start_of(runs[n]) for n in names])
            for names in groups
        )
        for outcomes in finished(jobs, pool):
            for name, outcome in outcomes.items():
                store.put(name, outcome, runs[name].kept)
            progress.update(len(outcomes))

    with tqdm(total=len(runs), desc=label, unit="run", smoothing=0) as progress:
        keyed = [names for names in _jobs(runs) if not names[0].startswith(UNKEYED)]
        if keyed and (isinstance(pool, str) or (device == "cpu" and len(keyed) > 1)):
            train_in(pool, keyed)
        train_in(1, [names for names in _jobs(runs) if names[0] not in store.outcomes])


def _kind(run: Run) -> tuple[object, ...]:
    """Equal for runs of one sweep that differ only in their seeds, rates and float fields."""
    fields = hyperparameters(run.method)
    values = [
        value if isinstance(value, int | float | str) else (id(value),)
        for name, value in vars(run.method).items()
        if not isinstance(fields.get(name), float)
    ]
    optimizers = run.first_optimizer.name, run.optimizer.name
    shared = run.first_task() is not None
    return type(run.method), *values, *optimizers, shared, run.protocol.epochs, run.tested, run.kept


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
