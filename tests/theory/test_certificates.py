from dataclasses import replace

import pytest
import sympy as sp
import torch

from wfcore import friction
from wfcore.theory import corrected, curves, printed, setting
from wfcore.theory.certificates import Hypothesis, Identity, Proved, Squares
from wfcore.theory.corrected import K, V
from wfcore.theory.setting import SCALAR, VECTOR, G, L, alpha, d, e, g, gap, next_e, step
from wfcore.theory.vectors import UnprovedError, i, inner, n, norm2, split, vanishes

x = sp.Symbol("x", real=True)
ZERO = sp.S.Zero


@pytest.mark.parametrize(
    ("formula", "code"),
    [(curves.LOGISTIC, friction.logistic), (curves.GAUSSIAN, friction.gaussian)],
)
def test_the_symbolic_curves_are_the_ones_that_train(formula, code):
    assert len(curves.properties(formula)) == 6
    w = torch.linspace(-2, 2, 9, dtype=torch.float64)
    for mu in (0.5, 40):
        exact = [float(formula.subs({curves.mu: mu, curves.w: value})) for value in w.tolist()]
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
    assert len(printed.lemma().sides) == 6
    assert printed.theorem()["P7"].trusted == {"smooth", "convex", "induction"}
    assert printed.regret()["R3"].trusted == {"smooth", "convex", "induction"}
    assert {proof.name for proof in printed.weighted_step()} == {"W", "W'"}
    linking = {"Taylor", "potential", "minimum", "largest"}
    assert corrected.prove().trusted == {"smooth", "convex", "induction", *linking}


def lemma_with(old, new, where=SCALAR):
    first, *rest = printed.lemma().sides
    assert first.has(old)
    return Identity("wrong", (first.xreplace({old: new}), rest[-1]), where)


def step_six(**changes):
    return replace(corrected.one_step()["6"], **changes)


def per_coordinate_multiplier():
    """The paper's slip: a summed inequality times a g that differs between coordinates."""
    known = setting.convex(setting.HERE, setting.BEST)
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
        lambda: replace(corrected.descent()["1"], where={**VECTOR, L: 3 / alpha}),
        "may be negative",
    ),
    "alpha = 3 / L in the paper's step": (
        lambda: replace(printed.theorem()["P2"], where={**SCALAR, L: 3 / alpha}),
        "may be negative",
    ),
    "g above 1": (
        lambda: replace(printed.theorem()["P3"], where={**SCALAR, g: sp.S(2)}),
        "may be negative",
    ),
    "a per-coordinate multiplier": (per_coordinate_multiplier, "depends on the coordinate"),
    "the paper's step for a vector g": (
        lambda: replace(printed.theorem()["P5"], where=VECTOR),
        "about another update",
    ),
    "the paper's descent for a vector g": (
        lambda: replace(printed.theorem()["P1"], where=VECTOR),
        "does not add up",
    ),
    "(W) in the plain norm": (
        lambda: replace(printed.weighted_step()[0], right=norm2(e) - norm2(next_e)),
        "does not add up",
    ),
    "ascent for descent": (
        lambda: replace(corrected.descent()["1"], where={**VECTOR, step: -VECTOR[step]}),
        "does not add up",
    ),
    "step 6 without K - 1": (lambda: step_six(right=V), "does not add up"),
    "step 6 with twice the gap": (
        lambda: step_six(left=corrected.next_V + 2 * alpha * gap),
        "does not add up",
    ),
    "step 6 for any K": (lambda: step_six(where={**VECTOR, K: K}), "may be negative"),
    "a wrong slope of phi": (
        lambda: Identity("wrong", (sp.diff(corrected.phi, x), x / 2 + sp.sinh(curves.mu * x))),
        "does not equal",
    ),
    "a multiplier of unknown sign": (
        lambda: Proved("wrong", ZERO, x**2, ((x, KNOWN),)),
        "may be negative",
    ),
    "a multiplier that may be infinite": (
        lambda: Proved("wrong", ZERO, x / corrected.m, ((1 / corrected.m, KNOWN),)),
        "may be negative",
    ),
    "an imaginary square": (
        lambda: Proved("wrong", norm2(d), ZERO, (Squares(1, sp.I * d),)),
        "may not be real",
    ),
    "no certificate": (lambda: Proved("wrong", ZERO, x, ()), "does not add up"),
    "an odd curve": (lambda: curves.properties(2 / (1 + sp.exp(curves.mu * curves.w))), "is even"),
    "a rising curve": (lambda: curves.properties(1 / curves.GAUSSIAN), "falls strictly"),
}


@pytest.mark.parametrize(("check", "reason"), WRONG.values(), ids=WRONG)
def test_a_wrong_statement_is_rejected(check, reason):
    with pytest.raises(UnprovedError, match=reason):
        check()
