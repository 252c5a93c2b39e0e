"""What every study is given, what it yields, and the random patterns that most of them use."""

import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from wfbook.classic.network import Networks, Patterns
from wfcore.pseudopatterns import Bits

T = TypeVar("T")


class Scale(NamedTuple):
    seeds: int = 50
    quick: bool = False
    tuning: bool = False
    """Tuning draws other networks and other patterns than those that are reported."""

    def pick(self, paper: T, quick: T) -> T:
        return quick if self.quick else paper

    def generator(self, purpose: str) -> torch.Generator:
        """The same stream whenever the purpose is the same, so that conditions are paired."""
        return torch.Generator().manual_seed(zlib.crc32(f"{purpose} {self.tuning}".encode()))

    def networks(self, *sizes: int, spread: float = 0.3, purpose: str = "weights") -> Networks:
        """Weights uniform between -`spread` and `spread`."""
        generator = self.generator(purpose)
        hidden, output = (
            torch.empty(self.seeds, a + 1, b).uniform_(-spread, spread, generator=generator)
            for a, b in pairwise(sizes)
        )
        return Networks(hidden, output)

    def bits(self, count: int, units: int, purpose: str) -> Tensor:
        return random_bits(self.seeds, count, units, self.generator(purpose))

    def distinct_bits(self, count: int, units: int, purpose: str) -> Tensor:
        keys = torch.rand(self.seeds, 2**units, generator=self.generator(purpose))
        return (keys.argsort(1)[:, :count, None] >> torch.arange(units) & 1).float()


class Row(NamedTuple):
    group: str
    condition: str
    x: float
    measures: dict[str, Tensor]
    """A value for each seed, or NaN for a seed that gave none."""


Study = Callable[[Scale], Iterator[Row]]


def random_bits(seeds: int, count: int, units: int, generator: torch.Generator) -> Tensor:
    return Bits(torch.full((count, units), 0.5)).sample(seeds, generator)


def softened(bits: Tensor) -> Tensor:
    """Targets of 0.1 and 0.9, which a logistic unit can reach."""
    return 0.1 + 0.8 * bits


def pseudo_items(
    networks: Networks, count: int, generator: torch.Generator, echoes: int = 0
) -> Patterns:
    """Random bits, with the networks' own outputs as targets.

    With `echoes`, an input is first replaced that many times by its reconstruction, which is the
    networks' last outputs (Ans and Rousset 1997).
    """
    seeds, units = len(networks.hidden), networks.hidden.shape[1] - 1
    inputs = random_bits(seeds, count, units, generator)
    for _ in range(echoes):
        inputs = networks(inputs)[..., -units:]
    return Patterns(inputs, networks(inputs))
