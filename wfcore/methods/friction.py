"""Weight friction as a method of the training loop."""

from wfcore.checks import number
from wfcore.friction import Curve, logistic
from wfcore.methods.base import Method, Step, Tensors


class Friction(Method):
    """w <- w + g(w) * step, from the second task on (Liu 2019, section 3.1)."""

    mu: float = 50.0
    curve: Curve = logistic

    def __post_init__(self) -> None:
        object.__setattr__(self, "mu", number("mu", self.mu))

    def update(self, step: Step, update: Tensors) -> Tensors:
        return {name: self.curve(w, self.mu) * update[name] for name, w in step.weights.items()}
