"""A user's own tasks, as a source of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wfcore.checks import InputError
from wfcore.inputs import require_one_scale
from wfcore.tasks import Task
from wfcore.training.fingerprint import fingerprint


@dataclass(frozen=True, eq=False)
class Given:
    tasks: tuple[Task, ...]

    @classmethod
    def of(cls, tasks: Sequence[Task]) -> "Given":
        given = tuple(tasks)
        if not all(isinstance(task, Task) for task in given):
            raise InputError("Give each task as wfcore.Task(name, train=(x, y), test=(x, y)).")
        if len({task.name for task in given}) < len(given):
            raise InputError(f"Each task needs its own name: {[task.name for task in given]}.")
        sources = {id(task.train.source): task for task in given}.values()
        require_one_scale({f"task {task.name!r}": task.train.source for task in sources})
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
