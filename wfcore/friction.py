"""The friction curves g(w) of Liu (2019), and an optimizer that applies them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from wfcore.checks import number

Curve = Callable[[Tensor, Any], Tensor]


def _minus_mu_abs(w: Tensor, mu: float | Tensor) -> Tensor:
    """-mu |w| in float32 or wider. Capping mu keeps infinity times zero out of the product."""
    size = w.abs()
    size = size if size.dtype == torch.float64 else size.float()
    largest = torch.finfo(size.dtype).max
    return size * -(mu.to(size).clamp(max=largest) if isinstance(mu, Tensor) else min(mu, largest))


def _like(w: Tensor, g: Tensor) -> Tensor:
    return g.to(w.dtype) if w.is_floating_point() else g


def logistic(w: Tensor, mu: float | Tensor) -> Tensor:
    """The paper's curve, g(w) = 4 exp(mu w) / (1 + exp(mu w))^2.

    That form is NaN in float32 once mu w passes 88. With s = sigmoid(-mu |w|) the same function
    is 4 s (1 - s), which cannot overflow.

    >>> logistic(torch.tensor([0.0, 0.1, -100.0]), mu=20)
    tensor([1.0000, 0.4200, 0.0000])
    """
    s = _minus_mu_abs(w, mu).sigmoid_()
    return _like(w, torch.addcmul(s, s, s, value=-1).mul_(4))


def gaussian(w: Tensor, mu: float | Tensor) -> Tensor:
    """The paper's other curve, g(w) = exp(-mu w^2).

    >>> gaussian(torch.tensor([0.0, 0.1, -100.0]), mu=100)
    tensor([1.0000, 0.3679, 0.0000])
    """
    return _like(w, (_minus_mu_abs(w, mu) * w.abs()).exp_())


def _forwarded(name: str) -> Any:
    """A property, since the wrapped optimizer and some frameworks rebind these attributes."""
    return property(
        lambda self: getattr(self.optimizer, name),
        lambda self, value: setattr(self.optimizer, name, value),
    )


class WeightFriction(Optimizer):
    """Scale the step of any optimizer, weight by weight: w <- w + g(w) * step.

    g is taken before the step. Around plain SGD this is the rule of Liu (2019),
    w <- w - rate * g(w) * dL/dw. With mu = 0 it is the wrapped optimizer.

    Args:
        optimizer: the optimizer to wrap. A parameter group may carry its own "mu".
        mu: the friction of the groups that carry none.
        curve: g, as a function of the weights and mu.

    >>> w = torch.nn.Parameter(torch.tensor([0.0, 1.0]))
    >>> optimizer = WeightFriction(torch.optim.SGD([w], lr=0.5), mu=20)
    >>> w.sum().backward()
    >>> optimizer.step()
    >>> w.data
    tensor([-0.5000,  1.0000])
    """

    param_groups = _forwarded("param_groups")
    state = _forwarded("state")
    defaults = _forwarded("defaults")
    # Saving and loading are the wrapped optimizer's work, so their hooks belong there too.
    register_state_dict_pre_hook = _forwarded("register_state_dict_pre_hook")
    register_state_dict_post_hook = _forwarded("register_state_dict_post_hook")
    register_load_state_dict_pre_hook = _forwarded("register_load_state_dict_pre_hook")
    register_load_state_dict_post_hook = _forwarded("register_load_state_dict_post_hook")

    def __init__(self, optimizer: Optimizer, mu: float, curve: Curve = logistic) -> None:
        if isinstance(optimizer, WeightFriction):
            raise TypeError("This optimizer has friction already. Set its .mu instead.")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                "WeightFriction wraps an optimizer, as in "
                "WeightFriction(torch.optim.SGD(model.parameters(), lr=0.01), mu=50); "
                f"it was given a {type(optimizer).__name__}."
            )
        mu = number("mu", mu)
        # A group's mu is its own unless an earlier wrapper of this optimizer left it there.
        inherited = optimizer.defaults.get("mu")
        mus = [
            mu if group.get("mu", inherited) == inherited else number("mu", group["mu"])
            for group in optimizer.param_groups
        ]
        # Optimizer.__init__ would replace the wrapped groups; this sets up the hooks alone.
        self.__setstate__({"optimizer": optimizer, "curve": curve})
        self.defaults["mu"] = mu
        for group, value in zip(self.param_groups, mus, strict=True):
            group["mu"] = value

    optimizer: Optimizer
    curve: Curve

    def __getstate__(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer, "curve": self.curve}

    def _group_mus(self) -> list[float]:
        return [number("mu", group.get("mu", self.defaults["mu"])) for group in self.param_groups]

    @property
    def mu(self) -> float:
        """The first group's friction. Setting it sets that of every group, present and future."""
        return self._group_mus()[0]

    @mu.setter
    def mu(self, value: float) -> None:
        value = number("mu", value)
        for group in (self.defaults, *self.param_groups):
            group["mu"] = value

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take the wrapped optimizer's step, then keep the fraction g of it."""
        # Gradients may appear only inside the closure, so with one any trainable weight may move.
        with torch.no_grad():
            before = [
                (w, w.clone(), mu)
                for group, mu in zip(self.param_groups, self._group_mus(), strict=True)
                for w in group["params"]
                if mu > 0 and (w.grad is not None or (closure is not None and w.requires_grad))
            ]
        loss = self.optimizer.step() if closure is None else self.optimizer.step(closure)
        with torch.no_grad():
            for w, old, mu in before:
                torch.lerp(old, w, self.curve(old, mu).to(w.dtype), out=w)
        return loss

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.optimizer.zero_grad(set_to_none)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        number("mu", param_group.get("mu", 0))
        self.optimizer.add_param_group(param_group)

    def state_dict(self) -> dict[str, Any]:
        """The wrapped optimizer's state, whose groups hold mu."""
        return self.optimizer.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load a saved state. One saved without friction keeps the present mu."""
        present = self._group_mus()
        self.optimizer.load_state_dict(state_dict)
        for group, mu in zip(self.param_groups, present, strict=True):
            group.setdefault("mu", mu)
        if len(set(self._group_mus())) == 1:
            self.defaults["mu"] = self.mu
