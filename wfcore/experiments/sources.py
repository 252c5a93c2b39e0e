"""Where an experiment's tasks come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wfcore import datasets
from wfcore.checks import InputError
from wfcore.experiments.fingerprint import fingerprint
from wfcore.folders import data_folder
from wfcore.tasks import Task


@dataclass(frozen=True)
class Images:
    """Built-in data sets, by name."""

    names: tuple[str, ...]
    sample: bool
    # Carried along, since a worker keeps the environment that it was started with.
    folder: Path = field(default_factory=data_folder)

    def load(self, seed: int) -> Sequence[Task]:
        return [datasets.load(name, sample=self.sample, folder=self.folder) for name in self.names]

    def checksums(self) -> dict[str, Any]:
        return {name: datasets.checksums(name, sample=self.sample) for name in self.names}


@dataclass(frozen=True, eq=False)
class Given:
    """A user's own tasks."""

    tasks: tuple[Task, ...]

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "Given":
        given = tuple(tasks)
        if not all(isinstance(task, Task) for task in given):
            raise InputError("Give each task as wfcore.Task(name, train=(x, y), test=(x, y)).")
        if len({task.name for task in given}) < len(given):
            raise InputError(f"Each task needs its own name: {[task.name for task in given]}.")
        return cls(given)

    def load(self, seed: int) -> Sequence[Task]:
        return self.tasks

    @cached_property
    def _checksums(self) -> dict[str, Any]:
        return {
            t.name: fingerprint([t.train.stored, t.train.labels, t.test.stored, t.test.labels])
            for t in self.tasks
        }

    def checksums(self) -> dict[str, Any]:
        return self._checksums
