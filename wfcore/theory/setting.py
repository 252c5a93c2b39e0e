"""One step of descent on a convex, smooth loss: its symbols, and what is assumed of the loss."""

from typing import NamedTuple

import sympy as sp

from wfcore.theory.certificates import Hypothesis, Proved
from wfcore.theory.vectors import inner, norm2, terms, vector

alpha, L, g = sp.symbols("alpha L g", positive=True)
gap, next_gap = sp.symbols([r"\Delta_t", r"\Delta_{t+1}"], real=True)
w, best, d = vector("w_t"), vector("w^*"), vector("d")
e, next_e, step = vector("e_t"), vector("e_{t+1}"), vector("delta")
# The diagonal matrices of g(w) and of h = 1 / g, coordinate by coordinate.
G, H = vector("G", positive=True), vector("H", positive=True)

_j, _k = sp.symbols("j k", nonnegative=True)
_k_i = vector("k", nonnegative=True)


def _encoding(friction: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """alpha <= 1 / L, every g in (0, 1], and the update with this friction."""
    bounds = {L: 1 / (alpha * (1 + _j)), g: 1 / (1 + _k), G: 1 / (1 + _k_i), H: 1 + _k_i}
    delta = -alpha * friction.xreplace(bounds) * d
    return {**bounds, step: delta, e: w - best, next_e: w + delta - best}


SCALAR, VECTOR = _encoding(g), _encoding(G)


class Point(NamedTuple):
    """A place, the loss there above its minimum, and the gradient there."""

    at: sp.Expr
    gap: sp.Expr
    gradient: sp.Expr | None = None


HERE, NEXT, BEST = Point(w, gap, d), Point(w + step, next_gap), Point(best, sp.S.Zero, sp.S.Zero)


def smooth(a: Point, b: Point) -> Hypothesis:
    """The quadratic upper bound from a to b, which a Lipschitz gradient gives."""
    move = b.at - a.at
    return Hypothesis("smooth", b.gap, terms(a.gap, inner(a.gradient, move), L / 2 * norm2(move)))


def convex(a: Point, b: Point) -> Hypothesis:
    """The tangent at a lies below the loss at b."""
    return Hypothesis("convex", terms(a.gap, inner(a.gradient, b.at - a.at)), b.gap)


def sharp_convexity() -> Proved:
    """Convexity and smoothness together, through the point w* + d / L."""
    between = Point(best + d / L, sp.Symbol("Delta_z", real=True))
    certificate = ((1, smooth(BEST, between)), (1, convex(HERE, between)))
    return Proved("sharp", gap, terms(inner(d, e), -norm2(d) / (2 * L)), certificate, {e: w - best})
