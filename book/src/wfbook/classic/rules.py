"""Learning rules. Each changes the weights after one pattern, and each is written out by hand,
since some are not the gradient of anything."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.func import vmap

from wfbook.classic.network import Networks, Single, with_bias
from wfcore.curvature import hessian
from wfcore.friction import logistic
from wfcore.internals import tree_map


class Term(NamedTuple):
    """The weight from unit j to unit i changes by rate * error_i * sent_j."""

    sent: Tensor
    error: Tensor


@dataclass(frozen=True)
class Backprop:
    """Backpropagation with momentum, as McCloskey and Cohen (1989) give it."""

    rate: float = 0.25
    momentum: float = 0.9
    offset: float = 0.0
    """Added to an output's slope, so that a saturated, wrong output still learns (Fahlman 1988)."""
    cross_entropy: bool = False

    def terms(self, networks: Networks, inputs: Tensor, targets: Tensor) -> tuple[Term, Term]:
        """For the hidden layer and the output layer. `inputs` ends with the bias unit."""
        hidden = networks.squash(inputs.bmm(networks.hidden))
        sent = with_bias(hidden)
        outputs = sent.bmm(networks.output).sigmoid_()
        error = targets - outputs
        if not self.cross_entropy:
            error *= outputs.addcmul(outputs, outputs, value=-1).add_(self.offset)
        # The output weights are those from before this step.
        blame = error.bmm(networks.output.mT)[..., :-1]
        slope = 1 - hidden * hidden if networks.tanh else hidden.addcmul(hidden, hidden, value=-1)
        return Term(inputs, blame * slope), Term(sent, error)

    def accelerate(
        self, networks: Networks, inputs: Tensor, targets: Tensor, changes: list[Tensor]
    ) -> None:
        """Turn the last step's `changes` into this step's."""
        for change, term in zip(changes, self.terms(networks, inputs, targets), strict=True):
            change.mul_(self.momentum).addcmul_(term.sent.mT, term.error, value=self.rate)

    def prepare(self, networks: Networks, inputs: Tensor, active: Tensor) -> None:
        """Change the `active` seeds' weights before the ordinary step."""

    def allowed(self, layer: int, weights: Tensor, change: Tensor) -> Tensor:
        """The part of a change that really happens."""
        return change


@dataclass(frozen=True, kw_only=True)
class Frozen(Backprop):
    """Only the weights where `free` is 1 change."""

    free: tuple[Tensor, Tensor]

    def allowed(self, layer: int, weights: Tensor, change: Tensor) -> Tensor:
        return self.free[layer] * change


@dataclass(frozen=True, kw_only=True)
class Friction(Backprop):
    mu: float

    def allowed(self, layer: int, weights: Tensor, change: Tensor) -> Tensor:
        return logistic(weights, self.mu) * change


@dataclass(frozen=True, kw_only=True)
class Sharpening(Backprop):
    """French (1991): first train the hidden layer toward a code in which only `units` stand out."""

    units: int
    alpha: float = 0.2

    def prepare(self, networks: Networks, inputs: Tensor, active: Tensor) -> None:
        codes = inputs.bmm(networks.hidden).sigmoid_()
        # A + alpha (1 - A) for the most active units, and A - alpha A for the others.
        extreme = torch.zeros_like(codes).scatter_(-1, codes.topk(self.units).indices, 1)
        error = (extreme - codes) * codes * (1 - codes) * active
        networks.hidden.addcmul_(inputs.mT, error, value=self.rate * self.alpha)


@dataclass(frozen=True, kw_only=True)
class Novelty(Backprop):
    """Kortge (1990), for autoencoders: a unit sends only what the network does not yet reproduce.

    The inputs send d = x - `share` * y, and the hidden units their response to d. With `centred`,
    `share` of their response to no input at all is taken from that.
    """

    share: float = 1.0
    centred: bool = False

    def terms(self, networks: Networks, inputs: Tensor, targets: Tensor) -> tuple[Term, Term]:
        first, second = super().terms(networks, inputs, targets)
        novel = inputs[..., :-1] - self.share * second.sent.bmm(networks.output).sigmoid_()
        response = networks.codes(novel)
        if self.centred:
            response -= self.share * networks.squash(networks.hidden[:, -1:])
        return Term(with_bias(novel), first.error), Term(with_bias(response), second.error)


Slope = Callable[[Networks], list[Tensor]]


def penalty_slope(networks: Networks, inputs: Tensor, form: str = "full") -> Slope:
    """From later weights w to H (w - w0), with each seed's Hessian on its own `inputs`."""
    each = [hessian(Single(networks, seed), x, form) for seed, x in enumerate(inputs)]
    parts = [(one.centre, one.values) for one in each]
    centre, values = tree_map(lambda *leaves: torch.stack(leaves), *parts)
    first = each[0]
    times = vmap(lambda centre, values, v: replace(first, centre=centre, values=values).times(v))

    def slope(later: Networks) -> list[Tensor]:
        away = {name: getattr(later, name) - w for name, w in centre.items()}
        return list(times(centre, values, away).values())

    return slope


@dataclass(frozen=True, kw_only=True)
class Penalised(Backprop):
    """French and Chater (2002): each step also descends `strength` (w - w0)^T H (w - w0) / 2."""

    slope: Slope
    strength: float

    def accelerate(
        self, networks: Networks, inputs: Tensor, targets: Tensor, changes: list[Tensor]
    ) -> None:
        super().accelerate(networks, inputs, targets, changes)
        for change, slope in zip(changes, self.slope(networks), strict=True):
            change.sub_(slope, alpha=self.rate * self.strength)
