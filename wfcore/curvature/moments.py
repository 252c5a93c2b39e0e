"""The second moments of each linear map's input, over a task's pseudopatterns."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from wfcore.curvature.activations import Tensors
from wfcore.curvature.layers import LinearMap, bias_of, linear_maps
from wfcore.internals import tree_leaves
from wfcore.modes import evaluating
from wfcore.pseudopatterns import MAX_VALUES

MAX_BATCH = 250


class Moments(NamedTuple):
    totals: Tensors
    """By weight: the sum of a a^T, where a is the map's input with a 1 appended for a bias."""
    counts: Counter[str]
    """By weight: how many such inputs there were."""
    used: list[str]
    """The parameters and running means that the model read."""


@torch.no_grad()
def measure(
    model: nn.Module, batches: Iterable[tuple[Tensor, Tensors]], keywords: dict[str, Any]
) -> Moments:
    """From batches of inputs with their own keywords. `keywords` go with every batch."""
    weights = dict(model.named_parameters())
    moments, like = Moments({}, Counter(), []), next(iter(weights.values()))

    def forward(inputs: Tensor, own: Tensors, rows: slice) -> None:
        dtype = like.dtype if inputs.is_floating_point() else inputs.dtype
        named = {name: values[rows].to(like.device) for name, values in own.items()}
        model(inputs[rows].to(like.device, dtype, copy=True), **keywords | named)

    def record(name: str, found: LinearMap, _: nn.Module, arguments: Any, named: Any) -> None:
        with torch.autocast(like.device.type, enabled=False):
            for inputs in found.inputs(*arguments, **named):
                rows = inputs.reshape(-1, found.size)
                rows = rows.to(torch.promote_types(rows.dtype, torch.float32))
                rows = nn.functional.pad(rows, (0, int(bias_of(name) in weights)), value=1)
                moments.totals[name] = moments.totals.get(name, 0) + rows.T @ rows
                moments.counts[name] += len(rows)

    first = next(batches := iter(batches))
    with evaluating(model), torch.autocast(like.device.type, enabled=False):
        with _Watching(model) as watching:
            forward(*first, slice(2))
        moments.used.extend(watching.used())
        size = min(max(2, 2 * MAX_VALUES // watching.largest), MAX_BATCH)
        with contextlib.ExitStack() as hooks:
            for name, found in linear_maps(model).items():
                hook = partial(record, name, found)
                hooks.enter_context(found.module.register_forward_pre_hook(hook, with_kwargs=True))
            for inputs, own in chain([first], batches):
                for start in range(0, len(inputs), size):
                    forward(inputs, own, slice(start, start + size))
    return moments


def protected(model: nn.Module) -> Tensors:
    """What curvature friction may hold back: parameters, and batch norm's running means."""
    means = {k: b for k, b in model.named_buffers() if k.endswith("running_mean")}
    return dict(model.named_parameters()) | means


class _Watching(TorchFunctionMode):
    """Notes the tensors that a forward pass reads, and the size of its largest activation."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model, self.largest = model, 1
        self.sizes = {w.numel() for w in model.parameters() if not nn.parameter.is_lazy(w)}
        # What happens inside TorchScript cannot be seen, so all of it counts.
        scripts = (part for part in model.modules() if isinstance(part, torch.jit.ScriptModule))
        self.seen = {id(w) for part in scripts for w in part.parameters()}

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.seen.update(map(id, tree_leaves((args, kwargs))))
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and not nn.parameter.is_lazy(result):
            is_a_weight = result.ndim == 2 and result.numel() in self.sizes
            self.largest = max(self.largest, 1 if is_a_weight else result.numel())
        return result

    def used(self) -> list[str]:
        return [name for name, tensor in protected(self.model).items() if id(tensor) in self.seen]


def over_replicas(moments: Moments, model: nn.Module, group: Any) -> Moments:
    """Under data parallelism, the moments of all processes, so that all get the same friction.

    Processes whose weights differ train models of their own, and keep their own moments.
    """
    if not (distributed.is_available() and distributed.is_initialized()):
        return moments
    weights = dict(model.named_parameters())
    checksum = [float(w.detach().sum(dtype=torch.float32)) for w in weights.values()]
    sizes = {name: len(total) for name, total in moments.totals.items()}
    everyone: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(everyone, (checksum, sizes, moments.counts, moments.used), group)
    checksums, all_sizes, counts, used = zip(*everyone, strict=True)
    if not all(torch.tensor(each).allclose(torch.tensor(checksums[0])) for each in checksums):
        return moments
    totals = {}
    for name, size in {k: n for each in all_sizes for k, n in each.items()}.items():
        dtype = torch.promote_types(weights[name].dtype, torch.float32)
        totals[name] = weights[name].new_zeros(size, size, dtype=dtype)
        distributed.all_reduce(totals[name].add_(moments.totals.get(name, 0)), group=group)
    return Moments(totals, sum(counts, Counter()), list(dict.fromkeys(chain(*used))))
