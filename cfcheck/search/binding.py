"""Make a goal's `old` parts fit for an engine, which knows only the origin's feature values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from cfcheck.formula.domains import NUMBER
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame
from cfcheck.formula.rewrite import constant_at, substitute, subterms
from cfcheck.formula.terms import Alone, Old, Term, Trait, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime.errors import InputError, Undecided


def change_olds(goal: Term, change: Callable[[Old], Term]) -> Term:
    """Change each `Old` that leads out of the goal, and not just out of an arrow inside it."""

    @cache
    def visit(term: Term, depth: int) -> Term:
        if isinstance(term, Old):
            return change(term) if depth == 0 else Old(visit(term.body, depth - 1))
        return term.map(lambda child: visit(child, depth + term.leaves_point))

    return visit(goal, 0)


def pushed_in(old: Old) -> Term:
    """`old(x + y)` as `old(x) + old(y)`, which one engine can answer for every origin."""
    body = old.body
    if body.has(Trait.TRAINED | Trait.MODAL | Trait.ROW) or len(body.levels) > 1:
        return old
    if body.sort is not NUMBER and not body.has(Trait.PARTIAL):
        return old
    return substitute(body, {var.index: Old(var) for var in subterms(body) if isinstance(var, Var)})


def needs_binding(goal: Term) -> bool:
    found: list[Old] = []
    change_olds(goal, lambda old: found.append(old) or old)  # type: ignore[func-returns-value]
    return any(not isinstance(old.body, Var) for old in found)


def bound(goal: Term, origin: Frame, judge: Valuation) -> Term:
    """The goal with literals for its `old` parts, except for plain features."""

    def literal(old: Old) -> Term:
        body = old.body
        if isinstance(body, Var):
            return old
        self_contained = len(body.levels) == 1 and not body.has(Trait.ROW | Trait.PROBABILITY)
        try:
            constant = constant_at(body, origin, judge)
        except InputError:
            # The goal may guard this part, so it is an error only if a search comes to read it.
            if not self_contained:
                raise
            constant = None
        if constant is not None:
            return constant
        if self_contained:
            return Old(Alone(body))
        raise Undecided("a search cannot start from an inexact `old` value") if judge.exact else TooClose()

    return change_olds(goal, literal)
