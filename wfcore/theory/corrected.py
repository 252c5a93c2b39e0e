"""A regret bound for the real update, with a g for each coordinate and step.

The theorem: |w_{T+1} - w*|^2 + 2 alpha R(T) <= rho^2. The book's chapter states it in full.
"""

import sympy as sp

from wfcore.theory import curves
from wfcore.theory.certificates import Hypothesis, Identity, Proved, Squares
from wfcore.theory.curves import mu
from wfcore.theory.setting import (
    HERE,
    NEXT,
    VECTOR,
    G,
    H,
    L,
    alpha,
    d,
    e,
    gap,
    next_e,
    next_gap,
    sharp_convexity,
    smooth,
    step,
)
from wfcore.theory.vectors import inner, norm2, terms

x, target = sp.symbols("x w^*", real=True)
h = sp.cosh(mu * x / 2) ** 2
phi = x**2 / 4 + (sp.cosh(mu * x) - 1) / (2 * mu**2)
# One coordinate's share of the potential V: the Bregman divergence of phi.
v = phi.subs(x, target) - phi - sp.diff(phi, x) * (target - x)

s, m, B, K, first_gap = sp.symbols(["s", "m", "B", "K", r"\Delta_1"], nonnegative=True)
C, rho = sp.symbols("C rho", positive=True)
V1, V, next_V, R, next_R = sp.symbols(["V_1", "V_t", "V_{t+1}", "R(t-1)", "R(t)"], real=True)
CONSTANTS = {
    B: mu * s**2 * sp.exp(mu * s) / 2,
    C: 2 * V1 + s**2 * (sp.exp(mu * s) - 1),
    K: sp.exp(mu * s) * (1 + mu * m),
}
RADIUS = B + sp.sqrt(B**2 + C)
_WHERE = {**VECTOR, K: 1 + sp.Symbol("kappa", nonnegative=True), next_R: R + gap}


def descent() -> dict[str, Proved]:
    """Step 1: the loss never rises, and no step is longer than s."""
    size = norm2(step, H)
    certificate = ((2 * alpha, smooth(HERE, NEXT)), Squares(H - alpha * L, step))
    falls = Proved("1", size, 2 * alpha * terms(gap, -next_gap), certificate, _WHERE)
    certificate = ((1 / (2 * alpha), falls), Squares(H / (2 * alpha), step))
    monotone = Proved("1a", next_gap, gap, certificate, _WHERE)
    so_far = Hypothesis("induction", gap, first_gap)
    used = ((1, falls), (2 * alpha, so_far), (2 * alpha, _above_minimum()), Squares(H - 1, step))
    short = Proved("1b", norm2(step), 2 * alpha * first_gap, used, _WHERE)
    return {p.name: p for p in (falls, monotone, short)}


def _above_minimum() -> Hypothesis:
    return Hypothesis("minimum", sp.S.Zero, next_gap)


def potential() -> list[Identity]:
    """Step 3: the derivatives of v, and that it lies above half the squared distance."""
    offset, slope = x - target, sp.diff(v, x)
    Identity("h is 1 / g", (h * curves.LOGISTIC.subs(curves.w, x), sp.S.One))
    Identity("v is zero at the minimum", (v.subs(x, target), sp.S.Zero))
    Identity("v without friction", (sp.limit(v, mu, 0), offset**2 / 2))
    first, second, h_x = sp.symbols(["v'(x)", "v''(x)", "h(x)"])
    where = {first: slope, second: sp.diff(slope, x), h_x: h}
    return [
        Identity("v'", (first, offset * h_x), where),
        Identity("v''", (second, h_x * (1 + mu * offset * sp.tanh(mu * x / 2))), where),
        Identity(
            "v's excess", (terms(first, -x, target), offset * sp.sinh(mu * x / 2) ** 2), where
        ),
    ]


def slow_variation() -> list[Proved]:
    """Step 4: moving x by a distance D multiplies h by at most exp(mu D)."""
    a, b = sp.Symbol("a", real=True), sp.Symbol("b", nonnegative=True)
    positive = Hypothesis("sinh", sp.S.Zero, sp.sinh(b))
    proofs = []
    for name, sign in (("4a", 1), ("4b", -1)):
        moved = sp.cosh(a + sign * b)
        multiplier = sp.exp(-sign * a) * (sp.exp(b) * sp.cosh(a) + moved)
        right = sp.exp(2 * b) * sp.cosh(a) ** 2
        proofs.append(Proved(name, moved**2, right, ((multiplier, positive),)))
    return proofs


def curvature() -> Proved:
    """Step 5: along a step, v'' is at most K times h at its start."""
    h_x, h_w = sp.symbols(["h(x)", "h(w)"], positive=True)
    u = sp.Symbol("u", real=True)
    slow, near = Hypothesis("slow", h_x, sp.exp(mu * s) * h_w), Hypothesis("near", u, m)
    certificate = ((1 + mu * m, slow), (mu * h_x, near))
    return Proved("5a", h_x * (1 + mu * u), K * h_w, certificate, CONSTANTS)


def one_step() -> dict[str, Proved]:
    """Steps 5 and 6: Taylor's theorem for V, and what it gives with steps 1 and 2."""
    bend = K / 2 * norm2(step, H)
    taylor = Hypothesis("Taylor", next_V, terms(V, inner(H * e, step), bend))
    moved = Proved("5", next_V, terms(V, -alpha * inner(d, e), bend), ((1, taylor),), _WHERE)
    certificate = (
        (1, moved),
        (alpha, sharp_convexity()),
        ((K - 1) / 2, descent()["1"]),
        Squares(alpha / 2 * (1 / L - alpha * G), d),
    )
    right = terms(V, alpha * (K - 1) * terms(gap, -next_gap))
    return {"5": moved, "6": Proved("6", terms(next_V, alpha * gap), right, certificate, _WHERE)}


def telescope() -> dict[str, Proved]:
    """Step 7: the sum of step 6, by induction on t."""

    def budget(spent: sp.Expr) -> sp.Expr:
        return terms(V1, alpha * (K - 1) * terms(first_gap, -spent))

    so_far = Hypothesis("induction", V + alpha * R, budget(gap))
    certificate = ((1, so_far), (1, one_step()["6"]))
    summed = Proved("7a", terms(next_V, alpha * next_R), budget(next_gap), certificate, _WHERE)
    above = Hypothesis("potential", norm2(next_e) / 2, next_V)
    bounded = Proved(
        "7b",
        terms(norm2(next_e), 2 * alpha * next_R),
        terms(2 * V1, 2 * alpha * first_gap * (K - 1)),
        ((2, summed), (2, above), (2 * alpha * (K - 1), _above_minimum())),
        _WHERE,
    )
    named = {**CONSTANTS, first_gap: s**2 / (2 * alpha)}
    in_constants = Proved("7", bounded.left, terms(C, 2 * B * m), ((1, bounded),), named)
    return {p.name: p for p in (summed, bounded, in_constants)}


def conclusion() -> dict[str, Proved]:
    """Step 8: the largest distance m is at most rho, which gives the theorem and its rate."""
    Identity("rho is a root", (RADIUS**2, C + 2 * B * RADIUS))
    largest = Hypothesis("largest", m**2, C + 2 * B * m)
    within = Proved("8", m, rho, ((1 / (m + C / rho), largest),), {B: (rho**2 - C) / (2 * rho)})
    summed = telescope()["7"]
    certificate = ((1, summed), (2 * B, within))
    theorem = Proved("theorem", summed.left, rho**2, certificate, {C: rho**2 - 2 * B * rho})
    t = sp.Symbol("t", positive=True)
    used = ((1, Hypothesis("induction", t * gap, next_R)), (t, descent()["1a"]))
    rate = Proved("rate", (t + 1) * next_gap, terms(next_R, next_gap), used)
    return {p.name: p for p in (within, theorem, rate)}


def prove() -> Proved:
    """Check every step, and return the theorem."""
    potential(), slow_variation(), curvature()
    return conclusion()["theorem"]
