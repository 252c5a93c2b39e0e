"""Where an experiment's tasks come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wfcore import datasets
from wfcore.folders import data_folder
from wfcore.tasks import Task, permuted, split

PAIRS = ((0, 1), (2, 3), (4, 5), (6, 7), (8, 9))


@dataclass(frozen=True)
class Images:
    """Built-in data sets, by name."""

    names: tuple[str, ...]
    sample: bool
    # Carried along, since a local worker keeps the environment that it was started with.
    # None is the data folder of whichever machine loads the tasks.
    folder: Path | None = field(default_factory=data_folder)

    def load(self, seed: int) -> Sequence[Task]:
        return [datasets.load(name, sample=self.sample, folder=self.folder) for name in self.names]

    def checksums(self) -> dict[str, Any]:
        return {name: datasets.checksums(name, sample=self.sample) for name in self.names}


@dataclass(frozen=True)
class Permuted:
    """Permuted MNIST. Each seed has its own permutations, so tuning never sees a reported one."""

    count: int
    sample: bool
    folder: Path | None = field(default_factory=data_folder)

    def load(self, seed: int) -> Sequence[Task]:
        digits = datasets.load("MNIST", sample=self.sample, folder=self.folder)
        return permuted(digits, self.count, seed)

    def checksums(self) -> dict[str, Any]:
        data = datasets.checksums("MNIST", sample=self.sample)
        return {f"permutation {n}": data | {"permutation": n} for n in range(1, self.count + 1)}


@dataclass(frozen=True)
class Split:
    """Split MNIST: the digits in pairs. With `relabel`, each task's labels are 0 and 1."""

    relabel: bool
    sample: bool
    folder: Path | None = field(default_factory=data_folder)

    def load(self, seed: int) -> Sequence[Task]:
        digits = datasets.load("MNIST", sample=self.sample, folder=self.folder)
        return split(digits, PAIRS, relabel=self.relabel)

    def checksums(self) -> dict[str, Any]:
        data = datasets.checksums("MNIST", sample=self.sample)
        return {
            f"{a} and {b}": data | {"classes": [a, b], "relabel": self.relabel} for a, b in PAIRS
        }
