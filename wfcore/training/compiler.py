"""Compiles the step for a CPU, and hands back the code that torch made of it."""

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

import torch

from wfcore.training.step import train_step

# torch keeps a rewritten `train_step` for each graph. `checked_step` puts None here, and the
# graph that runs puts its own in that place.
_ran: list[CodeType | None] = []


def _backend(module: Any, examples: Any) -> Callable[..., Any]:
    # These import the compiler, which takes a second.
    from torch._inductor.compile_fx import compile_fx

    from wfcore.training import products

    options: dict[str, Any] = {
        "cpp_wrapper": True,  # saves about 50 microseconds of Python a step
        "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
        # In torch 2.9 this can move a weight's update ahead of a product that reads the weight.
        "reorder_for_peak_memory": False,
    }
    if products.slow_types():
        options["post_grad_custom_post_pass"] = products.Reroute()
    graph: Any = compile_fx(module, examples, config_patches=options)

    def noted(*arguments: Any) -> Any:
        frame = inspect.currentframe() if _ran else None
        while frame and frame.f_globals is not train_step.__globals__:
            frame = frame.f_back
        if frame:
            _ran[0] = frame.f_code
        return graph(*arguments)

    return noted


@functools.cache
def _compiled_step() -> Callable[..., None]:
    return torch.compile(train_step, fullgraph=True, dynamic=False, backend=_backend)


def checked_step(*arguments: Any, new: bool) -> CodeType | None:
    """`train_step`, after torch has checked which graph fits. Returns the code that ran."""
    _ran[:] = [None]
    # Each new model, method and optimizer is a recompilation; torch allows only eight.
    with torch._dynamo.config.patch({"recompile_limit": 256} if new else {}):
        _compiled_step()(*arguments)
    return _ran.pop()


def unchecked(code: CodeType) -> Callable[..., None]:
    """That code as a function. It does what a hook does to Python objects too."""
    return FunctionType(code, train_step.__globals__)
