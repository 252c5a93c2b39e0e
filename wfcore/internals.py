"""Every private name of torch's that wfcore uses. Check this file when torch changes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils import checkpoint
from torch.utils._pytree import tree_leaves, tree_map

__all__ = ["tree_leaves", "tree_map"]


@contextlib.contextmanager
def patched(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


def without_reentrant_checkpointing() -> contextlib.AbstractContextManager[None]:
    """That older form works only with `Tensor.backward`, so its function is simply called."""
    return patched(checkpoint.CheckpointFunction, "apply", lambda run, _, *inputs: run(*inputs))


@contextlib.contextmanager
def without_checkpointing() -> Iterator[None]:
    """Activation checkpointing fails under `torch.func`, and recomputes with the wrong weights
    after `functional_call`. torch has no public switch for it."""
    name = "_checkpoint_without_reentrant_generator"
    name += "_impl" * hasattr(checkpoint, f"{name}_impl")
    with without_reentrant_checkpointing(), patched(checkpoint, name, lambda *_, **__: iter([0])):
        yield


def uncompiled(model: nn.Module) -> nn.Module:
    return getattr(model, "_orig_mod", model)


def has_step_hooks(optimizer: Optimizer) -> bool:
    return bool(optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks)


def convolve(layer: Any, inputs: Tensor, kernels: Tensor) -> Tensor:
    """A convolutional layer's padding and stride, with other kernels and no bias."""
    outputs: Tensor = layer._conv_forward(inputs, kernels, None)
    return outputs


def cpu_has_bfloat16() -> bool:
    if torch.backends.cpu.get_cpu_capability() == "AVX512":  # where oneDNN would emulate it
        return torch.cpu._is_avx512_bf16_supported()
    return bool(
        torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def onednn_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias"""
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(a, b.T, bias, "none", [], "")
    return result


def mark_growing(tensor: Tensor) -> None:
    """Compile for any number of rows."""
    torch._dynamo.maybe_mark_dynamic(tensor, 0)


def recompile_limit(limit: int) -> Any:
    return torch._dynamo.config.patch(recompile_limit=limit)


def graph_pass(rewrite: Any, version: str) -> Any:
    """`rewrite` as a pass whose results inductor may cache. Importing it takes a second."""
    from torch._inductor.custom_graph_pass import CustomGraphPass

    members = {"__call__": staticmethod(rewrite), "uuid": lambda _: version}
    return type("Pass", (CustomGraphPass,), members)()
