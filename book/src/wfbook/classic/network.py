"""Networks with one hidden layer and logistic outputs, a whole batch of them at once."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Patterns:
    """Inputs and targets, each of shape (seeds, patterns, units)."""

    inputs: Tensor
    targets: Tensor

    def __len__(self) -> int:
        return self.inputs.shape[1]

    def __getitem__(self, rows: slice | Tensor) -> "Patterns":
        """A slice of the patterns, or for each seed its own row of indices."""
        at = slice(None) if isinstance(rows, slice) else torch.arange(len(rows))[:, None]
        return Patterns(self.inputs[at, rows], self.targets[at, rows])

    def __add__(self, other: "Patterns") -> "Patterns":
        pairs = (self.inputs, other.inputs), (self.targets, other.targets)
        return Patterns(*(torch.cat(pair, 1) for pair in pairs))

    def some(self, count: int, generator: torch.Generator) -> "Patterns":
        """`count` different patterns for each seed, in random order."""
        keys = torch.rand(self.inputs.shape[:2], generator=generator)
        return self[keys.argsort(1)[:, :count]]


def with_bias(activity: Tensor) -> Tensor:
    """A bias is the weight from one more unit, which is always 1."""
    return nn.functional.pad(activity, (0, 1), value=1.0)


@dataclass(frozen=True)
class Networks:
    """Each layer has the shape (seeds, sending units + 1, receiving units). Training changes it."""

    hidden: Tensor
    output: Tensor
    tanh: bool = False
    """Whether hidden units run from -1 to 1, and not from 0 to 1."""

    @property
    def layers(self) -> tuple[Tensor, Tensor]:
        return self.hidden, self.output

    def copy(self) -> "Networks":
        return replace(self, hidden=self.hidden.clone(), output=self.output.clone())

    def squash(self, net_input: Tensor) -> Tensor:
        return net_input.tanh() if self.tanh else net_input.sigmoid()

    def codes(self, inputs: Tensor) -> Tensor:
        """The hidden units' activity."""
        return self.squash(with_bias(inputs) @ self.hidden)

    def __call__(self, inputs: Tensor) -> Tensor:
        return (with_bias(self.codes(inputs)) @ self.output).sigmoid()


class Single(nn.Module):
    """One seed's network, in the form that `wfcore.curvature` takes."""

    def __init__(self, networks: Networks, seed: int) -> None:
        super().__init__()
        self.hidden, self.output = (nn.Parameter(w[seed].clone()) for w in networks.layers)
        self.tanh = networks.tanh

    def forward(self, inputs: Tensor) -> Tensor:
        return Networks(self.hidden, self.output, self.tanh)(inputs)
