"""How the step runs: eagerly, compiled for a CPU, or stacked and replayed as a CUDA graph."""

import contextlib
import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from wfcore import modes
from wfcore.internals import mark_growing, recompile_limit, tree_leaves, tree_map
from wfcore.methods.base import with_values
from wfcore.training import files
from wfcore.training.compiler import compiled_step
from wfcore.training.fingerprint import fingerprint
from wfcore.training.optimizers import initial_moments
from wfcore.training.step import Batch, Carry, Recipe, train_step


class CannotStackError(Exception):
    """The model or method does not run under vmap; train these runs one by one."""


def unstackable(error: Exception) -> Exception:
    """What to raise for `error`. A lack of memory calls for a smaller stack, not for none."""
    kind = torch.OutOfMemoryError if isinstance(error, torch.OutOfMemoryError) else CannotStackError
    return kind(error)


def require_alike(models: Sequence[nn.Module]) -> None:
    """A stack runs the first model's code, so only parameters and buffers may differ."""
    standard = vars(nn.Module())

    def attributes(model: nn.Module) -> list[Any]:
        own = [{k: v for k, v in vars(m).items() if k not in standard} for m in model.modules()]
        return tree_leaves(own)

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor):
            return torch.equal(a, b)
        return a is b or (isinstance(a, int | float | str) and a == b)

    first, *others = map(attributes, models)
    if not all(len(other) == len(first) and all(map(same, first, other)) for other in others):
        raise CannotStackError("the models differ in attributes that are not parameters or buffers")


def warn_of_fallback(verb: str, error: BaseException) -> None:
    reason = str(error).strip().partition("\n")[0]
    warnings.warn(f"Could not {verb} the step, so it runs eagerly: {reason}", stacklevel=2)


class Eager:
    """Calls the step as it stands. `name` is the path that is really in use."""

    name = "eager"

    def __init__(self, recipe: Recipe, carry: Carry) -> None:
        if recipe.bfloat16:
            # Frozen matrices are rounded once, and not at every step.
            matrices = {k: w for k, w in carry.frozen.items() if w.ndim - recipe.stacked == 2}
            rounded = {name: w.bfloat16() for name, w in matrices.items()}
            carry = carry._replace(frozen=carry.frozen | rounded)
        self.recipe, self.carry = recipe, carry
        self.moments = initial_moments(recipe.optimizer, carry.weights, carry.options)

    def begin_epoch(self) -> None:
        modes.resume_training(self.recipe.model)

    def eagerly(self, batch: Batch) -> None:
        """The step with no speed-up. An epoch's short last batch always comes here."""
        train_step(self.recipe, self.carry, self.moments, batch)

    def __call__(self, batch: Batch) -> None:
        self.eagerly(batch)


class Compiled(Eager):
    """One fused graph, reused by every run that differs only in its float values."""

    name = "compiled"
    calls = 0

    def __init__(self, recipe: Recipe, carry: Carry) -> None:
        super().__init__(recipe, carry)
        self.traced = recipe._replace(method=with_values(recipe.method, carry.hyperparameters))
        # A memory of examples grows with each task, which would otherwise be a recompilation.
        shapes = {w.shape for w in carry.weights.values()}
        for leaf in tree_leaves(carry.state):
            if leaf.ndim and leaf.shape not in shapes:
                mark_growing(leaf)

    def __call__(self, batch: Batch) -> None:
        if self.name == "eager":
            return self.eagerly(batch)
        self.calls += 1
        try:
            if self.calls > 4:
                return compiled_step()(self.traced, self.carry, self.moments, batch)
            # Each new model, method and optimizer is a recompilation; torch allows only eight.
            with recompile_limit(256), files.noting(None):
                compiled_step()(self.traced, self.carry, self.moments, batch)
        except Exception as error:  # a fault in the step itself is raised again, eagerly
            self.eagerly(batch)
            warn_of_fallback("compile", error)
            self.name = "eager"


class Stacked(Eager):
    """Many runs in one step, under vmap."""

    name = "stacked"
    rehearsed = False

    def eagerly(self, batch: Batch) -> None:
        with _or_unstacked():
            if not self.rehearsed:
                self._rehearse(batch)
            super().eagerly(batch)

    def _trial(self, batch: Batch) -> list[torch.Tensor]:
        """The weights after a step on copies, which is not a training step."""
        carry, moments = tree_map(torch.clone, (self.carry, self.moments))
        train_step(self.recipe, carry, moments, batch)
        return list(carry.weights.values())

    def _rehearse(self, batch: Batch) -> None:
        """The step must depend on its tensors alone: a stack runs Python once for all its runs,
        and a CUDA graph does not run it at all."""

        def python_state() -> str:
            generators = np.random.get_state(), random.getstate()
            return fingerprint([self.recipe.model, self.recipe.method, generators])

        first, before = self._trial(batch), python_state()
        pairs = zip(first, self._trial(batch), strict=True)
        same = all(torch.allclose(a, b, atol=1e-6, equal_nan=True) for a, b in pairs)
        if not same or python_state() != before:
            raise CannotStackError("it counts, logs or draws random numbers in Python")
        self.rehearsed = True


class Graphed(Stacked):
    """The stacked step, recorded once as a CUDA graph so that a step is a single launch."""

    name = "graphed"
    graph: "torch.cuda.CUDAGraph | None" = None

    def __call__(self, batch: Batch) -> None:
        if self.graph is None:
            self.batch = tree_map(torch.clone, batch)
            with _or_unstacked():
                self.graph = self._record()
        for fixed, new in zip(tree_leaves(self.batch), tree_leaves(batch), strict=True):
            fixed.copy_(new)
        self.graph.replay()

    def _record(self) -> "torch.cuda.CUDAGraph":
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        # CUDA wants a warm-up on a side stream. A failed capture may spoil the device for good,
        # so a step that waits for the GPU is found out here.
        with torch.cuda.stream(stream), contextlib.ExitStack() as after:
            self._rehearse(self.batch)
            after.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
            with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
                torch.cuda.set_sync_debug_mode("error")
            self._trial(self.batch)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # torch's default capture stream belongs to the first GPU used, and a failed capture
        # would leave it current.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
            self.eagerly(self.batch)
        return graph


@contextlib.contextmanager
def _or_unstacked() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a fault in the step itself is raised again, unstacked
        raise unstackable(error) from error


def stepper(path: str, recipe: Recipe, carry: Carry) -> Eager:
    if path == "stacked":
        return (Graphed if carry.rate.is_cuda else Stacked)(recipe, carry)
    return (Compiled if path == "compiled" else Eager)(recipe, carry)
