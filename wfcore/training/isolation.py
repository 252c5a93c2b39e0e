"""Keeps the caller's settings and random state out of a run, and gives them back afterwards."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch

from wfcore.internals import patched, without_reentrant_checkpointing


@contextlib.contextmanager
def isolated(device: str, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """One thread, no denormals, true float32, and cuDNN's deterministic kernels."""
    threads, place = torch.get_num_threads(), torch.device(device)
    flushing = bool(torch.tensor(1e-37, dtype=torch.float32, device="cpu") / 100 == 0)
    # Freeing one large block raises glibc's thresholds for returning memory to the system,
    # which it would otherwise do at every step.
    torch.empty(30 << 20, dtype=torch.uint8, device="cpu")
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast(place.type, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        if place.type == "cuda":
            stack.enter_context(torch.cuda.device(place))
        gpus = [torch.cuda.current_device()] if place.type == "cuda" else []
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.enter_context(_true_float32())
        stack.enter_context(patched(torch.backends.cudnn, "deterministic", True))
        stack.enter_context(patched(torch.backends.cudnn, "benchmark", False))
        stack.enter_context(without_reentrant_checkpointing())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(random.setstate, random.getstate())
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_num_threads, threads)
        stack.callback(torch.set_flush_denormal, flushing)
        torch.set_default_dtype(dtype)
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        yield


@contextlib.contextmanager
def _true_float32() -> Iterator[None]:
    """No TF32 or bfloat16 in float32 products. torch has an old and a new set of switches, and
    refuses to read an old one while the two disagree."""
    cudnn, onednn = torch.backends.cudnn, torch.backends.mkldnn
    switches = torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn, onednn.matmul, onednn.conv  # type: ignore[attr-defined]
    with contextlib.ExitStack() as stack:
        for switch in switches:
            stack.enter_context(patched(switch, "fp32_precision", "ieee"))
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
        yield


def seed_python(seed: int) -> None:
    """For models and hooks that draw from NumPy's global generator, or from `random`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
