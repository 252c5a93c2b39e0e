"""The rule of curvature friction, which the training method and the optimizer share.

    at a task's end:  S <- S + A,  A = the mean of a a^T over pseudopatterns
    at every step:    [W b] <- [W b] + step G,  G = (I + mu S)^-1

Here a is a layer's input with a 1 appended for the bias; for a convolution, each patch of it.
A is the input-side Kronecker factor of the pseudopattern Hessian.
"""

from collections.abc import Mapping

import torch
from torch import nn

from wfcore.checks import InputError
from wfcore.curvature.activations import Tensors
from wfcore.curvature.layers import bias_of, linear_maps
from wfcore.curvature.moments import Moments
from wfcore.modes import normalisation_layers

Sums = dict[str, Tensors]
"""By parameter name. "layers" holds S under each layer's weight. "others" counts the tasks that
used each remaining parameter, which is what S holds for a bias, and each running mean."""


def accumulated(sums: Sums, moments: Moments) -> Sums:
    """`sums` with one more task."""
    matrices, others = dict(sums.get("layers", {})), dict(sums.get("others", {}))
    means = {k: total / n for k, total in moments.totals.items() if (n := moments.counts[k])}
    matrices |= {
        k: mean + matrices[k].to(mean) if k in matrices else mean for k, mean in means.items()
    }
    covered = {*means, *map(bias_of, means)}
    others |= {k: others.get(k, torch.zeros(())) + 1 for k in moments.used if k not in covered}
    return {"layers": matrices, "others": others}


def preconditioners(sums: Sums, model: nn.Module, mus: Mapping[str, float]) -> Sums:
    """G for each layer and 1 / (1 + mu tasks) for each other parameter, of those in `mus`.

    These are the ones that train. Where only a layer's weight or its bias does, G comes from
    that part of S alone: the frozen part cannot make up for its moves.
    """
    weights, maps = dict(model.named_parameters()), linear_maps(model)
    tasks = {k: n.to(weights[k].device) for k, n in sums["others"].items() if k in mus}
    found: Sums = {"layers": {}, "transposed": {}}
    found["others"] = {name: 1 / (1 + mus[name] * n) for name, n in tasks.items()}
    for weight, matrix in sums["layers"].items():
        bias = bias_of(weight)
        if weight in mus:
            transposed = weight in maps and maps[weight].transposed
            size = len(weights[weight]) if transposed else weights[weight][0].numel()
            if len(matrix) != size + (bias in weights):
                raise InputError(f"The curvature kept for {weight!r} is that of another shape.")
            size += bias in mus
            inverse = _inverse(matrix[:size, :size].to(weights[weight].device), mus[weight])
            found["transposed" if transposed else "layers"][weight] = inverse
        elif bias in mus:
            share = 1 / (1 + mus[bias] * matrix[-1, -1].to(weights[bias].device))
            found["others"][bias] = found["others"].get(bias, 1) * share
    return found


def _inverse(matrix: torch.Tensor, mu: float) -> torch.Tensor:
    """(I + mu S)^-1, in float64, which Apple's GPUs lack."""
    exact = (matrix.cpu() if matrix.is_mps else matrix).double().nan_to_num()
    values, axes = torch.linalg.eigh(exact)
    # Rounding can leave S with eigenvalues just below zero, which a large mu would magnify.
    inverse: torch.Tensor = (axes / (1 + mu * values.clamp(min=0))) @ axes.T
    return inverse.to(matrix.dtype).to(matrix.device).contiguous()


def precondition(preconditioners: Sums, steps: Tensors) -> Tensors:
    """The part of each step that friction lets through."""
    steps = steps | {name: steps[name] * share for name, share in preconditioners["others"].items()}
    for kind in ("layers", "transposed"):
        for weight, matrix in preconditioners[kind].items():
            bias, step = bias_of(weight), steps[weight]
            flat = (step.flatten(1) if kind == "layers" else step.T).to(matrix.dtype)
            size = flat.shape[1]
            if len(matrix) > size:
                flat = torch.cat([flat, steps[bias][:, None].to(matrix.dtype)], 1)
            passed = (flat @ matrix).to(step.dtype)
            rows = passed[:, :size]
            steps[weight] = rows.reshape(step.shape) if kind == "layers" else rows.T
            if len(matrix) > size:
                steps[bias] = passed[:, size]
    return steps


def layers_to_hold(sums: Sums, model: nn.Module) -> dict[str, nn.Module]:
    """The batch-norm layers that an earlier task used. Their statistics are part of what it
    learned, and would follow the new task within a few steps."""
    used = {name.rpartition(".")[0] for name in sums["others"]}
    layers = normalisation_layers(model).items()
    return {name: layer for name, layer in layers if name in used and layer.track_running_stats}
