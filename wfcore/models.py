"""The networks of the experiments, and how any model is called."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call

MOST_WEIGHTS = 100_000_000


def task_keywords(model: nn.Module, task: int) -> dict[str, int]:
    """A model asks for the task's index by giving `forward` an argument named `task`."""
    return {"task": task} if "task" in inspect.signature(model.forward).parameters else {}


def ties(model: nn.Module) -> dict[str, str]:
    """For each tensor that another layer holds too: its name here, and the name it is listed by."""
    listed = {id(t): name for name, t in chain(model.named_parameters(), model.named_buffers())}
    held = (
        pair
        for prefix, part in model.named_modules()
        for named in (part.named_parameters, part.named_buffers)
        for pair in named(prefix, recurse=False, remove_duplicate=False)
    )
    return {name: listed[id(t)] for name, t in held if name != listed[id(t)]}


def call(
    model: nn.Module,
    tensors: dict[str, Tensor],
    inputs: Tensor,
    keywords: dict[str, Any],
    tied: dict[str, str] | None = None,
) -> Any:
    """The model's outputs with `tensors` in place of its own. `tied` is `ties(model)`, if known."""
    tied = ties(model) if tied is None else tied
    tensors = tensors | {name: tensors[first] for name, first in tied.items() if first in tensors}
    # torch's own tying does not put back the parameters of a layer that has two names.
    return functional_call(model, tensors, (inputs,), keywords, tie_weights=False)


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no change to batch-norm statistics. Each layer's mode comes back after."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


class MLP(nn.Module):
    """A ReLU network that returns logits, with Xavier uniform weights and zero biases."""

    def __init__(
        self, widths: Sequence[int] = (256, 256, 256), inputs: int = 784, classes: int = 10
    ) -> None:
        super().__init__()
        layers = [nn.Linear(*shape) for shape in pairwise((inputs, *widths, classes))]
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.hidden = nn.ModuleList(layers[:-1])
        self.head = layers[-1]

    def forward(self, inputs: Tensor) -> Tensor:
        activity = inputs.flatten(1)
        for layer in self.hidden:
            activity = layer(activity).relu()
        logits: Tensor = self.head(activity)
        return logits


class TruncatedNormalMLP(MLP):
    """The same network, initialised as by Chaudhry et al. (2019)."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(widths)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.constant_(parameter, 0.1)
            else:
                nn.init.trunc_normal_(parameter, std=0.1, a=-0.2, b=0.2)


class MultiHeadMLP(nn.Module):
    """An `MLP` whose outputs are dealt out among the tasks, `classes` to each."""

    def __init__(self, widths: Sequence[int], classes: int, heads: int) -> None:
        super().__init__()
        self.network, self.classes = MLP(widths, classes=classes * heads), classes

    def forward(self, inputs: Tensor, task: int) -> Tensor:
        logits: Tensor = self.network(inputs)
        return logits.narrow(1, task * self.classes, self.classes)
