"""Sums over examples of squared gradients: the diagonals of the Fisher and of the Hessian."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import vjp, vmap

from wfcore.checks import InputError
from wfcore.curvature.activations import Directions, Tensors, activations, names_in
from wfcore.models import call, require_shared
from wfcore.modes import evaluating

BATCH = 500
# Gradients of single examples are held this many values at a time.
MAX_VALUES = 2**24
Part = tuple[Tensor, Directions]


def fisher_diagonal(model: nn.Module, inputs: Tensor, labels: Tensor, **keywords: Any) -> Tensors:
    """The mean over examples of the squared gradient of each one's cross-entropy."""

    def errors(labels: Tensor, logits: Tensor) -> Tensor:
        return (logits.softmax(1) - nn.functional.one_hot(labels, logits.shape[1]))[None]

    require_shared(keywords, inputs)
    batches = zip(inputs.split(BATCH), labels.split(BATCH), strict=True)
    parts = [(x, partial(errors, y)) for x, y in batches]
    return mean_squares(model, parts, keywords, trainable(model))


def trainable(model: nn.Module) -> list[str]:
    return [name for name, w in model.named_parameters() if w.requires_grad]


def mean_squares(
    model: nn.Module, parts: Sequence[Part], keywords: dict[str, Any], names: list[str]
) -> Tensors:
    """For each weight, the mean over examples of the sum over v of (d(v . y) / dw)^2."""
    if not (count := sum(len(inputs) for inputs, _ in parts)) or not trainable(model):
        raise InputError("Curvature needs one input or more, and a weight that trains.")
    with evaluating(model):
        simple = outer_products(model, parts[0][0], keywords)
        sums: Tensors = {}
        for way, wanted in ((_by_layer, True), (_by_example, False)):
            if chosen := [name for name in names if (name in simple) == wanted]:
                sums |= summed(way(model, chosen, *part, keywords) for part in parts)
    return {name: sums[name] / count for name in names}


def outer_products(model: nn.Module, inputs: Tensor, keywords: dict[str, Any]) -> list[str]:
    """The weights whose gradient, for one example, is a layer's input times its output's gradient.

    That makes the squares quick to sum. It fails for a weight that is shared or is applied along a
    sequence, so it is confirmed on a few examples.
    """

    def mixture(outputs: Tensor) -> Tensor:
        return torch.arange(1, 1 + outputs.numel()).to(outputs).sin().view(1, *outputs.shape)

    with evaluating(model):
        guess = _by_layer(model, trainable(model), inputs[:8], mixture, keywords)
        exact = _by_example(model, list(guess), inputs[:8], mixture, keywords) if guess else {}
    return [k for k in guess if (guess[k] - exact[k]).norm() <= 1e-3 * exact[k].norm()]


def summed(parts: Iterable[Tensors]) -> Tensors:
    sums: Tensors = {}
    for part in parts:
        sums |= {name: sums.get(name, 0) + value for name, value in part.items()}
    return sums


def _by_layer(
    model: nn.Module,
    names: list[str],
    inputs: Tensor,
    directions: Directions,
    keywords: dict[str, Any],
) -> Tensors:
    sums: Tensors = {}
    for layer, (seen, grad_outputs) in activations(model, inputs, directions, keywords).items():
        (weight, bias), squares = names_in(layer), grad_outputs.square().sum(0)
        sums |= {weight: squares.T @ seen.square(), bias: squares.sum(0)}
    return {name: sums[name] for name in names if name in sums}


def _by_example(
    model: nn.Module,
    names: list[str],
    inputs: Tensor,
    directions: Directions,
    keywords: dict[str, Any],
) -> Tensors:
    found = example_gradients(model, names, inputs, directions, keywords)
    return summed({name: g.square().sum(0) for name, g in part.items()} for part in found)


def example_gradients(
    model: nn.Module,
    names: list[str],
    inputs: Tensor,
    directions: Directions,
    keywords: dict[str, Any],
) -> Iterator[Tensors]:
    """d(v . y) / dw with a row for each example and v, some rows at a time."""
    fixed = {name: w.detach() for name, w in model.named_parameters()}
    weights = {name: fixed.pop(name) for name in names}

    def gradients(example: Tensor, vectors: Tensor) -> Tensors:
        def output(weights: Tensors) -> Any:
            return call(model, weights | fixed, example[None], keywords).flatten()

        pull = vjp(output, weights)[1]
        rows = [pull(vector)[0] for vector in vectors]
        return {name: torch.stack([row[name] for row in rows]) for name in names}

    with torch.no_grad():
        vectors = directions(model(inputs.clone(), **keywords).reshape(len(inputs), -1)).transpose(
            0, 1
        )
    if any(isinstance(part, nn.RNNBase) for part in model.modules()):  # which vmap cannot run
        yield from map(gradients, inputs, vectors)
        return
    size = max(1, MAX_VALUES // sum(w.numel() for w in weights.values()) // vectors.shape[1])
    for part in zip(inputs.split(size), vectors.split(size), strict=True):
        try:
            found = vmap(gradients)(*part)
        except RuntimeError:  # as for a branch on the data; a fault of the model's own comes again
            yield from map(gradients, *part)
        else:
            yield {name: g.flatten(0, 1) for name, g in found.items()}
