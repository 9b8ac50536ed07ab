"""A conversation with Z3 in SMT-LIB text, which Z3 parses far faster than Python can build its terms.

A formula or a number is a string: a literal, or the name of something defined earlier. Equal definitions
get one name, so shared parts stay shared.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any, TypeVar, cast

import z3

from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined

TRUE, FALSE = "true", "false"
_LONGEST_WAIT_MS = 2**32 - 1

Made = TypeVar("Made")


def numeral(value: Fraction | float) -> str:
    top, bottom = value.as_integer_ratio()
    text = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    return f"(- {text})" if top < 0 else text


def negated(formula: str) -> str:
    if formula in (TRUE, FALSE):
        return FALSE if formula == TRUE else TRUE
    return formula[5:-1] if formula.startswith("(not ") else f"(not {formula})"


class Script:
    """Definitions and assertions in two layers: a lasting base, and a scope that `reopen` throws away."""

    def __init__(self) -> None:
        self.memo: dict[Hashable, Any] = {}
        self.names = 0
        self._context = context = z3.Context()
        self._solver = z3.SimpleSolver(ctx=self._context)
        self._pending: list[str] = []
        self._base: int | None = None
        self._constant = cache(lambda name, sort: sort(name, context))
        self._model: Any = None

    def reopen(self) -> None:
        """Start a new scope. The first call ends the base."""
        self._flush()
        if self._base is None:
            self._base = len(self.memo)
        else:
            self._solver.pop()
            while len(self.memo) > self._base:
                self.memo.popitem()
        self._solver.push()

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """What `make` returned for this key, for as long as its assertions last."""
        if key not in self.memo:
            self.memo[key] = make()
        return cast(Made, self.memo[key])

    def fresh(self, sort: str) -> str:
        self.names += 1
        self._pending.append(f"(declare-const v{self.names} {sort})")
        return f"v{self.names}"

    def define(self, sort: str, text: str) -> str:
        name: str | None = self.memo.get(text)
        if name is None:
            self.names += 1
            name = self.memo[text] = f"d{self.names}"
            self._pending.append(f"(define-fun {name} () {sort} {text})")
        return name

    def require(self, *alternatives: str) -> None:
        """Assert that at least one of the formulas holds."""
        if TRUE not in alternatives:
            self._pending.append(f"(assert (or false {' '.join(alternatives)}))")

    def one_of(self, count: int) -> list[str]:
        """New formulas of which exactly one holds."""
        if count <= 2:
            return [TRUE] if count == 1 else [negated(flag := self.fresh("Bool")), flag]
        flags = [self.fresh("Bool") for _ in range(count)]
        self.require(*flags)
        earlier = flags[0]
        for flag in flags[1:]:
            self.require(negated(earlier), negated(flag))
            earlier = self.any_of([earlier, flag])
        return flags

    def all_of(self, formulas: Iterable[str]) -> str:
        return self._joined("and", formulas, TRUE, FALSE)

    def any_of(self, formulas: Iterable[str]) -> str:
        return self._joined("or", formulas, FALSE, TRUE)

    def iff(self, left: str, right: str) -> str:
        return TRUE if left == right else self.choose("Bool", left, right, negated(right))

    def choose(self, sort: str, condition: str, then: str, otherwise: str) -> str:
        if condition in (TRUE, FALSE) or then == otherwise:
            return otherwise if condition == FALSE else then
        if (then, otherwise) in ((TRUE, FALSE), (FALSE, TRUE)):
            return condition if then == TRUE else negated(condition)
        return self.define(sort, f"(ite {condition} {then} {otherwise})")

    def total(self, numbers: Iterable[str]) -> str:
        return self.define("Real", f"(+ 0.0 0.0 {' '.join(numbers)})")

    def satisfiable(self, assumptions: Iterable[str]) -> bool:
        """Whether the assertions and these formulas have a model, which `truth` and `number` then read."""
        switches = [self._constant(self._switch(formula), z3.Bool) for formula in assumptions if formula != TRUE]
        self._flush()
        clock.check()
        self._solver.set("timeout", int(min(max(clock.remaining(), 0) * 1000 + 2, _LONGEST_WAIT_MS)))
        answer = self._solver.check(*switches)
        if answer == z3.unknown:
            reason = self._solver.reason_unknown()
            # Z3 says "canceled" both for its timer and for Ctrl-C, which it catches.
            if clock.remaining() < 0.05:
                raise clock.expired()
            if "keyboard" in reason or reason == "canceled":
                raise KeyboardInterrupt
            raise Declined(f"Z3 could not decide this ({reason.strip('()')})")
        self._model = self._solver.model() if answer == z3.sat else None
        return self._model is not None

    def truth(self, flag: str) -> bool:
        """The value in the last model of a fresh formula, its negation or a literal."""
        if flag in (TRUE, FALSE):
            return flag == TRUE
        if flag.startswith("(not "):
            return not self.truth(negated(flag))
        return bool(z3.Z3_get_bool_value(self._context.ref(), self._value(flag, z3.Bool).ast) == z3.Z3_L_TRUE)

    def integer(self, name: str) -> int:
        return int(self._value(name, z3.Int).as_long())

    def number(self, name: str) -> Fraction:
        value = self._value(name, z3.Real)
        return Fraction((value.approx() if z3.is_algebraic_value(value) else value).as_fraction())

    def _value(self, name: str, sort: Any) -> Any:
        return self._model.eval(self._constant(name, sort), model_completion=True)

    def _switch(self, formula: str) -> str:
        def make() -> str:
            self.require(negated(switch := self.fresh("Bool")), formula)
            return switch

        return self.once(("switch", formula), make)

    def _joined(self, connective: str, formulas: Iterable[str], neutral: str, decisive: str) -> str:
        parts = dict.fromkeys(formulas)
        parts.pop(neutral, None)
        if decisive in parts:
            return decisive
        return (
            self.define("Bool", f"({connective} {' '.join(parts)})") if len(parts) > 1 else next(iter(parts), neutral)
        )

    def _flush(self) -> None:
        """Parse in slices, since the parser heeds no time limit."""
        while self._pending:
            clock.check()
            self._solver.from_string("\n".join(self._pending[:20_000]))
            del self._pending[:20_000]
