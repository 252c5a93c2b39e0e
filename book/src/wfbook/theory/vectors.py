"""Vectors of any dimension n. A vector is written as its i-th coordinate."""

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

n = sp.Symbol("n", integer=True, positive=True)
i = sp.Symbol("i", integer=True, positive=True)


class UnprovedError(Exception):
    """A check did not succeed. That alone does not make its statement false."""


def vector(name: str, **assumptions: bool) -> sp.Expr:
    return sp.IndexedBase(name, real=True, **assumptions)[i]


class Inner(sp.Function):  # type: ignore[misc]
    """The sum of a_i b_i weight_i over all coordinates. It prints as a product or a norm."""

    def as_sum(self) -> sp.Expr:
        return sp.Sum(sp.Mul(*self.args), (i, 1, n))

    def _latex(self, printer: Any) -> str:
        a, b, weight = self.args
        index = "" if weight == 1 else f"_{{{printer._print(weight)}}}"
        if a == b:
            return rf"\lVert {printer._print(a)} \rVert^2{index}"
        return rf"\langle {printer._print(a)},\, {printer._print(b)} \rangle{index}"


def inner(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return Inner(a, b, 1)


def norm2(a: sp.Expr, weight: sp.Expr = 1) -> sp.Expr:
    return Inner(a, a, weight)


def terms(*parts: sp.Expr) -> sp.Expr:
    """A sum that prints in the order given, so that it can be read beside the paper."""
    return sp.Add(*parts, evaluate=False)


def split(expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """(A, b) such that the expression is A plus the sum of b over the coordinates, for every n."""
    expression = expression.replace(lambda x: isinstance(x, Inner), Inner.as_sum)
    sums = {total: sp.Dummy() for total in expression.atoms(sp.Sum)}
    outside, summand = expression.xreplace(sums), sp.S.Zero
    if outside.has(i) or any(s.limits != ((i, 1, n),) or s.function.has(sp.Sum) for s in sums):
        raise UnprovedError("a coordinate appears outside a plain sum over all coordinates")
    for total, stand_in in sums.items():
        coefficient = sp.diff(outside, stand_in)
        if coefficient.has(*sums.values()):
            raise UnprovedError("it is not linear in the sums over coordinates")
        summand += coefficient * total.function
    return outside.xreplace(dict.fromkeys(sums.values(), sp.S.Zero)), summand


def vanishes(expression: sp.Expr) -> bool:
    """Whether it is identically zero, as a ratio of polynomials in symbols and exponentials."""
    for part in split(sp.sympify(expression)):
        in_exponentials = part.replace(
            lambda x: isinstance(x, sp.cosh | sp.sinh | sp.tanh | sp.sech),
            lambda x: x.rewrite(sp.exp),
        )
        if sp.expand(sp.numer(sp.together(in_exponentials))) != 0:
            return False
    return True


class _Printer(LatexPrinter):  # type: ignore[misc]
    def _print_Indexed(self, coordinate: sp.Indexed) -> str:
        return str(self._print(coordinate.base))

    def _print_Add(self, total: sp.Add, order: Any = None) -> str:
        """An ordinary sum with its positive terms first; one from `terms` as it was given."""
        if total.args == sp.Add(*total.args).args:
            total = terms(*sorted(total.args, key=lambda term: term.could_extract_minus_sign()))
        return str(super()._print_Add(total, order="none"))

    def _print_Mul(self, product: sp.Mul) -> str:
        """Coefficients first; then gaps and regrets, matrices (named by capitals) and vectors."""
        last = sorted(filter(_comes_last, product.args), key=str)
        scalar = sp.Mul(*(factor for factor in product.args if factor not in last))
        if not last:
            return str(super()._print_Mul(product))
        front = f"({self._print(scalar)})" if scalar.is_Add else self._print(scalar)
        return " ".join([{"1": "", "-1": "-"}.get(front, front), *map(self._print, last)])


def _comes_last(factor: sp.Expr) -> bool:
    named = isinstance(factor, sp.Symbol) and factor.name.startswith((r"\Delta", "R("))
    return named or isinstance(factor, sp.Indexed | Inner)


def latex(expression: sp.Expr) -> str:
    return str(_Printer().doprint(expression))
