"""Sends a compiled step's large float32 products to oneDNN, on the processors where that pays.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors and so takes twice as long.
"""

import functools
import math
from typing import Any

import torch
from torch import Tensor
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files

from wfcore.training.run import device_name

# Below this many multiplications, the call through Python costs more than it saves.
SMALLEST = 4_000_000


@functools.cache
def mkl_is_slow() -> bool:
    name = device_name("cpu")
    return "AMD" in name and "AVX512" in name and torch.backends.mkldnn.is_available()


def through_onednn(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias"""
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(a, b.T, bias, "none", [], "")
    return result


# An operator of our own, since inductor accepts torch's only for constant weights.
torch.library.define("wfcore::product", "(Tensor a, Tensor b, Tensor? bias) -> Tensor")
torch.library.impl("wfcore::product", "CPU", through_onednn)
torch.library.register_fake("wfcore::product", lambda a, b, _: a.new_empty(len(a), b.shape[1]))


class Reroute(CustomGraphPass):
    def uuid(self) -> Any:
        return get_hash_for_files((__file__,))

    def __call__(self, graph: Any) -> None:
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
        and a.dtype == torch.float32
        and all(isinstance(size, int) for size in sizes)
        and math.prod(sizes) >= SMALLEST
        and (bias is None or (bias.shape == b.shape[1:] and bias.is_contiguous()))
    )
