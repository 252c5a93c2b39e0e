"""What passes through a network's linear layers: inputs forward, and gradients back."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]
Directions = Callable[[Tensor], Tensor]
"""From outputs (examples, outputs) to k vectors v for each example: (k, examples, outputs)."""


class Activations(NamedTuple):
    inputs: Tensor
    """(examples, the layer's inputs)"""
    grad_outputs: Tensor
    """d(v . y) / d(the layer's outputs): (k, examples, the layer's outputs)"""


def each_output(outputs: Tensor) -> Tensor:
    """The directions whose gradients are the rows of the Jacobian."""
    count, width = outputs.shape
    return torch.eye(width).to(outputs)[:, None].expand(width, count, width)


def names_in(layer: str) -> tuple[str, str]:
    """The names of a layer's weight and bias."""
    return f"{layer}.weight".lstrip("."), f"{layer}.bias".lstrip(".")


def activations(
    model: nn.Module, inputs: Tensor, directions: Directions, keywords: dict[str, Any]
) -> dict[str, Activations]:
    """By name, for each linear layer that a gradient reaches and that takes one row an example."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if arguments and output.shape[:-1] == (len(inputs),) and output.requires_grad:
            seen[layer] = arguments[0].detach(), output
        return output.clone()  # the next layer may work in place

    layers = {name: part for name, part in model.named_modules() if isinstance(part, nn.Linear)}
    with torch.enable_grad(), contextlib.ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_hook(record))
        outputs = model(inputs.clone(), **keywords).reshape(len(inputs), -1)
    used = {name: seen[layer] for name, layer in layers.items() if layer in seen}
    if not used:
        return {}
    ends = [output for _, output in used.values()]
    grad_outputs = [
        torch.autograd.grad(outputs, ends, vectors, retain_graph=True, materialize_grads=True)
        for vectors in directions(outputs.detach())
    ]
    return {
        name: Activations(used[name][0], torch.stack(of_layer))
        for name, of_layer in zip(used, zip(*grad_outputs, strict=True), strict=True)
    }
