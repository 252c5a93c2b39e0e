"""Checks the basic properties of a friction curve."""

import sympy as sp

from wfbook.theory.vectors import UnprovedError


def properties(curve: sp.Expr, w: sp.Symbol, mu: sp.Symbol) -> list[str]:
    """What the proof needs of a curve, and its limits. Fails unless SymPy can show them all."""
    # w > 0 as e^(mu w) = 1 + u with u > 0, where SymPy can tell the sign of a factored slope.
    u = sp.Symbol("u", positive=True)
    slope = sp.factor(sp.diff(curve, w).subs(w, sp.log(1 + u) / mu))
    checks = {
        "is even": sp.simplify(curve - curve.subs(w, -w)) == 0,
        "is positive": curve.is_positive,
        "equals 1 at $x = 0$": curve.subs(w, 0) == 1,
        "falls strictly as $|x|$ grows, and so lies in $(0, 1]$": slope.is_negative,
        r"tends to 0 as $|x| \to \infty$": sp.limit(curve, w, sp.oo) == 0,
        r"tends to 1 as $\mu \to 0$": sp.limit(curve, mu, 0) == 1,
    }
    if failed := [words for words, shown in checks.items() if not shown]:
        raise UnprovedError(f"cannot show that {curve} {failed[0]}")
    return list(checks)
