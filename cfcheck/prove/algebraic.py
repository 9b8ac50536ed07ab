"""Exact irrational numbers, which a countermodel needs when the formula multiplies probabilities."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import z3

from cfcheck.prove.measures import Real

_DIGITS = 20


def exact(value: Any) -> Real:
    """A closed term of Z3 as a number."""
    value = z3.simplify(value, max_degree=2**16)
    return Algebraic(value) if z3.is_algebraic_value(value) else value.as_fraction()


def _arithmetic(operation: Callable[[Any, Any], Any]) -> Callable[[Algebraic, Real], Real]:
    return lambda self, other: exact(operation(self.root, self.term(other)))


def _comparison(relation: Callable[[Any, Any], Any]) -> Callable[[Algebraic, Real], bool]:
    return lambda self, other: relation(_sign(self - other), 0)


def _sign(number: Real) -> Real:
    if not isinstance(number, Algebraic):
        return number
    return z3.Z3_algebraic_sign(number.root.ctx_ref(), number.root.as_ast())


@dataclass(frozen=True, eq=False)
class Algebraic:
    """A root of a polynomial. It borrows Z3's arithmetic on such roots, and none of its search."""

    root: Any

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda right, left: left - right)
    __truediv__ = _arithmetic(operator.truediv)
    __rtruediv__ = _arithmetic(lambda right, left: left / right)
    __eq__ = _comparison(operator.eq)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> Real:
        return self * -1

    def term(self, other: Real) -> Any:
        return other.root if isinstance(other, Algebraic) else z3.RealVal(str(other), self.root.ctx)

    def nearby(self) -> Fraction:
        close: Fraction = self.root.approx(_DIGITS).as_fraction()
        return close

    def __float__(self) -> float:
        return float(self.nearby())

    def __str__(self) -> str:
        powers = [(int(str(c)), "x" * (n > 0) + f"^{n}" * (n > 1)) for n, c in enumerate(self.root.poly())]
        terms = [f"{'-' if c < 0 else '+'} {abs(c) if abs(c) != 1 or not x else ''}{x}" for c, x in powers if c]
        return f"the root of {' '.join(reversed(terms)).removeprefix('+ ')} near {float(self):.6g}"
