"""An optimizer around another, with a friction `mu` in each parameter group."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from wfcore.checks import InputError, number


def _forwarded(name: str) -> Any:
    """A property, since the wrapped optimizer and some frameworks rebind these attributes."""
    return property(
        lambda self: getattr(self.optimizer, name),
        lambda self, value: setattr(self.optimizer, name, value),
    )


def widened(w: Tensor) -> Tensor:
    """In float32, if it is narrower."""
    return w.float() if w.itemsize < 4 else w


class Wrapper(Optimizer):
    """Everything but `step` is the wrapped optimizer's."""

    param_groups = _forwarded("param_groups")
    state = _forwarded("state")
    defaults = _forwarded("defaults")
    # Saving and loading are the wrapped optimizer's work, so their hooks belong there too.
    register_state_dict_pre_hook = _forwarded("register_state_dict_pre_hook")
    register_state_dict_post_hook = _forwarded("register_state_dict_post_hook")
    register_load_state_dict_pre_hook = _forwarded("register_load_state_dict_pre_hook")
    register_load_state_dict_post_hook = _forwarded("register_load_state_dict_post_hook")

    def __init__(self, optimizer: Optimizer, mu: float) -> None:
        if isinstance(optimizer, Wrapper):
            raise TypeError("This optimizer has friction already. Set its .mu instead.")
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__} wraps an optimizer, such as "
                "torch.optim.SGD(model.parameters(), lr=0.01); "
                f"it was given a {type(optimizer).__name__}."
            )
        innermost = optimizer
        while isinstance(getattr(innermost, "optimizer", None), Optimizer):
            innermost = innermost.optimizer  # type: ignore[attr-defined]
        if hasattr(innermost, "train") and hasattr(innermost, "eval"):
            raise InputError(
                f"{type(innermost).__name__} keeps a second set of weights, which friction cannot "
                "hold and its eval() would swap in. Wrap an optimizer such as SGD or AdamW."
            )
        mu = number("mu", mu)
        # A group's mu is its own unless an earlier wrapper of this optimizer left it there.
        inherited = optimizer.defaults.get("mu")
        mus = [
            mu if group.get("mu", inherited) == inherited else number("mu", group["mu"])
            for group in optimizer.param_groups
        ]
        # Optimizer.__init__ would replace the wrapped groups; this sets up the hooks alone.
        self.__setstate__({"optimizer": optimizer})
        self.defaults["mu"] = mu
        for group, value in zip(self.param_groups, mus, strict=True):
            group["mu"] = value

    optimizer: Optimizer

    def __getstate__(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer}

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
        self._mu_changed()

    def _mu_changed(self) -> None:
        pass

    def _move(self, w: Tensor, old: Tensor, step: Tensor) -> None:
        """w = old + step. Friction makes steps small, and a 16-bit weight would round them away,
        so what it loses is carried into its next step (Kahan summation)."""
        if w.itemsize >= 4 or w.grad is None:
            torch.add(old, step, out=w)
            return
        exact = old.float() + (step + self.state[w].get("residual", 0))
        w.copy_(exact)
        self.state[w]["residual"] = (exact - w).to(w.dtype)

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
