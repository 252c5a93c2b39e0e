"""Where S lies in an optimizer's state dict.

It is under "curvature", and again in the state of one parameter, since
`torch.distributed.checkpoint` keeps only the states and the groups. That library also loads into
the state dict of a new optimizer, so every entry is always there, as zeros if need be.
"""

from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from wfcore.checks import InputError
from wfcore.curvature.layers import bias_of, linear_maps
from wfcore.curvature.moments import protected
from wfcore.curvature.preconditioner import Sums

KEY = "curvature"
# In each group, so that loading can tell if S was lost on the way.
EXPECTED = "has_curvature"


def with_curvature(optimizer: Optimizer, model: nn.Module, sums: Sums) -> dict[str, Any]:
    tensors, matrices = protected(model), dict(sums["layers"])
    for name, found in linear_maps(model).items():
        size = found.size + (bias_of(name) in tensors)
        dtype = torch.promote_types(tensors[name].dtype, torch.float32)
        if name not in matrices:
            matrices[name] = torch.zeros(size, size, dtype=dtype)
    whole = {"layers": matrices, "others": {k: torch.zeros(()) for k in tensors} | sums["others"]}
    for group in optimizer.param_groups:
        group[EXPECTED] = any(sums.values())
    saved = optimizer.state_dict()
    pairs = zip(saved["param_groups"], optimizer.param_groups, strict=True)
    weights = (pair for a, b in pairs for pair in zip(a["params"], b["params"], strict=True))
    # That library wants a state for each weight that trains, which plain SGD does not have.
    trained = [place for place, w in weights if w.requires_grad]
    state = {place: {} for place in trained} | saved["state"]
    state |= {place: state[place] | {KEY: whole} for place in trained[:1]}
    return saved | {"state": state, KEY: whole}


def apart(saved: dict[str, Any], model: nn.Module) -> tuple[dict[str, Any], Sums | None]:
    """The wrapped optimizer's state dict, and S if there is one."""
    found = [each[KEY] for each in (saved, *saved["state"].values()) if each.get(KEY)]
    state = {k: {n: v for n, v in own.items() if n != KEY} for k, own in saved["state"].items()}
    wrapped = {k: v for k, v in saved.items() if k != KEY}
    wrapped["state"] = {place: own for place, own in state.items() if own}
    if not found:
        if any(group.get(EXPECTED) for group in saved["param_groups"]):
            raise InputError(
                "This state has lost its curvature, so the old tasks would not be protected. Save "
                "the whole of optimizer.state_dict(), without flatten_optimizer_state_dict."
            )
        return wrapped, None
    names = protected(model)
    # wfcore 0.1.0 kept the prefix that DistributedDataParallel gives to names.
    sums = {
        kind: {
            name if name in names else name.removeprefix("module."): values.clone()
            for name, values in found[0].get(kind, {}).items()
            if values.any()
        }
        for kind in ("layers", "others")
    }
    require_the_same_names(sums, model)
    return wrapped, sums


def require_the_same_names(sums: Sums, model: nn.Module) -> None:
    """S is kept by name, so a renamed parameter would lose its friction. A layer may go."""
    tensors, parts = protected(model), dict(model.named_modules())
    names = [name for kind in sums.values() for name in kind]
    lost = [name for name in names if name not in tensors]
    renamed = [name for name in lost if name.rpartition(".")[0] in parts]
    if renamed or (lost and lost == names):
        raise InputError(
            f"The curvature is for {(renamed or lost)[0]!r}, which the model lacks. "
            "Wrap or rename layers before the first call of consolidate."
        )
