"""A checker for identities and inequalities. Whatever it cannot decide, it rejects.

An inequality passes only if its slack, right side minus left, is exactly a sum of the slacks of
known inequalities and of squares, each times a multiplier that is provably not negative.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from wfbook.theory.typesetting import statement
from wfbook.theory.vectors import UnprovedError, i, inner, latex, norm2, vanishes

Encoding = Mapping[sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Identity:
    """All of `sides` are equal. Making one checks it."""

    name: str
    sides: tuple[sp.Expr, ...]
    where: Encoding = field(default_factory=dict)

    def __post_init__(self) -> None:
        for line, (before, after) in enumerate(zip(self.sides, self.sides[1:], strict=False), 1):
            if not vanishes(sp.sympify(before - after).xreplace(self.where)):
                raise UnprovedError(f"{self.name}: line {line + 1} does not equal line {line}")

    def markdown(self) -> str:
        first, *rest = map(latex, self.sides)
        if len(rest) == 1:
            return statement(f"{first} = {rest[0]}")
        return statement(first, *(f"= {side}" for side in rest))


@dataclass(frozen=True)
class Hypothesis:
    """left <= right, taken on trust."""

    name: str
    left: sp.Expr
    right: sp.Expr

    @property
    def trusted(self) -> set[str]:
        """The names of the hypotheses on which this rests."""
        return {self.name}

    def markdown(self) -> str:
        return statement(rf"{latex(self.left)} \le {latex(self.right)}", name=self.name)


@dataclass(frozen=True)
class Squares:
    """The sum over coordinates of multiplier * of^2. Only here may a multiplier vary with i."""

    multiplier: sp.Expr
    of: sp.Expr


@dataclass(frozen=True)
class Proved(Hypothesis):
    """left <= right, from a certificate. Making one checks it.

    `where` encodes side conditions by substitution: a <= 1, say, as a = 1 / (1 + k) with k >= 0.
    """

    certificate: Sequence[tuple[sp.Expr, Hypothesis] | Squares]
    where: Encoding = field(default_factory=dict)

    def __post_init__(self) -> None:
        meanings = self.vector_meanings()
        if len(dict(meanings)) < len(meanings):
            raise UnprovedError(f"{self.name}: it uses a result about another update")
        residual = self.right - self.left
        for term in self.certificate:
            if isinstance(term, Squares):
                multiplier, amount = term.multiplier, norm2(term.of, term.multiplier)
                if not self._encoded(term.of).is_real:
                    raise UnprovedError(f"{self.name}: {term.of} is squared but may not be real")
            else:
                multiplier, known = term
                amount = multiplier * (known.right - known.left)
                if self._encoded(multiplier).has(i):
                    raise UnprovedError(
                        f"{self.name}: the multiplier {multiplier} of ({known.name}) depends on "
                        "the coordinate"
                    )
            if not sp.factor(self._encoded(multiplier)).is_nonnegative:
                raise UnprovedError(f"{self.name}: the multiplier {multiplier} may be negative")
            residual -= amount
        if not vanishes(self._encoded(residual)):
            raise UnprovedError(f"{self.name}: the certificate does not add up to the claim")

    def vector_meanings(self) -> set[tuple[sp.Expr, sp.Expr]]:
        """What each vector stands for, here and in every result that this one uses."""
        used = (t[1] for t in self.certificate if not isinstance(t, Squares))
        inherited = (known.vector_meanings() for known in used if isinstance(known, Proved))
        return {(k, v) for k, v in self.where.items() if k.has(i)}.union(*inherited)

    def _encoded(self, expression: sp.Expr) -> sp.Expr:
        return sp.sympify(expression).xreplace(self.where)

    @property
    def trusted(self) -> set[str]:
        used = (term[1] for term in self.certificate if not isinstance(term, Squares))
        return {name for known in used for name in known.trusted}

    def markdown(self) -> str:
        parts = []
        for term in self.certificate:
            if not isinstance(term, Squares):
                factor = f"({latex(term[0])})" if sp.sympify(term[0]).is_Add else latex(term[0])
                parts.append(("" if factor == "1" else f"${factor}$ times ") + f"({term[1].name})")
            elif sp.sympify(term.multiplier).has(i):
                parts.append(f"${latex(inner(term.multiplier * term.of, term.of))}$")
            else:
                parts.append(f"${latex(term.multiplier * norm2(term.of))}$")
        return f"{super().markdown()}\n\n<small>✓ Certificate: {', plus '.join(parts)}.</small>"
