"""Which device trains, and what it can do."""

import platform
import re
import warnings
from pathlib import Path

import torch

from wfcore.checks import InputError
from wfcore.internals import cpu_has_bfloat16


def device_name(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    name = model[1] if model else platform.processor()
    return f"{name} ({torch.backends.cpu.get_cpu_capability()})"


def has_bfloat16(device: str) -> bool:
    """Without its instructions, torch takes about ten times as long as in float32."""
    if device == "cpu":
        return cpu_has_bfloat16()
    with torch.cuda.device(device):
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def available_device(asked: str | None) -> str:
    """The device that was asked for. "auto" takes a GPU only if torch can compute on it."""
    automatic = asked in (None, "auto")
    device = "cuda" if asked is None or automatic else asked
    if device == "cpu" or (automatic and not torch.cuda.is_available()):
        return "cpu"
    if int(device.partition(":")[2] or 0) >= (gpus := torch.cuda.device_count()):
        allowed = ", ".join(["auto", "cpu", *(f"cuda:{index}" for index in range(gpus))])
        raise InputError(f"device {device!r} is not on this machine. Allowed here: {allowed}.")
    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        problem = f"The installed torch cannot compute on {device} ({reason})."
        if not automatic:
            raise InputError(f"{problem} Install a build for this GPU, or use the CPU.") from error
        warnings.warn(f"{problem} The CPU trains instead.", stacklevel=1)
        return "cpu"
    return device
