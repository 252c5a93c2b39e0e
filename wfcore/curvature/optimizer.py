"""Curvature friction for a training loop of one's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils._pytree import tree_leaves, tree_map

from wfcore import pseudopatterns
from wfcore.checks import InputError, count
from wfcore.curvature import resistance
from wfcore.curvature.resistance import Sums
from wfcore.tasks import as_floats
from wfcore.wrapper import Wrapper


class CurvatureFriction(Wrapper):
    """Scale the step of an optimizer, layer by layer: [W b] <- [W b] + step (I + mu S)^-1.

    S holds the directions of a layer's input that the earlier tasks use. It is zero, and this is
    the wrapped optimizer, until `consolidate` is called at the end of a task. Parameters outside
    linear and convolutional layers have their step divided by 1 + mu (tasks that used them).

    Args:
        optimizer: the optimizer to wrap. A parameter group may carry its own "mu", and a layer
            takes its weight's.
        model: the network whose parameters it trains.
        mu: the friction of the groups that carry none.

    This layer has only seen its first input vary, so it learns through its second:

    >>> layer = nn.Linear(2, 1, bias=False)
    >>> _ = nn.init.zeros_(layer.weight)
    >>> optimizer = CurvatureFriction(torch.optim.SGD(layer.parameters(), lr=1), layer, mu=9)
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
        # torch.compile's wrapper would rename the parameters, and skip the hooks on the layers.
        self.model: nn.Module = getattr(model, "_orig_mod", model)
        resistance.layers_of(self.model)
        super().__init__(optimizer, mu)
        if not self._mus():
            raise InputError("This optimizer trains none of that model's parameters.")
        self.sums: Sums = {"layers": {}, "others": {}}

    _gates: tuple[Any, Sums] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"model": self.model, "sums": self.sums}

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
            **keywords: passed to the model alike for every input, such as the task's index.
        """
        for given in (inputs, inputs if labels is None else labels):
            if not isinstance(given, Tensor):
                raise InputError(f"consolidate takes tensors, not a {type(given).__name__}.")
        source = pseudopatterns.noise(noise, as_floats(inputs), labels)
        drawn = source.sample(count("patterns", patterns, pseudopatterns.MOST_PATTERNS), generator)
        first = next(self.model.parameters())
        drawn = drawn.to(first) if drawn.is_floating_point() else drawn.to(first.device)
        sums = resistance.consolidated(self._placed(), self.model, drawn, **keywords)
        if not all(values.isfinite().all() for values in tree_leaves(sums)):
            raise InputError("The model gives NaN or infinity on this noise, so nothing was kept.")
        self.sums, self._gates = sums, None

    def _placed(self) -> Sums:
        """`sums` on the devices where the parameters now are."""
        weights = dict(self.model.named_parameters())
        return {
            kind: {k: s.to(weights[k].device) if k in weights else s for k, s in sums.items()}
            for kind, sums in self.sums.items()
        }

    def _require_the_same_names(self, sums: Sums) -> None:
        """S is kept by name, so a renamed parameter would lose its friction. A layer may go."""
        weights, parts = dict(self.model.named_parameters()), dict(self.model.named_modules())
        names = [name for kind in sums.values() for name in kind]
        lost = [name for name in names if name not in weights]
        renamed = [name for name in lost if name.rpartition(".")[0] in parts]
        if renamed or (lost and lost == names):
            raise InputError(
                f"The curvature is for {(renamed or lost)[0]!r}, which the model lacks. "
                "Prune, wrap or rename layers before the first call of consolidate."
            )

    def _mus(self) -> dict[str, float]:
        """By name, for the model's parameters that train."""
        groups = zip(self.param_groups, self._group_mus(), strict=True)
        mus = {w: mu for group, mu in groups for w in group["params"] if w.requires_grad}
        return {name: mus[w] for name, w in self.model.named_parameters() if w in mus}

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take the wrapped optimizer's step, then keep the part that friction lets through."""
        weights, mus = dict(self.model.named_parameters()), self._mus()
        key = mus, [w.device for w in weights.values()]
        if self._gates is None or self._gates[0] != key:
            self._require_the_same_names(self.sums)
            self._gates = key, resistance.gates(self._placed(), weights, mus)
        acting = any(mus.values()) and any(self._gates[1].values())
        before = {name: weights[name].detach().clone() for name in mus if acting}
        loss = self.optimizer.step() if closure is None else self.optimizer.step(closure)
        if acting:
            with torch.no_grad():
                steps = {name: weights[name] - old for name, old in before.items()}
                for name, step in resistance.resisted(self._gates[1], steps).items():
                    torch.add(before[name], step, out=weights[name])
        return loss

    def state_dict(self) -> dict[str, Any]:
        """The wrapped optimizer's state, with S under "curvature"."""
        return super().state_dict() | {"curvature": tree_map(lambda sums: sums, self.sums)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a saved state. One saved without curvature keeps the present S."""
        sums = state_dict.get("curvature", self.sums)
        self._require_the_same_names(sums)
        super().load_state_dict({k: v for k, v in state_dict.items() if k != "curvature"})
        self.sums, self._gates = tree_map(torch.clone, sums), None
