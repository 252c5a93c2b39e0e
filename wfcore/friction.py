"""The friction curves g(w) of Liu (2019), and an optimizer that applies them."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from wfcore.internals import has_step_hooks
from wfcore.wrapper import Wrapper, widened

Curve = Callable[[Tensor, Any], Tensor]
PIECE = 2**17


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

    That form is NaN in float32 once mu w passes 88. With s = sigmoid(-mu abs(w)) the same function
    is 4 s (1 - s), which cannot overflow.

    >>> import torch, wfcore as wf
    >>> wf.friction.logistic(torch.tensor([0.0, 0.1, -100.0]), mu=20)
    tensor([1.0000, 0.4200, 0.0000])
    """
    z = _minus_mu_abs(w, mu)
    if torch.compiler.is_compiling() and z.is_cpu and z.itemsize == 4 and not z.requires_grad:
        return _like(w, _by_doubling(z))
    s = z.sigmoid_()
    return _like(w, torch.addcmul(s, s, s, value=-1).mul_(4))


def _by_doubling(z: Tensor) -> Tensor:
    """The logistic curve in float32 without exp, which takes up to half of a compiled CPU step.

    It is 4 / (4 + v) with v(z) = 2 cosh(z) - 2. Its series gives v(z / 16), and v(2z) = v (4 + v).
    """
    t = (z / 16).square()
    v = t * (1 + t * (1 / 12 + t * (1 / 360 + t * (1 / 20160))))
    for _ in range(4):
        v = v * (4 + v)
    return 4 / (4 + v)


def gaussian(w: Tensor, mu: float | Tensor) -> Tensor:
    """The paper's other curve, g(w) = exp(-mu w^2).

    >>> import torch, wfcore as wf
    >>> wf.friction.gaussian(torch.tensor([0.0, 0.1, -100.0]), mu=100)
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

    >>> import torch, wfcore as wf
    >>> w = torch.nn.Parameter(torch.tensor([0.0, 1.0]))
    >>> optimizer = wf.WeightFriction(torch.optim.SGD([w], lr=0.5), mu=20)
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
        direct, before = [], []
        for group, mu in zip(self.param_groups, self._group_mus(), strict=True):
            plain = closure is None and _is_plain_sgd(self.optimizer, group)
            for w in group["params"] if mu > 0 else ():
                if plain and w.grad is not None and not w.grad.is_sparse:
                    direct.append((w, w.grad, mu, group["lr"]))
                # Gradients may appear only inside the closure, so with one any weight may move.
                elif w.grad is not None or (closure is not None and w.requires_grad):
                    before.append((w, w.detach().clone(), mu))
        try:
            for w, *_ in direct:
                w.grad = None  # so that the wrapped optimizer leaves it alone
            loss = self.optimizer.step() if closure is None else self.optimizer.step(closure)
        finally:
            for w, gradient, *_ in direct:
                w.grad = gradient
        with torch.no_grad():
            for whole, gradient, mu, rate in direct:
                if whole.itemsize < 4:
                    self._move(whole, whole, -rate * self.curve(widened(whole), mu) * gradient)
                    continue
                for w, part in self._pieces(whole, gradient):
                    w.addcmul_(self.curve(w, mu), part, value=-rate)
            for whole, copy, mu in before:
                if whole.itemsize < 4:
                    self._move(whole, copy, self.curve(widened(copy), mu) * (widened(whole) - copy))
                    continue
                for w, old in self._pieces(whole, copy):
                    torch.lerp(old, w, self.curve(old, mu).to(w.dtype), out=w)
        return loss

    def _pieces(self, w: Tensor, other: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
        """Small enough for g to stay in the cache. A user's curve may need all the weights."""
        most = PIECE if w.is_cpu else 64 * PIECE
        if w.numel() <= most or self.curve not in (logistic, gaussian):
            return [(w, other)]
        rows = max(1, most * len(w) // w.numel())
        return zip(w.split(rows), other.split(rows), strict=True)


def _is_plain_sgd(optimizer: Optimizer, group: dict[str, Any]) -> bool:
    """Whether the step is minus the rate times the gradient, which needs no copy to be known."""
    extras = ("momentum", "weight_decay", "maximize", "differentiable")
    return (
        type(optimizer) is torch.optim.SGD
        and not any(group.get(key) for key in extras)
        and not isinstance(group["lr"], Tensor)
        and not has_step_hooks(optimizer)
    )
