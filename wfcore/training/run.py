"""What goes into a run, and what comes out."""

import dataclasses
import hashlib
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from torch import nn

from wfcore.methods import Method, Plain, Tensors
from wfcore.models import copied
from wfcore.modes import remember
from wfcore.tasks import Task
from wfcore.training.augmentation import Augmentation
from wfcore.training.optimizers import Schedule

VALIDATION_SHARE = 0.2


class TaskSource(typing.Protocol):
    """Loads tasks where they are needed, so that workers read their own data."""

    def load(self, seed: int) -> Sequence[Task]: ...

    def checksums(self) -> dict[str, Any]:
        """What identifies the data, under each task's name and in the tasks' order."""


class Optimizer(NamedTuple):
    """One of "sgd", "adam" and "adamw". Its state and its schedule start afresh at each task."""

    name: str
    rate: float
    momentum: float = 0.0
    weight_decay: float = 0.0
    schedule: Schedule = "constant"

    def chosen(self) -> dict[str, Any]:
        """Its fields, without those that are switched off."""
        defaults = self._field_defaults
        return {k: value for k, value in self._asdict().items() if value != defaults.get(k)}


@dataclass(frozen=True)
class Protocol:
    """What runs must have in common for a comparison between them to be fair."""

    tasks: TaskSource
    model: Callable[[], nn.Module]
    epochs: tuple[int, ...]
    batch_size: int
    held_out: float = VALIDATION_SHARE
    """The share of each task's training examples that is kept for validation."""
    resumable: bool = True
    """Whether a state dict holds all that the first task leaves in the model."""
    augmentation: Augmentation | None = None

    def training_size(self, examples: int) -> int:
        return examples - max(1, round(self.held_out * examples))

    def new_model(self) -> nn.Module:
        """Copied, since `model` may put one backbone into every network that it builds."""
        return remember(copied(self.model()))


@dataclass(frozen=True)
class Execution:
    """How a run is computed. This changes its result by rounding only."""

    device: str = "cpu"
    precision: str = "float32"
    """Also "bfloat16", and for the exact check "float64"."""
    path: str = "eager"


@dataclass(frozen=True)
class Run:
    """One method, one seed, one sequence of tasks."""

    protocol: Protocol
    execution: Execution
    method: Method
    first_optimizer: Optimizer
    optimizer: Optimizer
    seed: int
    tested: bool = True
    """False for a tuning run, which is scored only at its end, and never on test data."""
    kept: bool = False
    """Whether its final weights are wanted. Those of a single task are always kept."""

    def optimizer_in(self, task: int) -> Optimizer:
        return self.optimizer if task > 0 else self.first_optimizer

    def first_task(self) -> "Run | None":
        """The run that this one can continue from, and share with other arms."""
        alone = len(self.protocol.epochs) == 1 or not self.protocol.resumable
        return None if self.method.acts_on_first_task or alone else self.plain_first_task()

    def plain_first_task(self) -> "Run":
        protocol = dataclasses.replace(self.protocol, epochs=self.protocol.epochs[:1])
        return dataclasses.replace(
            self, protocol=protocol, method=Plain(), optimizer=self.first_optimizer, kept=False
        )

    def seed_for(self, purpose: str, task: int = 0) -> int:
        """An independent stream for each use of randomness, so that no use shifts another."""
        digest = hashlib.sha256(f"{self.seed} {purpose} {task}".encode()).digest()
        return int.from_bytes(digest[:7])


@dataclass
class Outcome:
    """What a run measured. Tasks count from 1 here, as in the published files."""

    accuracy: list[dict[str, Any]] = field(default_factory=list)
    """Rows of after_task, epoch, task, validation, test; accuracies in percent."""
    movement: list[dict[str, Any]] = field(default_factory=list)
    """Rows of task, low, high, count, moved: how far weights of each size moved in that task."""
    diverged: bool = False
    steps: int = 0
    seconds: float = 0.0
    paths: list[str] = field(default_factory=list)
    """How each task's step really ran."""
    environment: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    """The checksum of each file that the model or the method read."""
    weights: Tensors = field(default_factory=dict)
    """The final state dict, of a first task that other runs continue from, or of a kept run."""


def final_score(outcome: Outcome) -> float:
    """Mean validation accuracy over all tasks, at the end of the last."""
    end = outcome.accuracy[-1]["after_task"], outcome.accuracy[-1]["epoch"]
    return fmean(r["validation"] for r in outcome.accuracy if (r["after_task"], r["epoch"]) == end)
