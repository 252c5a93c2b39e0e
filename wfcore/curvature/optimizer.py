"""Curvature friction for a training loop of one's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from wfcore import pseudopatterns
from wfcore.checks import InputError, count
from wfcore.curvature import checkpoints, holding, layers, moments, preconditioner
from wfcore.curvature.preconditioner import Sums
from wfcore.inputs import as_floats, pixels_or_floats
from wfcore.internals import tree_leaves, uncompiled
from wfcore.models import per_example
from wfcore.modes import normalisation_layers
from wfcore.wrapper import Wrapper, widened


class CurvatureFriction(Wrapper):
    """Scale the step of an optimizer, layer by layer: [W b] <- [W b] + step (I + mu S)^-1.

    S holds the directions of a layer's input that the earlier tasks use. It is zero, and this is
    the wrapped optimizer, until `consolidate` is called at the end of a task. Parameters outside
    linear, convolutional and attention layers have their step divided by 1 + mu (tasks that used
    them), and batch norm is held in evaluation mode. Printing it shows each parameter's rule.

    Args:
        optimizer: the optimizer to wrap. A parameter group may carry its own "mu", and a layer
            takes its weight's.
        model: the network whose parameters it trains.
        mu: the friction of the groups that carry none.

    This layer has only seen its first input vary, so it learns through its second:

    >>> import torch, wfcore as wf
    >>> layer = torch.nn.Linear(2, 1, bias=False)
    >>> _ = torch.nn.init.zeros_(layer.weight)
    >>> sgd = torch.optim.SGD(layer.parameters(), lr=1)
    >>> optimizer = wf.CurvatureFriction(sgd, layer, mu=9)
    >>> optimizer.consolidate(torch.tensor([[1.0, 0.0], [-1.0, 0.0]]), noise="real")
    >>> layer(torch.ones(2)).backward()
    >>> optimizer.step()
    >>> layer.weight.data
    tensor([[-0.1000, -1.0000]])
    """

    def __init__(self, optimizer: Optimizer, model: nn.Module, mu: float = 30.0) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(
                "CurvatureFriction takes an optimizer, its model and mu; "
                f"in the model's place it was given a {type(model).__name__}."
            )
        if isinstance(optimizer, torch.optim.LBFGS):
            raise TypeError("LBFGS diverges when its steps are turned. Wrap SGD or Adam.")
        # These wrappers would rename the parameters, and skip or repeat the hooks on the layers.
        model = uncompiled(model)
        self._group = getattr(model, "process_group", None)
        parallel = (nn.parallel.DistributedDataParallel, nn.DataParallel)
        self.model = uncompiled(model.module) if isinstance(model, parallel) else model
        super().__init__(optimizer, mu)
        if not self._mus():
            raise InputError("This optimizer trains none of that model's parameters.")
        layers.require_supported(
            self.model, [k for k, m in self._mus().items() if m or not self.defaults["mu"]]
        )
        self.sums: Sums = {"layers": {}, "others": {}}

    _group: Any = None
    _prepared: tuple[Any, Sums] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"model": self.model, "sums": self.sums}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "sums" in state:
            self._mu_changed()

    def consolidate(
        self,
        inputs: Tensor,
        labels: Tensor | None = None,
        *,
        noise: str = "class-matched",
        patterns: int = 10_000,
        generator: torch.Generator | None = None,
        **keywords: Any,
    ) -> None:
        """Protect what the model does on the task that has just ended.

        Args:
            inputs: some thousands of that task's inputs, as the model takes them. None is kept.
            labels: their classes, which make the noise a closer match.
            noise: the kind of noise that stands for them; see `wfcore.pseudopatterns`.
            patterns: how many pseudopatterns to draw.
            generator: a CPU generator for the noise; by default torch's global one.
            **keywords: passed to the model, such as the task's index. A tensor with a row for
                each input, such as `attention_mask`, stays with its rows and needs noise "real".

        Under `torch.distributed` every process must call this, each with its share of the inputs.
        """
        for given in (inputs, inputs if labels is None else labels):
            if not isinstance(given, Tensor):
                raise InputError(f"consolidate takes tensors, not a {type(given).__name__}.")
        (inputs,) = pixels_or_floats("consolidate", inputs)
        source, own = (
            pseudopatterns.noise(noise, as_floats(inputs), labels),
            per_example(keywords, inputs),
        )
        patterns = count("patterns", patterns, pseudopatterns.MAX_PATTERNS)
        batches = pseudopatterns.batches(source, patterns, generator, own)
        measured = moments.measure(self.model, batches, keywords)
        measured = moments.over_replicas(measured, self.model, self._group)
        if not all(values.isfinite().all() for values in tree_leaves(measured.totals)):
            raise InputError("The model gives NaN or infinity on this noise, so nothing was kept.")
        self.sums, self._prepared = preconditioner.accumulated(self.sums, measured), None
        self._mu_changed()

    def _mus(self) -> dict[str, float]:
        """By name, for the model's parameters that train."""
        groups = zip(self.param_groups, self._group_mus(), strict=True)
        mus = {w: mu for group, mu in groups for w in group["params"] if w.requires_grad}
        return {name: mus[w] for name, w in self.model.named_parameters() if w in mus}

    def _held(self) -> list[str]:
        """A layer follows its own weight's mu. One that has none is held if anything is."""
        mus, used = self._mus(), preconditioner.layers_to_hold(self.sums, self.model)
        return [name for name in used if mus.get(f"{name}.weight", max(mus.values(), default=0))]

    def _mu_changed(self) -> None:
        held = self._held()
        for name, layer in normalisation_layers(self.model).items():
            holding.hold(layer, self) if name in held else holding.release(layer)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take the wrapped optimizer's step, then keep the part that friction lets through."""
        weights, mus = dict(self.model.named_parameters()), self._mus()
        key = mus, [w.device for w in weights.values()]
        if self._prepared is None or self._prepared[0] != key:
            layers.require_supported(self.model, [name for name, mu in mus.items() if mu])
            checkpoints.require_the_same_names(self.sums, self.model)
            self._prepared = key, preconditioner.preconditioners(self.sums, self.model, mus)
            self._mu_changed()
        acting = any(mus.values()) and any(self._prepared[1].values())
        before = {name: weights[name].detach().clone() for name in mus if acting}
        loss = self.optimizer.step() if closure is None else self.optimizer.step(closure)
        if acting:
            with torch.no_grad():
                steps = {name: widened(weights[name]) - old for name, old in before.items()}
                for name, step in preconditioner.precondition(self._prepared[1], steps).items():
                    self._move(weights[name], before[name], step)
        return loss

    def rules(self) -> dict[str, str]:
        """What happens to each parameter's step. Before `consolidate`: what will happen."""
        mus, maps, held = self._mus(), layers.linear_maps(self.model), self._held()
        matrices = self.sums["layers"] if any(self.sums.values()) else maps
        by_matrix = {
            name: weight for weight in matrices for name in (weight, layers.bias_of(weight))
        }
        rules = {}
        for name, _ in self.model.named_parameters():
            if name not in mus:
                rules[name] = "not trained by this optimizer"
            elif name in by_matrix:
                rules[name] = f"matrix: times (I + {mus.get(by_matrix[name], mus[name]):g} S)^-1"
            elif name in self.sums["others"] or not any(self.sums.values()):
                rules[name] = f"scalar: divided by 1 + {mus[name]:g} for each task that used it"
            else:
                rules[name] = "free: no earlier task used it"
        return rules | {f"{name}.running_mean": "held, as is the variance" for name in held}

    def __repr__(self) -> str:
        rules = self.rules()
        lines = (f"{name:{max(map(len, rules))}}  {rule}" for name, rule in rules.items())
        return "\n".join([super().__repr__(), *lines])

    def state_dict(self) -> dict[str, Any]:
        """The wrapped optimizer's state, with S under "curvature"."""
        return checkpoints.with_curvature(self.optimizer, self.model, self.sums)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a saved state. One saved by an optimizer without curvature keeps the present S."""
        wrapped, sums = checkpoints.apart(state_dict, self.model)
        super().load_state_dict(wrapped)
        self.sums, self._prepared = self.sums if sums is None else sums, None
        self._mu_changed()
