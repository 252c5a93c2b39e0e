"""The training step, written once. `paths` runs it eagerly, compiled, or stacked."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import grad, vmap
from torch.overrides import TorchFunctionMode

from wfcore.inputs import as_floats
from wfcore.internals import tree_leaves, tree_map
from wfcore.methods import Method, Step, Tensors
from wfcore.methods.base import overrides, with_values
from wfcore.models import call
from wfcore.modes import differentiable
from wfcore.training import optimizers
from wfcore.training.augmentation import Augmentation
from wfcore.training.optimizers import Moments

# What the loop adds to a method's draws: the multiple of the rate, and the crops and flips.
SCHEDULED, AUGMENTED = "_scheduled", "_augmented"


class Recipe(NamedTuple):
    """What stays the same through a task, and across a stack of runs."""

    model: nn.Module
    evaluator: nn.Module
    """The same network in evaluation mode."""
    method: Method
    optimizer: str
    task: int
    wants_task: bool
    bfloat16: bool
    ties: dict[str, str]
    augmentation: Augmentation | None
    stacked: bool = False


class Carry(NamedTuple):
    """The tensors of a run. In a stack, each has a leading dimension over the runs."""

    weights: Tensors
    frozen: Tensors
    buffers: Tensors
    previous: Tensors
    previous_buffers: Tensors
    state: Any
    rate: Tensor
    hyperparameters: Tensors
    options: Tensors
    """The optimizer's momentum and weight decay, unless they are zero."""


class Batch(NamedTuple):
    inputs: Tensor
    labels: Tensor
    draws: Tensors


def products_in(device: torch.device, bfloat16: bool) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False)


def train_step(recipe: Recipe, carry: Carry, moments: Moments, batch: Batch) -> None:
    """Advance `carry` and `moments` by one batch, in place."""

    def each_run(function: Any) -> Any:
        if not recipe.stacked:
            return lambda *arguments: function(recipe, *arguments)

        def one_run(carry: Carry, *arguments: Any) -> Any:
            method = with_values(recipe.method, carry.hyperparameters)
            return function(recipe._replace(method=method), carry, *arguments)

        # vmap refuses random draws, which would depend on a run's place in the stack.
        return vmap(one_run)

    if SCHEDULED in batch.draws:
        carry = carry._replace(rate=carry.rate * batch.draws[SCHEDULED])
    if recipe.augmentation is not None:
        batch = batch._replace(inputs=each_run(_new_inputs)(carry, batch))
    raw, gradient, buffers = each_run(_gradient)(carry, batch)
    direction = optimizers.direction(recipe.optimizer, gradient, moments, carry.options)
    update, state = each_run(_update)(carry, batch, raw, direction)
    for place, new in state.items():
        tree_leaves(carry.state)[place].copy_(new)
    for name, w in carry.weights.items():
        w.add_(update[name])
    for name, buffer in carry.buffers.items():
        buffer.copy_(buffers[name])


class _NormalisingInFloat32(TorchFunctionMode):
    """Under vmap, normalisation layers refuse bfloat16 inputs beside their float32 weights."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kinds = ("batch_norm", "layer_norm", "group_norm", "instance_norm")
        if getattr(function, "__name__", None) in kinds:
            args = args[0].float(), *args[1:]
        return function(*args, **(kwargs or {}))


def _forward(
    recipe: Recipe, carry: Carry, weights: Tensors, inputs: Tensor, task: int | None = None
) -> tuple[Tensor, Tensors]:
    """Logits, and the buffers as this pass would leave them."""
    buffers = {name: buffer.clone() for name, buffer in carry.buffers.items()}
    keywords = {"task": recipe.task if task is None else task} if recipe.wants_task else {}
    mixed = recipe.bfloat16 and recipe.stacked
    with (
        products_in(inputs.device, recipe.bfloat16),
        _NormalisingInFloat32() if mixed else contextlib.nullcontext(),
    ):
        tensors = {**weights, **carry.frozen, **buffers}
        logits = call(recipe.model, tensors, as_floats(inputs), keywords, recipe.ties)
    return (logits.float() if recipe.bfloat16 else logits), buffers


def _predict(
    recipe: Recipe,
    carry: Carry,
    weights: Tensors,
    inputs: Tensor,
    task: int | None = None,
    *,
    training: bool | None = None,
) -> Tensor:
    old = all(w is carry.previous.get(name) for name, w in weights.items())
    if old:
        carry = carry._replace(buffers=carry.previous_buffers)
    if not (not old if training is None else training):
        recipe = recipe._replace(model=recipe.evaluator)
    compiling = torch.compiler.is_compiling()
    with contextlib.nullcontext() if compiling else differentiable(recipe.model):
        return _forward(recipe, carry, weights, inputs, task)[0]


def _augment(recipe: Recipe, batch: Batch, stored: int, inputs: Tensor) -> Tensor:
    if recipe.augmentation is None:
        return inputs
    return recipe.augmentation.apply(batch.draws[AUGMENTED][stored], inputs)


def _new_inputs(recipe: Recipe, carry: Carry, batch: Batch) -> Tensor:
    return _augment(recipe, batch, 0, as_floats(batch.inputs))


def _view(recipe: Recipe, carry: Carry, batch: Batch, weights: Tensors) -> Step:
    return Step(
        task=recipe.task,
        inputs=as_floats(batch.inputs),
        labels=batch.labels,
        weights=weights,
        previous=carry.previous,
        rate=carry.rate,
        state=carry.state,
        draws=batch.draws,
        predict=partial(_predict, recipe, carry),
        task_aware=recipe.wants_task,
        augment=partial(_augment, recipe, batch, 1),
    )


def _gradient(recipe: Recipe, carry: Carry, batch: Batch) -> tuple[Tensors, Tensors, Tensors]:
    """The gradient of the task's loss alone, that for the optimizer, and the new buffers."""
    method = recipe.method

    def losses(weights: Tensors) -> "tuple[Tensor, Tensor, Tensors]":  # quoted for torch.compile
        step = _view(recipe, carry, batch, weights)
        inputs, labels = method.batch(step)
        with method._around_forward(step):
            logits, buffers = _forward(recipe, carry, weights, inputs)
        loss = nn.functional.cross_entropy(logits, labels)
        step = step._replace(batch=(inputs, labels), logits=logits)
        return loss, method.loss(step, loss.clone()), buffers

    transformed = recipe.stacked or torch.compiler.is_compiling()
    apart = overrides(method, "loss") and overrides(method, "observe")
    raw, whole, buffers = (_by_transform if transformed else _by_autograd)(
        losses, carry.weights, apart
    )
    changed = method.gradient(_view(recipe, carry, batch, carry.weights), dict(whole))
    changed = {name: changed[name] for name in whole}
    if recipe.optimizer != "adamw":
        changed = optimizers.decayed(changed, carry.weights, carry.options)
    return raw, changed, buffers


def _by_transform(losses: Callable[..., Any], weights: Tensors, apart: bool) -> Any:
    """The gradients of the two losses. Unless they are wanted apart, both are the second's."""
    if not apart:
        gradient, buffers = grad(lambda w: losses(w)[1:], has_aux=True)(weights)
        return gradient, gradient, buffers

    def both(weights: Tensors) -> Any:
        loss, changed, buffers = losses(weights)
        return torch.stack([loss, changed]), buffers

    pair, pull, buffers = torch.func.vjp(both, weights, has_aux=True)  # type: ignore[misc]
    first, second = torch.eye(2, dtype=pair.dtype, device=pair.device)
    return pull(first)[0], pull(second)[0], buffers


@torch.enable_grad()  # type: ignore[no-untyped-call, untyped-decorator]
def _by_autograd(losses: Callable[..., Any], weights: Tensors, apart: bool) -> Any:
    """The same by ordinary autograd, which is quicker eagerly and keeps fused kernels."""
    leaves = {name: w.detach().requires_grad_() for name, w in weights.items()}

    def gradient(loss: Tensor) -> Tensors:
        loss = loss if loss.requires_grad else loss.detach().requires_grad_()  # no weight counts
        found = torch.autograd.grad(
            loss, list(leaves.values()), retain_graph=apart, materialize_grads=True
        )
        return dict(zip(leaves, found, strict=True))

    loss, changed, buffers = losses(leaves)
    whole = gradient(changed)
    return gradient(loss) if apart else whole, whole, {k: b.detach() for k, b in buffers.items()}


def _update(
    recipe: Recipe, carry: Carry, batch: Batch, raw: Tensors, direction: Tensors
) -> tuple[Tensors, dict[int, Tensor]]:
    """The update, and those leaves of the state that change."""
    step = _view(recipe, carry, batch, carry.weights)
    if recipe.optimizer == "adamw":
        direction = optimizers.decayed(direction, carry.weights, carry.options)
    # The rate is a tensor: given a float, inductor has compiled w.add(a @ b, alpha=-rate) as
    # w + a @ b, which is gradient ascent.
    minus_rate = -carry.rate
    update = recipe.method.update(step, {name: minus_rate * d for name, d in direction.items()})
    if not overrides(recipe.method, "observe"):
        return update, {}
    # Fresh containers, so that a hook which assigns into its state acts alike on every path.
    step = step._replace(state=tree_map(lambda leaf: leaf, carry.state))
    state = _in_order_of(carry.state, recipe.method.observe(step, raw, update))
    leaves = enumerate(zip(tree_leaves(carry.state), state, strict=True))
    # Cloned, since one new value may be an old one that is about to be overwritten.
    return update, {place: new.clone() for place, (old, new) in leaves if new is not old}


def _in_order_of(old: Any, new: Any) -> list[Tensor]:
    """The tensors of `new`, matched to those of `old` by key and not by position."""
    if isinstance(old, Tensor):
        return [new]
    if len(old) != len(new):
        raise ValueError("observe must keep the state's layout. Create the state in begin_task.")
    keys = old if isinstance(old, dict) else range(len(old))
    return [leaf for key in keys for leaf in _in_order_of(old[key], new[key])]
