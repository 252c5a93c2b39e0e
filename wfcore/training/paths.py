"""How the step runs: eagerly, compiled for a CPU, or stacked and replayed as a CUDA graph."""

import warnings
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map

from wfcore.training.compiler import checked_step, unchecked
from wfcore.training.step import (
    Batch,
    Carry,
    Recipe,
    initial_moments,
    train_step,
    with_values,
)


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
        self.moments = initial_moments(recipe.optimizer, carry.weights)

    def begin_epoch(self) -> None:
        self.recipe.model.train()

    def plainly(self, batch: Batch) -> None:
        """The step with no speed-up. An epoch's short last batch always comes here."""
        train_step(self.recipe, self.carry, self.moments, batch)

    def __call__(self, batch: Batch) -> None:
        self.plainly(batch)


class Compiled(Eager):
    """One fused graph, reused by every run that differs only in its float values.

    Before each step torch checks which graph fits, and at batch 10 that takes a quarter of the
    time. Within an epoch only the step itself can change the answer. So once two steps in a row
    have had the same graph, the rest of the epoch goes unchecked.
    """

    name = "compiled"
    checks = 0
    last: CodeType | None = None
    direct: Callable[..., None] | None = None

    def __init__(self, recipe: Recipe, carry: Carry) -> None:
        super().__init__(recipe, carry)
        self.traced = recipe._replace(method=with_values(recipe.method, carry.hyperparameters))
        # A memory of examples grows with each task, which would otherwise be a recompilation.
        shapes = {w.shape for w in carry.weights.values()}
        for leaf in tree_leaves(carry.state):
            if leaf.ndim and leaf.shape not in shapes:
                torch._dynamo.maybe_mark_dynamic(leaf, 0)

    def begin_epoch(self) -> None:
        super().begin_epoch()
        self.last = self.direct = None

    def __call__(self, batch: Batch) -> None:
        if self.name == "eager":
            return self.plainly(batch)
        try:
            if self.direct:
                return self.direct(self.traced, self.carry, self.moments, batch)
            self.checks += 1
            code = checked_step(self.traced, self.carry, self.moments, batch, new=self.checks <= 4)
            self.direct = unchecked(code) if code and code is self.last else None
            self.last = code
        except Exception as error:  # a fault in the step itself is raised again, eagerly
            self.plainly(batch)
            warn_of_fallback("compile", error)
            self.name = "eager"


class Stacked(Eager):
    """Many runs in one step, under vmap."""

    name = "stacked"

    def plainly(self, batch: Batch) -> None:
        try:
            super().plainly(batch)
        except Exception as error:  # a fault in the step itself is raised again, unstacked
            raise unstackable(error) from error


class Graphed(Stacked):
    """The stacked step, recorded once as a CUDA graph so that a step is a single launch."""

    name = "graphed"
    graph: "torch.cuda.CUDAGraph | None" = None

    def __call__(self, batch: Batch) -> None:
        if self.graph is None:
            self.batch = tree_map(torch.clone, batch)
            self.graph = self._record()
        for fixed, new in zip(tree_leaves(self.batch), tree_leaves(batch), strict=True):
            fixed.copy_(new)
        self.graph.replay()

    def _record(self) -> "torch.cuda.CUDAGraph":
        # CUDA wants a warm-up on a side stream. It runs on copies, so it is not a training step.
        carry, moments = tree_map(torch.clone, (self.carry, self.moments))
        rehearsal = Stacked(self.recipe, carry)
        rehearsal.moments = moments
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                rehearsal(self.batch)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        try:
            # torch's default capture stream belongs to the first GPU used, and a failed capture
            # would leave it current.
            with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
                self.plainly(self.batch)
        except RuntimeError as error:
            raise unstackable(error) from error
        return graph


def stepper(path: str, recipe: Recipe, carry: Carry) -> Eager:
    if path == "stacked":
        return (Graphed if carry.rate.is_cuda else Stacked)(recipe, carry)
    return (Compiled if path == "compiled" else Eager)(recipe, carry)
