"""How sharply an error rises around a network's present weights."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vjp, vmap

Tensors = dict[str, Tensor]
Directions = Callable[[Tensor, Tensor], Tensor]
"""From some examples' row numbers and outputs, to k vectors for each: (k, examples, outputs)."""

BATCH = 1000
# Gradients of single examples are held this many values at a time.
MOST_VALUES = 2**24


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


def fisher_diagonal(model: nn.Module, inputs: Tensor, labels: Tensor, **keywords: Any) -> Tensors:
    """The mean over examples of the squared gradient of each one's cross-entropy."""

    def errors(rows: Tensor, logits: Tensor) -> Tensor:
        return (logits.softmax(1) - nn.functional.one_hot(labels[rows], logits.shape[1]))[None]

    return squared_gradients(model, inputs, errors, **keywords)


def squared_gradients(
    model: nn.Module, inputs: Tensor, directions: Directions, **keywords: Any
) -> Tensors:
    """For each trainable weight, the mean over examples of the sum over v of (d(v . y) / dw)^2.

    In a linear layer one example's gradient is an outer product, so its square is the outer
    product of squares. That serves each weight for which a few examples confirm it: it is wrong
    for one that is shared, or applied along a sequence.
    """
    names = [name for name, w in model.named_parameters() if w.requires_grad]
    rows = torch.arange(len(inputs), device=inputs.device)

    def total(way: Callable[..., Tensors], names: list[str], rows: Tensor) -> Tensors:
        return _summed(
            way(model, names, inputs[part], partial(directions, part), keywords)
            for part in (rows.split(BATCH) if names else ())
        )

    with evaluating(model), torch.enable_grad():
        guess, exact = (total(way, names, rows[:5]) for way in (_by_layer, _by_example))
        quick = [k for k in guess if (guess[k] - exact[k]).norm() <= 1e-3 * exact[k].norm()]
        slow = [name for name in names if name not in quick]
        sums = total(_by_layer, quick, rows) | total(_by_example, slow, rows)
    return {name: sums[name] / len(inputs) for name in names}


def _by_layer(
    model: nn.Module,
    names: list[str],
    inputs: Tensor,
    directions: Callable[[Tensor], Tensor],
    keywords: dict[str, Any],
) -> Tensors:
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}

    def record(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if arguments and output.shape[:-1] == (len(inputs),) and output.requires_grad:
            seen[layer] = arguments[0].detach().square(), output
        return output.clone()  # the next layer may work in place

    layers = {name: part for name, part in model.named_modules() if isinstance(part, nn.Linear)}
    with contextlib.ExitStack() as hooks:
        for layer in layers.values():
            hooks.enter_context(layer.register_forward_hook(record))
        outputs = model(inputs, **keywords)
    used = {name: seen[layer] for name, layer in layers.items() if layer in seen}
    if not used:
        return {}
    ends = [output for _, output in used.values()]
    squares = [torch.zeros_like(end) for end in ends]
    for direction in directions(outputs.detach()):
        slopes = torch.autograd.grad(outputs, ends, direction, True, materialize_grads=True)
        for square, slope in zip(squares, slopes, strict=True):
            square.addcmul_(slope, slope)
    sums = {}
    for (name, (squared_input, _)), square in zip(used.items(), squares, strict=True):
        sums[f"{name}.weight".lstrip(".")] = square.T @ squared_input
        sums[f"{name}.bias".lstrip(".")] = square.sum(0)
    return {name: sums[name] for name in names if name in sums}


def _by_example(
    model: nn.Module,
    names: list[str],
    inputs: Tensor,
    directions: Callable[[Tensor], Tensor],
    keywords: dict[str, Any],
) -> Tensors:
    fixed = {name: w.detach() for name, w in model.named_parameters()}
    weights = {name: fixed.pop(name) for name in names}

    def squares(example: Tensor, vectors: Tensor) -> Tensors:
        def output(weights: Tensors) -> Any:
            return functional_call(model, weights | fixed, (example[None],), keywords)[0]

        pull = vjp(output, weights)[1]
        slopes = [pull(vector)[0] for vector in vectors]
        return {name: torch.stack([s[name] for s in slopes]).square().sum(0) for name in names}

    with torch.no_grad():
        vectors = directions(model(inputs, **keywords)).transpose(0, 1)
    found: Iterator[Tensors] = map(squares, inputs, vectors)
    if not any(isinstance(part, nn.RNNBase) for part in model.modules()):  # which vmap cannot run
        size = max(1, MOST_VALUES // sum(w.numel() for w in weights.values()) // vectors.shape[1])
        parts = map(vmap(squares), inputs.split(size), vectors.split(size))
        found = ({name: each.sum(0) for name, each in part.items()} for part in parts)
    return _summed(found)


def _summed(parts: Iterable[Tensors]) -> Tensors:
    sums: Tensors = {}
    for part in parts:
        sums = {name: sums.get(name, 0) + value for name, value in part.items()}
    return sums
