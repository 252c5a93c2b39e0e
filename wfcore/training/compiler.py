"""Compiles the step for a CPU, and finds out when its graph can be called directly.

Before each call torch checks that nothing has changed which the graph depends on. At batch 10 that
takes a quarter of the step. Within an epoch only the step itself can change anything, so once two
steps in a row have made the same call, the others will too.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wfcore.training.step import Batch, train_step

# The graph that ran last, with its arguments and outputs.
_ran: list[tuple[Callable[..., Any], tuple[Any, ...], Any]] = []


def _backend(module: Any, examples: Any) -> Callable[..., Any]:
    # These import the compiler, which takes a second.
    from torch._inductor.compile_fx import compile_fx

    from wfcore.training import products

    options: dict[str, Any] = {
        "cpp_wrapper": True,  # saves about 50 microseconds of Python a step
        "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
    }
    if products.mkl_is_slow():
        options["post_grad_custom_post_pass"] = products.Reroute()
    graph: Any = compile_fx(module, examples, config_patches=options)

    def noted(*arguments: Any) -> Any:
        outputs = graph(*arguments)
        _ran[:] = [(graph, arguments, outputs)]
        return outputs

    return noted


@functools.cache
def _compiled_step() -> Callable[..., None]:
    return torch.compile(train_step, fullgraph=True, dynamic=False, backend=_backend)


def _tensors(batch: Batch) -> tuple[Tensor, ...]:
    return batch.inputs, batch.labels, *batch.draws.values()


class Call(NamedTuple):
    """How torch called a graph. Calling this takes the same step on another batch."""

    graph: Callable[..., Any]
    fixed: list[Any]
    """The arguments, with None for the batch's tensors."""
    slots: dict[int, int]
    """By place among the arguments: which of the batch's tensors goes there."""

    def __call__(self, batch: Batch) -> None:
        arguments, tensors = self.fixed.copy(), _tensors(batch)
        for place, index in self.slots.items():
            arguments[place] = tensors[index]
        self.graph(*arguments)

    def repeats(self, other: "Call") -> bool:
        return (self.graph, self.slots) == (other.graph, other.slots) and all(
            a is b or (isinstance(a, int) and a == b)
            for a, b in zip(self.fixed, other.fixed, strict=True)
        )


def checked_step(*arguments: Any, batch: Batch, first: bool) -> Call | None:
    """`train_step`, compiled. Returns its call, unless Python had more to do with the outputs."""
    # Each model, method and optimizer recompiles at a task's first step; torch allows only eight.
    with torch._dynamo.config.patch({"recompile_limit": 256} if first else {}):
        _compiled_step()(*arguments, batch)
    if not _ran:  # torch's compiler is switched off
        return None
    graph, given, outputs = _ran.pop()
    indices = {id(tensor): index for index, tensor in enumerate(_tensors(batch))}
    slots = {place: indices[id(each)] for place, each in enumerate(given) if id(each) in indices}
    fixed = [None if place in slots else each for place, each in enumerate(given)]
    return None if outputs else Call(graph, fixed, slots)
