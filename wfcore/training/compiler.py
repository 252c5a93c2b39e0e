"""Compiles the step for a CPU."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from wfcore.training import products
from wfcore.training.step import train_step


@functools.cache
def compiled_step() -> Callable[..., None]:
    options: dict[str, Any] = {
        "cpp_wrapper": True,  # saves about 50 microseconds of Python a step
        "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds
        # In torch 2.9 this can move a weight's update ahead of a product that reads the weight.
        "reorder_for_peak_memory": False,
    }
    if products.slow_types():
        options["post_grad_custom_post_pass"] = products.rerouting()
    return torch.compile(train_step, fullgraph=True, dynamic=False, options=options)
