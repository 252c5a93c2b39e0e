"""Lemma 1 and Theorem 2 of Liu (2019), step by step as they are printed."""

import sympy as sp

from wfcore.theory.certificates import Hypothesis, Identity, Proved, Squares
from wfcore.theory.setting import (
    BEST,
    HERE,
    NEXT,
    SCALAR,
    VECTOR,
    G,
    H,
    L,
    alpha,
    best,
    convex,
    d,
    e,
    g,
    gap,
    next_e,
    next_gap,
    sharp_convexity,
    smooth,
    w,
)
from wfcore.theory.vectors import inner, norm2, terms, vector

first_e = vector("e_1")


def lemma() -> Identity:
    """Each line of the lemma's proof, for a scalar g and every dimension."""
    move, opening = alpha * g * d, (norm2(w), -2 * inner(w, best), norm2(best))
    last = alpha**2 * g**2 * norm2(d)
    lines = (
        terms(*opening, -2 * alpha * g * inner(d, w - best), last),
        terms(*opening, -2 * alpha * g * inner(w, d), 2 * alpha * g * inner(d, best), last),
        terms(
            *(norm2(w), -2 * inner(w, move), norm2(move)),
            *(-2 * inner(w, best), -2 * inner(-move, best), norm2(best)),
        ),
        terms(norm2(w - move), -2 * inner(w - move, best), norm2(best)),
        norm2(terms(w, -move, -best)),
        norm2(next_e),
    )
    return Identity("Lemma 1", lines, SCALAR)


def lemma_for_vectors() -> tuple[Identity, Identity]:
    """With a g for each coordinate: in the ordinary norm, and in the norm weighted by 1 / g."""
    plain = terms(norm2(e), -2 * alpha * inner(G * d, e), alpha**2 * norm2(G * d))
    weighted = terms(norm2(e, H), -2 * alpha * inner(d, e), alpha**2 * norm2(d, G))
    return (
        Identity("Lemma 1 for a vector g", (plain, norm2(next_e)), VECTOR),
        Identity("Lemma 1, weighted", (weighted, norm2(next_e, H)), VECTOR),
    )


def theorem() -> dict[str, Proved]:
    """The printed steps, for one scalar g that never changes. They bound the shifted sum S."""
    size = norm2(d)
    expanded = Proved(
        "P1",
        next_gap,
        terms(gap, -alpha * g * (1 - L * alpha * g / 2) * size),
        ((1, smooth(HERE, NEXT)),),
        SCALAR,
    )
    rate_bounded = Proved(
        "P2",
        next_gap,
        terms(gap, -alpha * g * (1 - g / 2) * size),
        ((1, expanded), Squares(alpha * g**2 * (1 - L * alpha) / 2, d)),
        SCALAR,
    )
    descent = Proved(
        "P3",
        next_gap,
        terms(gap, -alpha * g / 2 * size),
        ((1, rate_bounded), Squares(alpha * g * (1 - g) / 2, d)),
        SCALAR,
    )
    with_convexity = Proved(
        "P4",
        next_gap,
        terms(inner(d, e), -alpha * g / 2 * size),
        ((1, descent), (1, convex(HERE, BEST))),
        SCALAR,
    )
    one_step = Proved("P5", next_gap, _progress(e, next_e), ((1, with_convexity),), SCALAR)
    proofs = (expanded, rate_bounded, descent, with_convexity, one_step)
    return {p.name: p for p in (*proofs, *_telescope(one_step, "S", ("P6", "P7")))}


def _progress(start: sp.Expr, end: sp.Expr) -> sp.Expr:
    return terms(norm2(start), -norm2(end)) / (2 * alpha * g)


def _telescope(one_step: Proved, letter: str, names: tuple[str, str]) -> tuple[Proved, Proved]:
    """The step of an induction on t that sums `one_step`, and the bound that follows."""
    before, after = (sp.Symbol(f"{letter}({t})", real=True) for t in ("t-1", "t"))
    where = {**SCALAR, after: before + one_step.left}
    so_far = Hypothesis("induction", before, _progress(first_e, e))
    summed = Proved(
        names[0], after, _progress(first_e, next_e), ((1, so_far), (1, one_step)), where
    )
    dropped = Squares(1 / (2 * alpha * g), next_e)
    bound = norm2(first_e) / (2 * alpha * g)
    return summed, Proved(names[1], after, bound, ((1, summed), dropped), where)


def regret() -> dict[str, Proved]:
    """The same bound on the regret R itself, through (W) with one constant g."""
    certificate = ((1, sharp_convexity()), Squares((1 / L - alpha * g) / 2, d))
    one_step = Proved("R1", gap, _progress(e, next_e), certificate, SCALAR)
    return {p.name: p for p in (one_step, *_telescope(one_step, "R", ("R2", "R3")))}


def weighted_step() -> tuple[Proved, Proved]:
    """(W), which is what one step of the real update satisfies, and its shifted form."""
    progress = terms(norm2(e, H), -norm2(next_e, H))
    plain = ((2 * alpha, sharp_convexity()), Squares(alpha * (1 / L - alpha * G), d))
    shifted = (
        (2 * alpha, smooth(HERE, NEXT)),
        (2 * alpha, convex(HERE, BEST)),
        Squares(alpha**2 * G * (1 - alpha * L * G), d),
    )
    return (
        Proved("W", 2 * alpha * gap, progress, plain, VECTOR),
        Proved("W'", 2 * alpha * next_gap, progress, shifted, VECTOR),
    )
