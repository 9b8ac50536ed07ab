"""Passes over terms. Each visits a shared subterm once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import cache

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.domains import BOOL, Grid
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    And,
    Changes,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Modal,
    Not,
    Old,
    Or,
    Predict,
    Rule,
    Score,
    Term,
    Trait,
    Var,
    number,
)
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock


def subterms(term: Term, stop: Callable[[Term], bool] = lambda _: False) -> Iterator[Term]:
    """Each distinct subterm, parents first, without looking inside those at which to `stop`."""
    seen = {term}
    pending = [term]
    while pending:
        yield (current := pending.pop())
        if not stop(current):
            for child in reversed(current.children):
                if child not in seen:
                    seen.add(child)
                    pending.append(child)


def bottom_up(term: Term, change: Callable[[Term], Term]) -> Term:
    """Apply `change` to every node once its children have been changed."""
    done: dict[Term, Term] = {}

    def visit(node: Term) -> Term:
        if node not in done:
            clock.check()
            # A score reads its model directly, so the prediction inside it must stay one.
            inner = node.map(lambda p: p.map(visit)) if isinstance(node, Score) else node.map(visit)
            done[node] = change(inner)
        return done[node]

    return visit(term)


def spelled_out(term: Keep | Changes) -> Term:
    """`same`, `only` or `changes()` as comparisons with `old`."""
    kept = [Compare("=", feature, Old(feature)) for feature in term.children]
    if isinstance(term, Keep):
        return build.conjunction(kept)
    return Math("+", (number(0), *(If(test, number(0), number(1)) for test in kept)))


def substitute(term: Term, values: Mapping[int, Term], old: Callable[[Term], Term] = Old) -> Term:
    """Put `values` for the features, by index, and `old(t)` for each `Old(t)` that leads out of the term.

    With `old=lambda t: t`, this reads a consequent at the counterpart that `values` describe. Apart from
    what is under `old`, the term must not be modal.
    """

    @cache
    def visit(node: Term) -> Term:
        match node:
            case Var(index):
                return values.get(index, node)
            case Old(body):
                return old(body)
            case Keep() | Changes():
                return visit(spelled_out(node))
        assert not isinstance(node, Modal)
        return node.map(visit)

    return visit(term)


def simplify(term: Term) -> Term:
    """An equivalent formula without rules' names, constant parts, or comparisons of an `if` of literals.

    A comparison with a literal has that on the right, and no `abs` on the left.
    """
    return bottom_up(term, _simplified)


def _simplified(node: Term) -> Term:
    match node:
        case Rule(_, body):
            return body
        case Not(body):
            return build.negation(body)
        case And(terms):
            return build.truth_of(build.conjunction(terms))
        case Or(terms):
            return build.truth_of(build.disjunction(terms))
        case If(condition, then, otherwise):
            if then is TRUE and otherwise is FALSE:
                return build.truth_of(condition)
            if then is FALSE and otherwise is TRUE:
                return build.negation(condition)
            return build.choice(condition, then, otherwise)
        case Old(Const() as constant):
            return constant
        case Compare("=", left, right) if left is right and not left.has(Trait.PARTIAL):
            return TRUE
        case Compare(relation, Const() as left, right) if not isinstance(right, Const):
            return _simplified(Compare(ops.MIRRORED[relation], right, left))
        case Compare(relation, If(condition, then, otherwise), Const() as right) if any(
            isinstance(branch, Const) for branch in (then, otherwise)
        ):
            branches = (_simplified(Compare(relation, branch, right)) for branch in (then, otherwise))
            return _simplified(If(condition, *branches))
        case Compare(relation, Math() as left, Const(Fraction() as bound)) if plain := _isolated(relation, left, bound):
            return plain
        case Compare() | Math() | Predict() if not node.has(Trait.PARTIAL) and all(
            isinstance(child, Const) for child in node.children
        ):
            return constant_at(node, Frame(Points(np.empty((1, 0)))), Valuation()) or node
    return node


def _isolated(relation: str, left: Math, bound: Fraction) -> Term | None:
    """`abs(score - 0.3) <= 0.1` as plain thresholds on the score, which every search can take."""
    mirrored = ops.MIRRORED[relation]
    match left:
        case Math("abs") if relation == "=":
            return build.conjunction(_simplified(Compare(side, left, number(bound))) for side in ("<=", ">="))
        case Math("abs", (inner,)):
            sides = (Compare(relation, inner, number(bound)), Compare(mirrored, inner, number(-bound)))
            return (build.conjunction if "<" in relation else build.disjunction)(map(_simplified, sides))
        case Math("+" | "-" as sign, (inner, Const(Fraction() as shift))) if inner.has(Trait.TRAINED):
            return _simplified(Compare(relation, inner, number(bound - shift if sign == "+" else bound + shift)))
        case Math("-", (Const(Fraction() as start), inner)) if inner.has(Trait.TRAINED):
            return _simplified(Compare(mirrored, inner, number(start - bound)))
    return None


def constant_at(term: Term, frame: Frame, judge: Valuation) -> Const | None:
    """The term's value at the one point of `frame` as a literal, unless it is infinite or inexact."""
    (value,) = ops.items(judge.values(term, frame), term.sort)
    return None if isinstance(value, float) else Const(value, term.sort)


def guarded(term: Term, wanted: Callable[[Term], bool], within: int) -> Iterator[tuple[Term, Term]]:
    """The outermost `wanted` subterms in the order of reading, each with the condition for its being read.

    Only subterms that have one of the traits `within` are searched.
    """

    def visit(node: Term, guard: Term) -> Iterator[tuple[Term, Term]]:
        if not node.has(within):
            return
        if wanted(node):
            yield node, guard
        elif isinstance(node, And | Or):
            for child in node.terms:
                yield from visit(child, guard)
                guard = And((guard, child if isinstance(node, And) else Not(child)))
        elif isinstance(node, If):
            yield from visit(node.condition, guard)
            yield from visit(node.then, And((guard, node.condition)))
            yield from visit(node.otherwise, And((guard, Not(node.condition))))
        elif not isinstance(node, Modal | Old):
            for child in node.children:
                yield from visit(child, guard)

    return visit(term, TRUE)


def reaching(term: Term, at: Callable[[Term], Term | None], within: int) -> Term:
    """True where reading the term comes to a subterm s, guards permitting, and `at(s)` is true.

    `at` gives None for a subterm that should be looked into. Only those with one of the traits `within` count.
    """

    @cache
    def visit(node: Term) -> Term:
        if not node.has(within):
            return FALSE
        if (found := at(node)) is not None:
            return found
        match node:
            case And(terms) | Or(terms) if len(terms) > 1:
                # By halves, so that a long list of operands does not repeat in the guard of each later one.
                first, rest = (type(node)(half) for half in (terms[: len(terms) // 2], terms[len(terms) // 2 :]))
                return build.disjunction([visit(first), behind(first if isinstance(node, And) else Not(first), rest)])
            case If(condition, then, otherwise):
                return build.disjunction([visit(condition), behind(condition, then), behind(Not(condition), otherwise)])
        return build.disjunction(map(visit, node.children))

    def behind(guard: Term, node: Term) -> Term:
        return FALSE if (found := visit(node)) is FALSE else And((guard, found))

    return visit(term)


def zero_divisor(node: Term, inside: Callable[[Term], Term]) -> Term | None:
    """For a division: where it divides by zero, or else `inside` is true of an operand."""
    if not (isinstance(node, Math) and node.divisors):
        return None
    dividend, *divisors = node.terms
    present = Not(Compare("=", dividend, Const(None, dividend.sort)))
    zero = build.disjunction(Compare("=", divisor, number(0)) for divisor in divisors)
    return Or((*map(inside, node.terms), And((present, zero))))


def total(term: Term) -> Term:
    """The term with `missing` for each division by zero, for reading it where its guards do not hold."""
    return bottom_up(term, total_division) if term.has(Trait.PARTIAL) else term


def total_division(node: Term) -> Term:
    if not (isinstance(node, Math) and node.divisors and node.has(Trait.PARTIAL)):
        return node
    return Math(node.operation, (node.terms[0], *map(_unless_zero, node.divisors)))


def _unless_zero(divisor: Term) -> Term:
    match divisor:
        case Var(domain=Grid(extent=(least, most))) if not least <= 0 <= most:
            return divisor
        case If(Compare("=", tested, Const(0)), Const(None), otherwise) if tested is otherwise:
            return divisor
    return If(Compare("=", divisor, number(0)), Const(None, divisor.sort), divisor)


def fault(term: Term) -> Term:
    """True where reading the term, outside its modal parts and `old`, divides by zero. Itself never fails."""

    def at(node: Term) -> Term | None:
        return FALSE if isinstance(node, Modal | Old) else zero_divisor(node, fault)

    return simplify(reaching(term, at, Trait.PARTIAL))


def mentioned(term: Term) -> frozenset[int]:
    """The features that a formula names outside `old`."""
    parts = list(subterms(term, lambda node: isinstance(node, Old | Keep)))
    named = [index for part in parts if isinstance(part, Keep) for index in part.named]
    return frozenset([*named, *(part.index for part in parts if isinstance(part, Var))])


def indicator(formula: Term) -> Term:
    return If(formula, number(1), number(0)) if formula.sort == BOOL else formula
