"""The final weights of runs, as one safetensors file. Only these functions need torch."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wfcore.checks import InputError
from wfcore.results.text import MEND

Weights = Mapping[str, Mapping[int, Any]]


def as_bytes(weights: Weights) -> bytes:
    """Each tensor's key is a JSON list of its arm, seed, place in the state dict, and name."""
    from safetensors.torch import save

    tensors = {
        json.dumps([arm, seed, place, name]): tensor.clone()  # arms may share a run
        for arm, seeds in weights.items()
        for seed, state in seeds.items()
        for place, (name, tensor) in enumerate(state.items())
    }
    return save(tensors)


def read(path: Path, sha256: str) -> Weights:
    from safetensors.torch import load

    if not path.exists() or hashlib.sha256(content := path.read_bytes()).hexdigest() != sha256:
        raise InputError(f"{path} is missing, or is not the file that was saved. {MEND}")
    tensors = load(content)
    weights: dict[str, dict[int, Any]] = {}
    for key in sorted(tensors, key=json.loads):
        arm, seed, _, name = json.loads(key)
        weights.setdefault(arm, {}).setdefault(seed, {})[name] = tensors[key]
    return weights
