"""The networks of the experiments, and how any model is called."""

import copy
import inspect
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from torch import Tensor, nn
from torch.func import functional_call

from wfcore.checks import InputError

MAX_WEIGHTS = 100_000_000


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


def copied(model: nn.Module, *, sharing: bool = False) -> nn.Module:
    """A deep copy. With `sharing`, its parameters and buffers are the model's own."""
    memo = {id(t): t for t in chain(model.parameters(), model.buffers()) if sharing}
    # Pruning leaves a computed weight in the layer, which deepcopy refuses.
    attributes = (value for layer in model.modules() for value in vars(layer).values())
    memo |= {id(t): t.detach() for t in attributes if isinstance(t, Tensor) and not t.is_leaf}
    return copy.deepcopy(model, memo)


def require_shared(keywords: dict[str, Any], inputs: Tensor) -> None:
    """For the functions that give the model's keywords to every part of the inputs alike."""
    if names := list(per_example(keywords, inputs)):
        raise InputError(
            f"{names[0]} has a row for each input, and here it would not follow its row. "
            "Have the model compute it from its inputs."
        )


def per_example(keywords: dict[str, Any], inputs: Tensor) -> dict[str, Tensor]:
    """The keywords that have a row for each input, as an attention mask has."""
    tensors = {name: value for name, value in keywords.items() if isinstance(value, Tensor)}
    return {k: t for k, t in tensors.items() if len(inputs) > 1 and t.shape[:1] == inputs.shape[:1]}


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
    # The inputs are copied, since a model may change them in place. torch's own tying does not
    # put back the parameters of a layer that has two names.
    return functional_call(model, tensors, (inputs.clone(),), keywords, tie_weights=False)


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
