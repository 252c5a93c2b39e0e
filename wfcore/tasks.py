"""A task is labelled tensors in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wfcore.checks import InputError


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs and their class labels. It unpacks as `inputs, labels`."""

    stored: Tensor
    """The inputs as they were given: bytes stay bytes here, a quarter of the memory to read."""
    labels: Tensor

    @property
    def inputs(self) -> Tensor:
        """What the model sees. To convert only some rows, `take` them first."""
        return as_floats(self.stored)

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.inputs, self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> "Examples":
        rows = rows.to(self.labels.device)
        return Examples(self.stored.index_select(0, rows), self.labels.index_select(0, rows))

    def to(self, device: str) -> "Examples":
        return Examples(self.stored.to(device), self.labels.to(device))


def concatenate(parts: list[Examples]) -> Examples:
    """All the examples of `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    alike = len({part.stored.dtype for part in parts}) == 1
    inputs = [part.stored if alike else part.inputs for part in parts]
    return Examples(torch.cat(inputs), torch.cat([part.labels for part in parts]))


def as_floats(inputs: Tensor) -> Tensor:
    """Bytes stand for values from 0 to 1."""
    return inputs * (1 / 255) if inputs.dtype == torch.uint8 else inputs


@dataclass(frozen=True, init=False)
class Task:
    """A classification task: `train` and `test` are each (inputs, labels), as tensors or arrays.

    Each run holds out its own validation examples from `train`.
    """

    name: str
    train: Examples
    test: Examples

    def __init__(self, name: str, train: Any, test: Any) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "train", _checked(f"Task {name!r}, train", train))
        object.__setattr__(self, "test", _checked(f"Task {name!r}, test", test))
        shapes = [tuple(part.stored.shape[1:]) for part in (self.train, self.test)]
        if shapes[0] != shapes[1]:
            raise InputError(f"Task {name!r}: train and test inputs differ in shape: {shapes}.")


def _checked(where: str, given: Any) -> Examples:
    pair = (given.stored, given.labels) if isinstance(given, Examples) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"{where}: needs a pair (inputs, labels), not a {type(given).__name__}.")
    x, y = (
        p.detach().cpu() if isinstance(p, Tensor) else torch.from_numpy(np.array(p)) for p in pair
    )
    if x.ndim < 2 or y.ndim != 1 or len(x) != len(y) or len(y) == 0:
        raise InputError(
            f"{where}: needs one example or more, with one label each; "
            f"the inputs have shape {tuple(x.shape)} and the labels {tuple(y.shape)}."
        )
    if x.is_floating_point():
        x = x.float()
        if not x.isfinite().all():
            raise InputError(f"{where}: the inputs hold NaN or infinity.")
    if (y != y.long()).any() or (y < 0).any():
        raise InputError(f"{where}: labels must be whole numbers from 0.")
    return Examples(x, y.long())
