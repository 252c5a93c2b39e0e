"""Each counterexample against a case worked by hand, or against the real optimizer."""

import math

import pytest
import sympy as sp
import torch
from torch.nn.functional import huber_loss

from proof import proof
from wfbook.theory import counterexamples as examples
from wfbook.theory.convex import descend
from wfbook.theory.counterexamples import Violation, iv, middle
from wfbook.theory.vectors import UnprovedError
from wfcore.friction import logistic


def test_c1_by_hand():
    # The weights are 0, 1 and 7/4, so the gaps are 5/2, 3/2 and 3/4.
    assert (proof.C1.value, proof.C1.bound) == (sp.Rational(19, 4), sp.Rational(9, 2))


def test_c3_by_hand():
    # g = (1, 27/196) and the gradient is (2, 3), so the error becomes (-2/5, 899/980).
    assert proof.C3.value == sp.Rational(2, 5) ** 2 + sp.Rational(899, 980) ** 2


def test_c2_with_the_real_optimizer():
    start = torch.zeros(1, 1, dtype=torch.float64)
    gaps = [
        gap.item() for _, gap in descend(lambda w: (w - 10).square().sum(1) / 2, start, 0.5, 1, 9)
    ]
    assert [middle(v.value) for v in examples.c2()] == pytest.approx([sum(gaps[:6]), sum(gaps[1:])])


def test_c4_with_the_real_optimizer_in_all_its_dimensions():
    others = torch.ones(10_001, dtype=torch.float64).index_fill(0, torch.tensor(0), 0)
    a, best = (others * 8 / 17 / 100) + (others - 1) * 15 / 17, 2 * others

    def loss(w):
        along = (w - best) @ a
        rest = (w - best - along[:, None] * a).norm(dim=1)
        return along**2 / 2 + huber_loss(rest, 0 * rest.detach(), reduction="none", delta=0.01)

    weights, gaps = zip(*descend(loss, (best + 0.0425 * others)[None], 1, 1, 900), strict=True)
    least = min(logistic(w, 1).min().item() for w in weights)
    assert middle(examples.c4().value) == pytest.approx(sum(gaps[:-1]).item(), rel=1e-9)
    assert middle(examples.c4().bound) == pytest.approx(4.25**2 / (2 * least), rel=1e-9)


def test_c5_breaks_the_bound_set_by_its_start():
    bound = 10**2 / 2 * math.cosh((4.1 + 10 / 1000) / 2) ** 2
    assert [middle(v.bound) for v in examples.c5()] == pytest.approx([bound, bound])


@pytest.mark.parametrize("value", [iv.mpf([0.9, 1.1]), iv.mpf(1), iv.mpf(0.5)])
def test_an_interval_that_does_not_clear_the_bound_is_no_counterexample(value):
    with pytest.raises(UnprovedError):
        Violation("none", "R", value, iv.mpf(1))
