"""Trains whichever runs the cache lacks, singly or in stacks."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tqdm import tqdm

from wfcore.methods.base import hyperparameters
from wfcore.sweeps import cache
from wfcore.sweeps.keys import Keys
from wfcore.sweeps.pools import Job, Pool, finished, restart_workers
from wfcore.training.fingerprint import NoFingerprintError
from wfcore.training.run import Outcome, Run, final_score

LARGEST_STACK = 128
UNKEYED = "#"


def execute(runs: Sequence[Run], pool: Pool, label: str, store: "Store") -> list[Outcome]:
    """The outcome of each run. Shared first tasks, and repeated runs, are trained once."""
    names = [store.name(run) for run in runs]
    missing = {n: run for n, run in zip(names, runs, strict=True) if not store.has(n, run.kept)}
    firsts = {store.name(first): first for run in missing.values() if (first := run.first_task())}
    firsts = {name: run for name, run in firsts.items() if not store.has(name)}
    _train_all(firsts, store, pool, f"{label}, first task")
    _train_all(missing, store, pool, label)
    return [store.outcomes[name] for name in names]


class Store:
    """Outcomes by name. Weights stay on disk, unless their run is kept or is not cached."""

    def __init__(self, cached: bool) -> None:
        self.cached, self.keys = cached, Keys()
        self.outcomes: dict[str, Outcome] = {}
        self.unkeyed: dict[object, str] = {}

    def name(self, run: Run) -> str:
        try:
            return self.keys.of(run)
        except NoFingerprintError as reason:
            warnings.warn(
                f"Runs of {type(run.method).__name__} on this model are not cached, and train one "
                f"at a time, because {reason}, where a change could go unnoticed.",
                stacklevel=1,
            )
        floats = [v for v in hyperparameters(run.method).values() if isinstance(v, float)]
        identity = (kind_of(run), *floats, run.first_optimizer, run.optimizer, run.seed)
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


def _train_all(runs: dict[str, Run], store: Store, pool: Pool, label: str) -> None:
    if not runs:
        return

    def train_in(pool: Pool, groups: list[list[str]]) -> None:
        jobs = (
            Job(
                {name: runs[name] for name in names},
                [store.start_of(runs[name]) for name in names],
                None if pool == 1 else store.keys.code(runs[names[0]]),
            )
            for names in groups
        )
        for outcomes in finished(jobs, pool):
            for name, outcome in outcomes.items():
                store.put(name, outcome, runs[name].kept)
                if not outcome.diverged:
                    progress.set_postfix_str(
                        f"last: {final_score(outcome):.1f}% on validation", False
                    )
            progress.update(len(outcomes))

    def left() -> list[list[str]]:
        return [names for names in _jobs(runs) if names[0] not in store.outcomes]

    with tqdm(total=len(runs), desc=label, unit="run", smoothing=0) as progress:
        # Workers hand back what they have other code for. New ones import the edited files.
        for again in (False, True):
            keyed = [names for names in left() if not names[0].startswith(UNKEYED)]
            if pool != 1 and len(keyed) > (0 if isinstance(pool, str) else 1):
                if again:
                    restart_workers()
                train_in(pool, keyed)
        train_in(1, left())


def kind_of(run: Run) -> tuple[object, ...]:
    """Equal for runs of one sweep that differ only in their seeds, rates and float fields."""
    fields = hyperparameters(run.method)
    values = [
        value if isinstance(value, int | float | str) else (id(value),)
        for name, value in vars(run.method).items()
        if not isinstance(fields.get(name), float)
    ]
    optimizers = [(each.name, *each.chosen()) for each in (run.first_optimizer, run.optimizer)]
    shared = run.first_task() is not None
    return type(run.method), *values, *optimizers, shared, run.protocol.epochs, run.tested, run.kept


def _jobs(runs: dict[str, Run]) -> Iterator[list[str]]:
    """The names of the runs that train together."""
    stacks: dict[object, list[str]] = defaultdict(list)
    for name, run in runs.items():
        if run.execution.path != "stacked":
            yield [name]
            continue
        stacks[kind_of(run)].append(name)
    for names in stacks.values():
        yield from (names[at : at + LARGEST_STACK] for at in range(0, len(names), LARGEST_STACK))
