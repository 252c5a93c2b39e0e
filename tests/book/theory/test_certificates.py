from dataclasses import replace

import pytest
import sympy as sp
import torch

from proof import proof
from wfbook.theory import curves
from wfbook.theory.certificates import Hypothesis, Identity, Proved, Squares
from wfbook.theory.vectors import UnprovedError, i, inner, n, norm2, split, vanishes
from wfcore import friction

x = sp.Symbol("x", real=True)
ZERO, SCALAR, VECTOR = sp.S.Zero, proof.SCALAR, proof.VECTOR
G, K, L, V, alpha = proof.G, proof.K, proof.L, proof.V, proof.alpha
d, e, g, gap, next_e, step = proof.d, proof.e, proof.g, proof.gap, proof.next_e, proof.step


@pytest.mark.parametrize(
    ("formula", "code"),
    [(proof.logistic, friction.logistic), (proof.gaussian, friction.gaussian)],
)
def test_the_symbolic_curves_are_the_ones_that_train(formula, code):
    assert len(curves.properties(formula, x, proof.mu)) == 6
    w = torch.linspace(-2, 2, 9, dtype=torch.float64)
    for mu in (0.5, 40):
        exact = [float(formula.subs({proof.mu: mu, x: value})) for value in w.tolist()]
        assert code(w, mu).tolist() == pytest.approx(exact, rel=1e-12, abs=0)


def test_merged_sums_agree_with_a_sum_written_out():
    expression = 3 * x + x * norm2(e - d, G) - 2 * inner(d, e)
    outside, summand = split(expression)
    values = {G: [2, 3], e: [5, 7], d: [1, -1]}
    at = {
        name.subs(i, k + 1): value for name, both in values.items() for k, value in enumerate(both)
    }
    total = (outside + sp.Sum(summand, (i, 1, 2)).doit()).subs(at)
    assert total == 3 * x + x * (2 * 16 + 3 * 64) - 2 * (5 - 7)


def test_the_theorems_rest_only_on_what_the_chapter_lists():
    assert len(proof.lemma.sides) == 6
    assert proof.P7.trusted == proof.R3.trusted == {"smooth", "convex", "induction"}
    linking = {"Taylor", "potential", "minimum", "largest"}
    assert proof.theorem.trusted == {"smooth", "convex", "induction", *linking}


def lemma_with(old, new, where=SCALAR):
    first, *rest = proof.lemma.sides
    assert first.has(old)
    return Identity("wrong", (first.xreplace({old: new}), rest[-1]), where)


def step_six(**changes):
    return replace(proof.one_step, **changes)


def per_coordinate_multiplier():
    """The paper's slip: a summed inequality times a g that differs between coordinates."""
    known = proof.tangent(proof.HERE, proof.BEST)
    return Proved("wrong", G * known.left, G * known.right, ((G, known),), VECTOR)


KNOWN = Hypothesis("known", ZERO, x)
# Each wrong statement, and the reason for which it must be rejected.
WRONG = {
    "a flipped sign": (lambda: lemma_with(sp.S(-2), sp.S(2)), "does not equal"),
    "g for g squared": (lambda: lemma_with(g**2, g), "does not equal"),
    "the scalar lemma for a vector g": (lambda: lemma_with(g, g, VECTOR), "does not equal"),
    "a product of sums": (
        lambda: Identity("wrong", (norm2(d) * norm2(e), norm2(d * e))),
        "not linear",
    ),
    "true only for n = 1": (lambda: Identity("wrong", (norm2(sp.S.One), sp.S.One)), "not equal"),
    "a sum that stops short": (
        lambda: vanishes(sp.Sum(d**2, (i, 1, n - 1)) - norm2(d)),
        "plain sum",
    ),
    "a coordinate outside its sum": (lambda: vanishes(G * norm2(d) - norm2(d, G)), "plain sum"),
    "alpha = 3 / L": (
        lambda: replace(proof.falls, where={**VECTOR, L: 3 / alpha}),
        "may be negative",
    ),
    "alpha = 3 / L in the paper's step": (
        lambda: replace(proof.P2, where={**SCALAR, L: 3 / alpha}),
        "may be negative",
    ),
    "g above 1": (
        lambda: replace(proof.P3, where={**SCALAR, g: sp.S(2)}),
        "may be negative",
    ),
    "a per-coordinate multiplier": (per_coordinate_multiplier, "depends on the coordinate"),
    "the paper's step for a vector g": (
        lambda: replace(proof.P5, where=VECTOR),
        "about another update",
    ),
    "the paper's descent for a vector g": (
        lambda: replace(proof.P1, where=VECTOR),
        "does not add up",
    ),
    "(W) in the plain norm": (
        lambda: replace(proof.W, right=norm2(e) - norm2(next_e)),
        "does not add up",
    ),
    "ascent for descent": (
        lambda: replace(proof.falls, where={**VECTOR, step: -VECTOR[step]}),
        "does not add up",
    ),
    "step 6 without K - 1": (lambda: step_six(right=V), "does not add up"),
    "step 6 with twice the gap": (
        lambda: step_six(left=proof.next_V + 2 * alpha * gap),
        "does not add up",
    ),
    "step 6 for any K": (lambda: step_six(where={**VECTOR, K: K}), "may be negative"),
    "a wrong slope of phi": (
        lambda: Identity("wrong", (sp.diff(proof.phi, x), x / 2 + sp.sinh(proof.mu * x))),
        "does not equal",
    ),
    "a multiplier of unknown sign": (
        lambda: Proved("wrong", ZERO, x**2, ((x, KNOWN),)),
        "may be negative",
    ),
    "a multiplier that may be infinite": (
        lambda: Proved("wrong", ZERO, x / proof.m, ((1 / proof.m, KNOWN),)),
        "may be negative",
    ),
    "an imaginary square": (
        lambda: Proved("wrong", norm2(d), ZERO, (Squares(1, sp.I * d),)),
        "may not be real",
    ),
    "no certificate": (lambda: Proved("wrong", ZERO, x, ()), "does not add up"),
    "an odd curve": (
        lambda: curves.properties(2 / (1 + sp.exp(proof.mu * x)), x, proof.mu),
        "is even",
    ),
    "a rising curve": (
        lambda: curves.properties(1 / proof.gaussian, x, proof.mu),
        "falls strictly",
    ),
}


@pytest.mark.parametrize(("check", "reason"), WRONG.values(), ids=WRONG)
def test_a_wrong_statement_is_rejected(check, reason):
    with pytest.raises(UnprovedError, match=reason):
        check()
