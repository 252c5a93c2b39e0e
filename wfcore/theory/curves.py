"""The two friction curves as formulas, and their basic properties."""

import sympy as sp

from wfcore.theory.certificates import Identity
from wfcore.theory.vectors import UnprovedError

w = sp.Symbol("w", real=True)
mu = sp.Symbol("mu", positive=True)

LOGISTIC = 4 * sp.exp(mu * w) / (1 + sp.exp(mu * w)) ** 2
GAUSSIAN = sp.exp(-mu * w**2)


def closed_form() -> Identity:
    return Identity("the paper's curve", (LOGISTIC, sp.sech(mu * w / 2) ** 2))


def properties(curve: sp.Expr) -> list[str]:
    """What the proof needs of a curve, and its limits. Fails unless SymPy can show them all."""
    # w > 0 as e^(mu w) = 1 + u with u > 0, where SymPy can tell the sign of a factored slope.
    u = sp.Symbol("u", positive=True)
    slope = sp.factor(sp.diff(curve, w).subs(w, sp.log(1 + u) / mu))
    checks = {
        "is even": sp.simplify(curve - curve.subs(w, -w)) == 0,
        "is positive": curve.is_positive,
        "equals 1 at $w = 0$": curve.subs(w, 0) == 1,
        "falls strictly as $|w|$ grows, and so lies in $(0, 1]$": slope.is_negative,
        r"tends to 0 as $|w| \to \infty$": sp.limit(curve, w, sp.oo) == 0,
        r"tends to 1 as $\mu \to 0$": sp.limit(curve, mu, 0) == 1,
    }
    if failed := [words for words, shown in checks.items() if not shown]:
        raise UnprovedError(f"cannot show that {curve} {failed[0]}")
    return list(checks)
