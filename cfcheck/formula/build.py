"""Constructors that drop what is trivial. They keep the order of operands, and so every guard."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from cfcheck.formula.domains import BOOL, Domain, Grid, decode, encode
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    Alone,
    And,
    Column,
    Compare,
    Const,
    If,
    Math,
    Not,
    Old,
    Or,
    Rule,
    Term,
    Trait,
    Var,
    number,
)


def negation(term: Term) -> Term:
    if isinstance(term, Const):
        return FALSE if term is TRUE else TRUE
    # A bool feature can be missing, which `not not x` turns into false.
    return term.body if isinstance(term, Not) and is_two_valued(term.body) else Not(term)


def is_two_valued(term: Term) -> bool:
    """Whether a formula is sure never to be `missing`."""
    if isinstance(term, Old | Rule | Alone):
        return is_two_valued(term.body)
    if isinstance(term, If):
        return term.depth < 8 and is_two_valued(term.then) and is_two_valued(term.otherwise)
    return term.value is not None if isinstance(term, Const) else not isinstance(term, Var | Column)


def truth_of(formula: Term) -> Term:
    """The formula's truth as a value: a missing bool is not true, although it does not equal `false`."""
    if isinstance(formula, Const):
        return TRUE if formula is TRUE else FALSE
    return formula if is_two_valued(formula) else And((formula,))


def conjunction(terms: Iterable[Term]) -> Term:
    return _joined(And, terms, TRUE, FALSE)


def disjunction(terms: Iterable[Term]) -> Term:
    return _joined(Or, terms, FALSE, TRUE)


def implication(condition: Term, consequence: Term) -> Term:
    return disjunction([negation(condition), consequence])


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    if isinstance(condition, Const):
        return then if condition is TRUE else otherwise
    return then if then is otherwise and not condition.has(Trait.PARTIAL) else If(condition, then, otherwise)


def literal(feature: Var, code: float) -> Const:
    return Const(decode(code, feature.sort), feature.sort)


def has_code(feature: Var, code: float) -> Term:
    return feature if feature.sort == BOOL and code == 1 else Compare("=", feature, literal(feature, code))


def on_steps(term: Term, domain: Domain) -> Term:
    """That a number is one of the domain's steps. Any category is."""
    if not isinstance(domain, Grid):
        return TRUE
    steps = Math("/", (Math("-", (term, number(domain.first))), number(domain.step)))
    within = (Compare(">=", term, number(domain.first)), Compare("<=", term, number(domain.high)))
    return And((*within, Compare("=", Math("round", (steps,)), steps)))


@lru_cache(maxsize=4096)
def free_of_special(number_term: Term) -> Term:
    """That no special value goes into a number. It is written without `=`, which would name that value."""
    match number_term:
        case Var(domain=Grid(low, high, special=special)) if special:
            apart: list[Term] = [
                Or(tuple(Compare(side, number_term, literal(number_term, code)) for side in "<>"))
                for code in special
                if low < code < high
            ]
            apart += [Compare(">=", number_term, number(low))] * (special[0] < low)
            return conjunction(apart + [Compare("<=", number_term, number(high))] * (special[-1] > high))
        case Old(body):
            return conjunction(map(Old, conjuncts(free_of_special(body))))
        case If(condition, then, otherwise):
            sides = free_of_special(then), free_of_special(otherwise)
            return TRUE if sides == (TRUE, TRUE) else If(condition, *sides)
        case Math() | Rule():
            return conjunction(map(free_of_special, number_term.children))
    return TRUE


def assignment(formula: Term) -> tuple[Var, float] | None:
    """The feature and code that `x = v`, `x` or `not x` sets, among worlds without missing values."""
    match formula:
        case Compare("=", Var() as feature, Const(value)) | Compare("=", Const(value), Var() as feature):
            return feature, encode(value, feature.sort)
        case Var() as feature:
            return feature, 1.0
        case Not(Var() as feature):
            return feature, 0.0
    return None


def conjuncts(term: Term) -> tuple[Term, ...]:
    if isinstance(term, And):
        return tuple(part for child in term.terms for part in conjuncts(child))
    return () if term is TRUE else (term,)


def inward(formula: Term, holds: bool = True) -> Term:
    """A formula that is true where this one is or, without `holds`, where it is not.

    A negation on top is pushed one level down, so the result is an `And`, an `Or`, an `If`, an atom or a negated atom.
    """
    match formula:
        case Not(body):
            return inward(body, not holds)
        case And(terms) | Or(terms) if not holds:
            return (Or if isinstance(formula, And) else And)(tuple(map(Not, terms)))
        case If(condition, then, otherwise) if not holds:
            return If(condition, Not(then), Not(otherwise))
    return formula if holds else Not(formula)


def by_cases(formula: Term, holds: bool) -> tuple[Term, bool]:
    """An `And` or an `Or` that must hold, or an atom and whether it must. `if` and `<->` are spelled out."""
    match formula := inward(formula, holds):
        case If(condition, then, otherwise):
            return Or((And((condition, then)), And((Not(condition), otherwise)))), True
        case Compare("=", left, right) | Not(Compare("=", left, right)) if left.sort == BOOL:
            left, right = sorted((left, right), key=lambda side: isinstance(side, Const) or not is_two_valued(side))
            if is_two_valued(left) and not isinstance(left, Const):
                is_false = Not(right) if is_two_valued(right) else Compare("=", right, FALSE)
                return by_cases(If(left, right, is_false), isinstance(formula, Compare))
    return (formula.body, False) if isinstance(formula, Not) else (formula, True)


def required(formula: Term) -> tuple[Term, ...]:
    """The conjuncts, also those that a negated `or` or `->` stands for."""
    formula = inward(formula)
    return tuple(part for term in formula.terms for part in required(term)) if isinstance(formula, And) else (formula,)


def _joined(node: type[And] | type[Or], terms: Iterable[Term], neutral: Term, decisive: Term) -> Term:
    kept: dict[Term, None] = {}
    for term in terms:
        if isinstance(term, Const):
            term = TRUE if term is TRUE else FALSE
        if term is decisive:
            if not any(earlier.has(Trait.PARTIAL) for earlier in kept):
                return decisive
            kept[term] = None
            break
        if term is not neutral:
            kept.update(dict.fromkeys(term.children if isinstance(term, node) else [term]))
    return node(tuple(kept)) if len(kept) > 1 else next(iter(kept), neutral)
