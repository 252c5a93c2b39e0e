"""A task is labelled tensors in memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wfcore.checks import InputError


class Examples(NamedTuple):
    """Inputs and their class labels. Inputs are floats, or bytes that stand for 0 to 1."""

    inputs: Tensor
    labels: Tensor

    def take(self, rows: Tensor) -> "Examples":
        return Examples(self.inputs.index_select(0, rows), self.labels.index_select(0, rows))

    def to(self, device: str) -> "Examples":
        return Examples(self.inputs.to(device), self.labels.to(device))


def concatenate(parts: list[Examples]) -> Examples:
    """All the examples of `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    alike = len({part.inputs.dtype for part in parts}) == 1
    inputs = [part.inputs if alike else as_floats(part.inputs) for part in parts]
    return Examples(torch.cat(inputs), torch.cat([part.labels for part in parts]))


def as_floats(inputs: Tensor) -> Tensor:
    """What the model sees. Images stay bytes until here, a quarter of the memory to read."""
    return inputs * (1 / 255) if inputs.dtype == torch.uint8 else inputs


@dataclass(frozen=True, init=False)
class Task:
    """A classification task: `train` and `test` are each (inputs, labels), as tensors or arrays.

    Each run holds out its own validation examples from `train`.
    """

    name: str
    train: Examples
    test: Examples

    def __init__(self, name: str, train: tuple[Any, Any], test: tuple[Any, Any]) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "train", _checked(f"Task {name!r}, train", *train))
        object.__setattr__(self, "test", _checked(f"Task {name!r}, test", *test))
        shapes = [tuple(part.inputs.shape[1:]) for part in (self.train, self.test)]
        if shapes[0] != shapes[1]:
            raise InputError(f"Task {name!r}: train and test inputs differ in shape: {shapes}.")


def _checked(where: str, inputs: Any, labels: Any) -> Examples:
    x, y = torch.as_tensor(inputs).detach().cpu(), torch.as_tensor(labels).detach().cpu()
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
