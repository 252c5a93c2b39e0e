"""Reroutes a compiled step's large matrix products, on the processors where torch's are slow.

torch gives those in float32 to MKL, which leaves AVX-512 unused on AMD's processors and so takes
twice as long as oneDNN. Those in bfloat16, where it has no instructions, are quicker in float32.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from wfcore.internals import graph_pass, onednn_product
from wfcore.training.devices import device_name, has_bfloat16
from wfcore.training.fingerprint import fingerprint

# Below this many multiplications, the call through Python costs more than it saves.
SMALLEST = {torch.float32: 4_000_000, torch.bfloat16: 200_000}


@functools.cache
def mkl_is_slow() -> bool:
    name = device_name("cpu")
    return "AMD" in name and "AVX512" in name and torch.backends.mkldnn.is_available()


def _product(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    if a.dtype == torch.float32:
        return onednn_product(a, b, bias)
    # bfloat16 instructions also sum in float32, and round once at the end.
    wide = a.float() @ b.float()
    return (wide if bias is None else wide.add_(bias)).bfloat16()


def slow_types() -> list[torch.dtype]:
    return [torch.float32] * mkl_is_slow() + [torch.bfloat16] * (not has_bfloat16("cpu"))


# An operator of our own, since inductor accepts torch's only for constant weights.
torch.library.define("wfcore::product", "(Tensor a, Tensor b, Tensor? bias) -> Tensor")
torch.library.impl("wfcore::product", "CPU", _product)
torch.library.register_fake("wfcore::product", lambda a, b, _: a.new_empty(len(a), b.shape[1]))


def rerouting() -> Any:
    return graph_pass(_reroute, fingerprint([_reroute, slow_types()]))


def _reroute(graph: Any) -> None:
    for node in graph.nodes:
        if node.target in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default):
            *bias, a, b = node.args
            if not node.kwargs and suits(*(each.meta["val"] for each in (a, b, *bias))):
                node.target = torch.ops.wfcore.product.default
                node.args = a, b, (bias[0] if bias else None)


def suits(a: Tensor, b: Tensor, bias: Tensor | None = None) -> bool:
    sizes = (*a.shape, b.shape[1])
    return (
        a.is_cpu
        and a.dtype in slow_types()
        and all(isinstance(size, int) for size in sizes)
        and math.prod(sizes) >= SMALLEST[a.dtype]
        and (bias is None or (bias.shape == b.shape[1:] and bias.is_contiguous()))
    )
