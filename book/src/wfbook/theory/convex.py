"""The real `WeightFriction`, in float64, on convex problems whose minimum is known."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import mpmath
import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from wfcore.checks import InputError, count, number, several
from wfcore.friction import WeightFriction, logistic

DIMENSIONS = (1, 2, 5, 20)
# Each is convex, has a 1-Lipschitz slope, and is least at 0, where it is 0.
SHAPES: dict[str, Callable[[Tensor], Tensor]] = {
    "quadratic": lambda z: z.square() / 2,
    "Huber": lambda z: functional.huber_loss(z, torch.zeros_like(z), "none", delta=0.25),
    "log-cosh": lambda z: torch.logaddexp(z, -z) - np.log(2),
    "squared hinge": lambda z: z.relu().square() / 2,
}
Loss = Callable[[Tensor], Tensor]


def read(mu: Any, problems: Any, steps: Any, seed: Any) -> tuple[tuple[float, ...], int, int, int]:
    """The notebook's parameters, checked. Past mu = 20 the corrected bound overflows float64."""
    mus = several("mu", mu, lambda value: number("mu", value, positive=True))
    if min(mus) < 0.01 or max(mus) > 20 or len(mus) > 20:
        raise InputError(f"mu takes up to 20 values from 0.01 to 20, not {mu!r}.")
    sizes = count("problems", problems, 10_000), count("steps", steps, 100_000, least=10)
    return mus, *sizes, count("seed", seed, 2**32, least=0)


def descend(
    loss: Loss, start: Tensor, rate: float, mu: float, steps: int, noise: Loss | None = None
) -> Iterator[tuple[Tensor, Tensor]]:
    """The weights and losses at steps 1 to `steps` + 1. Each row of `start` is its own problem."""
    w = start.clone().requires_grad_()
    optimizer = WeightFriction(torch.optim.SGD([w], lr=rate), mu)
    for _ in range(steps + 1):
        losses = loss(w)
        yield w.detach().clone(), losses.detach()
        (gradient,) = torch.autograd.grad(losses.sum(), w)
        w.grad = gradient if noise is None else gradient + noise(gradient)
        optimizer.step()


class Bound(NamedTuple):
    """The corrected theorem's formulas, as the notebook's proof gives them."""

    potential: Callable[..., Any]
    """One coordinate's v, from its weight, its minimiser and mu."""
    radius: Callable[..., Any]
    """rho, from s, V_1 and mu."""

    def __call__(self, start: Tensor, best: Tensor, gap: Tensor, rate: float, mu: float) -> Tensor:
        """rho^2 for each row."""
        with mpmath.workdps(40):  # v's terms cancel when the start is near the minimum
            exact = np.vectorize(lambda *values: float(self.potential(*map(mpmath.mpf, values))))
            total = exact(start.numpy(), best.numpy(), float(mu)).sum(1)
        return torch.from_numpy(self.radius(np.sqrt(2 * rate * gap.numpy()), total, mu) ** 2)


def _random_problems(size: int, generator: torch.Generator) -> tuple[Loss, Tensor, Tensor]:
    """Losses, starts and minimisers. Half have L = 1, the most that a rate of 1 allows."""

    def normal(*shape: int) -> Tensor:
        return torch.randn(size, *shape, generator=generator, dtype=torch.float64)

    def pick(options: int) -> Tensor:
        return torch.randint(options, (size,), generator=generator)

    most = max(DIMENSIONS)
    used = torch.arange(most) < torch.tensor(DIMENSIONS)[pick(len(DIMENSIONS)), None]
    matrix = normal(most, most) * used[:, None] * used[:, :, None]
    smoothness = torch.where(pick(2) == 0, 1.0, (1 + pick(50)).double() / 50)
    matrix *= (smoothness.sqrt() / torch.linalg.matrix_norm(matrix, 2))[:, None, None]
    best, start, kind = normal(most) * used, normal(most) * used, pick(len(SHAPES))

    def loss(w: Tensor) -> Tensor:
        z = (matrix @ (w - best)[:, :, None])[:, :, 0]
        return torch.stack([shape(z).sum(1) for shape in SHAPES.values()])[kind, torch.arange(size)]

    return loss, start, best


def against_the_bounds(
    corrected: Bound, mus: Sequence[float], problems: int, steps: int, seed: int
) -> pd.DataFrame:
    """For each random problem, the regret as a share of each bound. Above 1 is a violation."""
    generator, frames = torch.Generator().manual_seed(seed), []
    for mu in mus:
        loss, start, best = _random_problems(problems, generator)
        regret, worst, last = torch.zeros(3, problems, dtype=torch.float64)
        largest = best.abs().amax(1)
        for w, gap in descend(loss, start, 1.0, mu, steps):
            regret, last = regret + last, gap
            worst = worst.maximum((w - best).square().sum(1) + 2 * regret)
            largest = largest.maximum(w.abs().amax(1))
        distance, limit = (
            (start - best).square().sum(1),
            corrected(start, best, loss(start), 1, mu),
        )
        shares = {
            "printed, g at the start": 2 * regret * logistic(start, mu).amin(1) / distance,
            "printed, least g on the way": 2 * regret * logistic(largest, mu) / distance,
            "corrected": 2 * regret / limit,
            "corrected, with the distance": worst / limit,
        }
        frames.append(pd.DataFrame({"mu": mu} | {k: share.numpy() for k, share in shares.items()}))
    return pd.concat(frames, ignore_index=True)


def _half_square(w: Tensor) -> Tensor:
    return w.square().sum(1) / 2


def convergence(mus: Sequence[float], steps: int) -> pd.DataFrame:
    """The gap at each step, for each mu and for none, of f = (w - 2)^2 / 2 from 0 at rate 1/2."""
    start = torch.zeros(1, 1, dtype=torch.float64)
    gaps = {
        mu: [gap.item() for _, gap in descend(lambda w: _half_square(w - 2), start, 0.5, mu, steps)]
        for mu in (0.0, *mus)
    }
    return pd.DataFrame(gaps, pd.RangeIndex(1, steps + 2, name="step"))


def under_noise(corrected: Bound, steps: int, seed: int) -> tuple[pd.DataFrame, float]:
    """Mean regret on f = w^2 / 2 from 1, at rate 0.1, with and without gradient noise of size 1.

    Also returns the corrected bound for mu = 1, which assumes exact gradients.
    """
    generator, start = torch.Generator().manual_seed(seed), torch.ones(200, 1, dtype=torch.float64)

    def coin(gradient: Tensor) -> Tensor:
        return 2 * torch.randint(2, gradient.shape, generator=generator) - 1

    cases = {
        "friction, exact": (1, None),
        "friction, noisy": (1, coin),
        "no friction, noisy": (0, coin),
    }
    regrets = {
        name: np.cumsum(
            [gap.mean().item() for _, gap in descend(_half_square, start, 0.1, mu, steps, noise)]
        )
        for name, (mu, noise) in cases.items()
    }
    bound = corrected(start, 0 * start, _half_square(start), 0.1, 1)[0].item() / (2 * 0.1)
    return pd.DataFrame(regrets, pd.RangeIndex(1, steps + 2, name="step")), bound
