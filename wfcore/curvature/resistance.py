"""The rule of curvature friction, which the training method and the optimizer share.

    at a task's end:  S <- S + A,  A = the mean of a a^T over pseudopatterns
    at every step:    [W b] <- [W b] + step G,  G = (I + mu S)^-1

Here a is a layer's input with a 1 appended for the bias; for a convolution, each patch of it.
A is the input-side Kronecker factor of the pseudopattern Hessian.
"""

import contextlib
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from wfcore.checks import InputError
from wfcore.curvature.layers import Tensors, names_in
from wfcore.models import evaluating

MOST_INPUTS, BATCH = 8192, 250
Layer = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
Sums = dict[str, Tensors]
"""By parameter name. "layers" holds S under each layer's weight. "others" counts the tasks that
used each remaining parameter, which is what S holds for a bias."""


def layers_of(model: nn.Module) -> dict[str, Layer]:
    """The linear and convolutional layers whose parameters are theirs alone."""
    owners = Counter(id(w) for part in model.modules() for w in part.parameters(recurse=False))
    layers = {
        name: part
        for name, part in model.named_modules()
        if isinstance(part, Layer)
        and not nn.parameter.is_lazy(part.weight)
        and all(owners[id(w)] == 1 for w in (part.weight, part.bias) if w is not None)
    }
    for name, layer in layers.items():
        if (size := layer.weight[0].numel()) > MOST_INPUTS:
            raise InputError(
                f"Curvature friction takes layers of at most {MOST_INPUTS:,} inputs to a unit, and "
                f"{name or 'the model'!r} has {size:,}. Pool before it, or use weight friction."
            )
    return layers


def consolidated(sums: Sums, model: nn.Module, inputs: Tensor, **keywords: Any) -> Sums:
    """`sums` with one more task, for which `inputs` stand."""
    matrices, others = dict(sums.get("layers", {})), dict(sums.get("others", {}))
    with evaluating(model):
        moments, used = _moments(model, inputs, keywords), _used(model, inputs[:2], keywords)
    for layer, moment in moments.items():
        weight, bias = names_in(layer)
        matrices[weight] = matrices.get(weight, 0) + moment
        used = {name: w for name, w in used.items() if name not in (weight, bias)}
    others |= {k: others.get(k, 0) + torch.ones((), device=w.device) for k, w in used.items()}
    return {"layers": matrices, "others": others}


@torch.no_grad()
def _moments(model: nn.Module, inputs: Tensor, keywords: dict[str, Any]) -> Tensors:
    """The mean of a a^T for each layer that the inputs reach."""
    sums: Tensors = {}
    counts: Counter[str] = Counter()

    def record(name: str, layer: Layer, arguments: Any, named: Any) -> None:
        rows = _rows(layer, [*arguments, *named.values()][0])
        rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
        rows = nn.functional.pad(rows, (0, int(layer.bias is not None)), value=1)
        sums[name] = sums.get(name, 0) + rows.T @ rows
        counts[name] += len(rows)

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.autocast(inputs.device.type, enabled=False))
        for name, layer in layers_of(model).items():
            hook = layer.register_forward_pre_hook(partial(record, name), with_kwargs=True)
            stack.enter_context(hook)
        for part in inputs.split(BATCH):
            model(part, **keywords)
    return {name: total / counts[name] for name, total in sums.items() if counts[name]}


def _rows(layer: Layer, inputs: Tensor) -> Tensor:
    """What one unit of the layer sees, with a row for each example, position and group."""
    size = layer.weight[0].numel()
    if isinstance(layer, nn.Linear):
        return inputs.reshape(-1, size)
    # Kernels that each copy one value of the patch respect every kind of padding and stride.
    copying = torch.eye(size).to(inputs).repeat(layer.groups, 1).view(-1, *layer.weight.shape[1:])
    patches: Tensor = layer._conv_forward(inputs, copying, None)
    return patches.movedim(-layer.weight.ndim + 1, -1).reshape(-1, size)


class _Watching(TorchFunctionMode):
    """Notes each tensor that is given to a torch function."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[int] = set()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.seen.update(map(id, tree_leaves((args, kwargs))))
        return function(*args, **(kwargs or {}))


@torch.no_grad()
def _used(model: nn.Module, inputs: Tensor, keywords: dict[str, Any]) -> Tensors:
    """The parameters that a forward pass reads. Those inside TorchScript count, unseen."""
    with _Watching() as watching:
        model(inputs, **keywords)
    scripts = (part for part in model.modules() if isinstance(part, torch.jit.ScriptModule))
    seen = watching.seen | {id(w) for part in scripts for w in part.parameters()}
    return {name: w for name, w in model.named_parameters() if id(w) in seen}


def gates(sums: Sums, weights: Mapping[str, Tensor], mus: Mapping[str, float]) -> Sums:
    """G for each layer and 1 / (1 + mu tasks) for each other parameter, of those in `mus`.

    These are the ones that train. Where only a layer's weight or its bias does, G comes from
    that part of S alone: the frozen part cannot make up for its moves.
    """
    others = {k: 1 / (1 + mus[k] * n) for k, n in sums["others"].items() if k in mus}
    matrices = {}
    for weight, matrix in sums["layers"].items():
        bias = _bias_of(weight)
        if weight in mus:
            size = weights[weight][0].numel() + (bias in mus)
            if len(matrix) != weights[weight][0].numel() + (bias in weights):
                raise InputError(f"The curvature kept for {weight!r} is that of another shape.")
            # Rounding can leave S with eigenvalues just below zero, which a large mu would magnify.
            values, axes = torch.linalg.eigh(matrix[:size, :size].double().nan_to_num())
            inverse = (axes / (1 + mus[weight] * values.clamp(min=0))) @ axes.T
            matrices[weight] = inverse.to(matrix.dtype).contiguous()
        elif bias in mus:
            others[bias] = others.get(bias, 1) / (1 + mus[bias] * matrix[-1, -1])
    return {"layers": matrices, "others": others}


def resisted(gates: Sums, steps: Tensors) -> Tensors:
    """The part of each step that friction lets through."""
    steps = steps | {name: steps[name] * share for name, share in gates["others"].items()}
    for weight, gate in gates["layers"].items():
        bias, step = _bias_of(weight), steps[weight]
        flat = step.flatten(1).to(gate.dtype)
        size = flat.shape[1]
        if len(gate) > size:
            flat = torch.cat([flat, steps[bias][:, None].to(gate.dtype)], 1)
        passed = (flat @ gate).to(step.dtype)
        steps[weight] = passed[:, :size].reshape(step.shape)
        if len(gate) > size:
            steps[bias] = passed[:, size]
    return steps


def _bias_of(weight: str) -> str:
    return weight.removesuffix("weight") + "bias"
