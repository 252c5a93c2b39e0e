"""Finds the linear maps in a network, and what each one takes as its input."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call

from wfcore.checks import InputError
from wfcore.internals import convolve, patched
from wfcore.modes import evaluating
from wfcore.pseudopatterns import MAX_VALUES

MAX_INPUTS = 8192
Convolution = nn.Conv1d | nn.Conv2d | nn.Conv3d


class LinearMap(NamedTuple):
    module: nn.Module
    """The module that is called when the map is used."""
    inputs: Callable[..., Iterator[Tensor]]
    """From that call's arguments to what one unit sees, in one or more pieces."""
    size: int
    """How many inputs one unit has, without its bias."""
    transposed: bool = False
    """Whether the weight has a row for each input, as in GPT-2."""


def bias_of(weight: str) -> str:
    return weight.removesuffix("weight") + "bias"


def linear_maps(model: nn.Module) -> dict[str, LinearMap]:
    """By the weight's name, for the maps whose parameters are theirs alone."""
    weights = dict(model.named_parameters(remove_duplicate=False))
    listed = dict(model.named_parameters())
    owners = Counter(id(w) for part in model.modules() for w in part.parameters(recurse=False))
    maps: dict[str, LinearMap] = {}
    for prefix, module in model.named_modules():
        for suffix, found in _maps_in(module).items():
            name = f"{prefix}.{suffix}".lstrip(".")
            own = all(owners[id(weights[k])] == 1 for k in (name, bias_of(name)) if k in weights)
            if name in listed and own and found.size <= MAX_INPUTS:
                maps.setdefault(name, found)
    return maps


def require_supported(model: nn.Module, resisted: Collection[str]) -> None:
    """Refuse the layers whose parameters are among those named and cannot get the rule."""
    mend = 'freeze it, or give its parameter group "mu": 0'
    for prefix, module in model.named_modules():
        own = dict(module.named_parameters(prefix))
        if not any(name in resisted and not name.endswith("bias") for name in own):
            continue
        layer = repr(prefix or "the model")
        if isinstance(module, nn.Linear | Convolution) and not _has_own_weight(module):
            raise InputError(
                f"Curvature friction cannot protect {layer}, whose weight is computed from other "
                "parameters, as by weight_norm, spectral_norm or pruning. Make the weight a plain "
                f"parameter (remove_parametrizations, prune.remove), {mend}."
            )
        if (size := max((m.size for m in _maps_in(module).values()), default=0)) > MAX_INPUTS:
            raise InputError(
                f"Curvature friction takes layers of at most {MAX_INPUTS:,} inputs to a unit, and "
                f"{layer} has {size:,}. Pool before it, {mend}."
            )


def _has_own_weight(module: nn.Module) -> bool:
    return "weight" in dict(module.named_parameters(recurse=False))


def _maps_in(module: Any) -> dict[str, LinearMap]:
    if isinstance(module, nn.MultiheadAttention):
        return {
            "in_proj_weight": LinearMap(module, _attended, module.embed_dim),
            "out_proj.weight": LinearMap(module, partial(_heads, module), module.embed_dim),
        }
    if not _has_own_weight(module) or nn.parameter.is_lazy(module.weight):
        return {}
    if isinstance(module, nn.Linear | Convolution):
        inputs = _first if isinstance(module, nn.Linear) else partial(_patches, module)
        return {"weight": LinearMap(module, inputs, module.weight[0].numel())}
    names = {name for name, _ in module.named_parameters()}
    is_a_table = isinstance(module, nn.Embedding | nn.EmbeddingBag)
    if module.weight.ndim == 2 and names <= {"weight", "bias"} and not is_a_table:
        for transposed in (True, False):
            if _multiplies(module, transposed):
                size = module.weight.shape[not transposed]
                return {"weight": LinearMap(module, _first, size, transposed)}
    return {}


@torch.no_grad()
def _multiplies(module: Any, transposed: bool) -> bool:
    """Whether a layer of some other class, such as transformers' `Conv1D`, is x W + b."""
    generator = torch.Generator().manual_seed(0)
    values = {k: torch.randn(w.shape, generator=generator) for k, w in module.named_parameters()}
    matrix = values["weight"] if transposed else values["weight"].T
    inputs = torch.randn(2, len(matrix), generator=generator)
    try:
        with evaluating(module), torch.autocast("cpu", enabled=False):
            found = functional_call(module, values, inputs)
            return torch.allclose(found, inputs @ matrix + values.get("bias", 0), atol=1e-2)
    except Exception:  # it is some other kind of layer
        return False


def _first(*arguments: Any, **named: Any) -> Iterator[Tensor]:
    yield [*arguments, *named.values()][0]


def _patches(layer: Convolution, *arguments: Any, **named: Any) -> Iterator[Tensor]:
    """The patch at each position and group, for a few examples at a time."""
    shape, size = layer.weight.shape[1:], layer.weight[0].numel()
    (inputs,) = _first(*arguments, **named)
    inputs = inputs.reshape(-1, *inputs.shape[-len(shape) :])
    # Kernels that each copy one value of the patch respect every kind of padding and stride.
    copying = torch.eye(size).to(inputs).repeat(layer.groups, 1).view(-1, *shape)
    for part in inputs.split(max(1, MAX_VALUES // (inputs[0].numel() * shape[1:].numel()))):
        yield convolve(layer, part, copying).movedim(1, -1)


def _attended(query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> Iterator[Tensor]:
    yield from {id(inputs): inputs for inputs in (query, key, value)}.values()


def _heads(layer: nn.MultiheadAttention, *arguments: Any, **named: Any) -> Iterator[Tensor]:
    """torch never calls the output projection, so the layer is run once without it."""
    identity = nn.Module()
    identity.weight = torch.eye(layer.embed_dim).to(layer.out_proj.weight)
    identity.bias = torch.zeros_like(identity.weight[0])
    with patched(layer, "out_proj", identity):
        heads = layer.forward(*arguments, **named)[0]
    yield heads
