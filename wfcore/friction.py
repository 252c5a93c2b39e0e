"""The friction curves g(w) of Liu (2019), and an optimizer that applies them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from wfcore.wrapper import Wrapper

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


class WeightFriction(Wrapper):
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

    def __init__(self, optimizer: Optimizer, mu: float, curve: Curve = logistic) -> None:
        super().__init__(optimizer, mu)
        self.curve = curve

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"curve": self.curve}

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
