"""Which layers are in training mode, and which stay in evaluation mode as their user left them."""

import contextlib
from collections.abc import Iterator

import torch
from torch import nn

from wfcore.internals import patched, without_checkpointing

# A layer's mode during training steps. As an attribute, it follows the layer through a deepcopy.
TRAINS = "wfcore_trains"


def remember(model: nn.Module) -> nn.Module:
    """Note the present mode of each layer that has not been seen before."""
    for layer in model.modules():
        vars(layer).setdefault(TRAINS, layer.training)
    return model


def trains(layer: nn.Module) -> bool:
    return bool(vars(layer).get(TRAINS, True))


def resume_training(model: nn.Module) -> None:
    """`model.train()`, except for the layers that were put in evaluation mode."""
    model.train()
    for layer in model.modules():
        layer.training &= trains(layer)


@contextlib.contextmanager
def lent(model: nn.Module) -> Iterator[None]:
    """The model in evaluation mode, for a hook. What the hook sets on a part of it is remembered.

    `layer.eval()` changes nothing in a model that is evaluating, so the calls are watched.
    """
    train = nn.Module.train
    callers: list[nn.Module] = []

    def watched(module: nn.Module, mode: bool = True) -> nn.Module:
        if not callers and module is model:
            remember(model)
        elif not callers and TRAINS in vars(module):
            for layer in module.modules():
                vars(layer)[TRAINS] = mode
        callers.append(module)
        try:
            return train(module, mode)
        finally:
            callers.pop()

    remember(model).eval()
    with patched(nn.Module, "train", watched):
        yield


@contextlib.contextmanager
def differentiable(model: nn.Module) -> Iterator[None]:
    """Without the short cuts that fail under `torch.func`, or have no backward pass in
    evaluation mode: activation checkpointing, fused attention layers and cuDNN's recurrent ones."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(without_checkpointing())
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        if any(isinstance(layer, nn.RNNBase) for layer in model.modules()):
            stack.enter_context(patched(torch.backends.cudnn, "enabled", False))
        yield


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no change to batch-norm statistics. Each layer's mode comes back after."""
    modes = {layer: layer.training for layer in model.modules()}
    switched = any(modes.values())
    try:
        with differentiable(model.eval() if switched else model):
            yield
    finally:
        if switched:
            model.train(modes[model])
        for layer, training in modes.items():
            layer.training = training


def normalisation_layers(model: nn.Module) -> dict[str, nn.Module]:
    """Batch norm and its relatives, which behave differently in the two modes."""
    return {k: part for k, part in model.named_modules() if hasattr(part, "track_running_stats")}
