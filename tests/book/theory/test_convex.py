import math

import mpmath
import pytest
import torch

from proof import proof
from wfbook.theory import convex, regret
from wfcore import InputError


def test_the_radius_matches_the_theorem_worked_by_quadrature():
    start, best, gap, rate, mu = [0.5, -1.0], [2.0, 0.25], 0.7, 0.3, 1.5
    potential = sum(
        mpmath.quad(lambda u, b=b: (u - b) * mpmath.cosh(mu * u / 2) ** 2, [b, a])
        for a, b in zip(start, best, strict=True)
    )
    s = math.sqrt(2 * rate * gap)
    b, c = mu * s * s * math.exp(mu * s) / 2, 2 * potential + s * s * math.expm1(mu * s)
    tensors = (torch.tensor([x], dtype=torch.float64) for x in (start, best, gap))
    expected = float(b + mpmath.sqrt(b * b + c)) ** 2
    assert proof.corrected(*tensors, rate, mu).item() == pytest.approx(expected)


def test_random_problems_keep_the_corrected_bound_and_break_the_printed_one():
    shares = convex.against_the_bounds(
        proof.corrected, [0.01, 1, 20], problems=200, steps=200, seed=1
    )
    regret.require_corrected_bound(shares)
    assert shares["corrected"].max() > 0.9  # so a bound that is too small would be caught
    assert shares["printed, g at the start"].max() > 1
    with pytest.raises(ArithmeticError):
        regret.require_corrected_bound(shares * 1.1)


def test_without_friction_convergence_is_gradient_descents():
    gaps = convex.convergence([2], steps=10)
    assert gaps[0.0].tolist() == pytest.approx([2 / 4**t for t in range(11)])
    assert (gaps[2] > gaps[0.0]).iloc[2:].all()


def test_only_noise_carries_regret_past_the_bound():
    regrets, bound = convex.under_noise(proof.corrected, 1000, seed=0)
    assert regrets["friction, exact"].iloc[-1] < bound < regrets["friction, noisy"].iloc[-1]
    # Without friction the mean gap settles at rate / (2 (2 - rate)).
    slope = regrets["no friction, noisy"].diff().iloc[100:].mean()
    assert slope == pytest.approx(0.1 / (2 * 1.9), rel=0.05)


@pytest.mark.parametrize("bad", [{"mu": 0}, {"mu": "1,50"}, {"steps": 2.5}, {"problems": 0}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        convex.read(**{"mu": 1, "problems": 5, "steps": 50, "seed": 0} | bad)
