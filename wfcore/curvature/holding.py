"""Keeps a layer in evaluation mode through the calls of `model.train()` in someone's own loop."""

import weakref
from functools import partial
from typing import Any

from torch import nn


class _Held:
    """Stands in for one layer's `train` for as long as `owner` lives."""

    def __init__(self, layer: nn.Module, owner: object) -> None:
        self.layer, self.owner, self.wanted = layer, weakref.ref(owner), layer.training

    def __call__(self, mode: bool = True) -> nn.Module:
        self.wanted = mode
        return type(self.layer).train(self.layer, mode and self.owner() is None)

    def __reduce__(self) -> Any:
        """A copy of the model, or a saved one, is free."""
        return partial, (type(self.layer).train, self.layer)


def hold(layer: nn.Module, owner: object) -> None:
    release(layer)
    vars(layer)["train"] = _Held(layer, owner)
    layer.training = False


def release(layer: nn.Module) -> None:
    """Back to the mode that the loop last asked for."""
    if isinstance(held := vars(layer).get("train"), _Held):
        del vars(layer)["train"]
        layer.training = held.wanted
