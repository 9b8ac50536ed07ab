"""Where terms of different sorts may meet, and the errors where they may not."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, FINDING, NUMBER, Categories, Grid, Sort, Value, decimal
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import And, Compare, Const, If, Old, Term, Var
from cfcheck.spec.literals import described
from cfcheck.syntax.tree import Node

_RECODED = 200


def converted(term: Term, sort: Sort, node: Node) -> Term:
    """The term as one of this sort. Categories convert to a wider list, and classes such as 0 and 1 to numbers."""
    own = term.sort
    if own == sort:
        return term
    if isinstance(own, Categories) and not own.boolean and own.size <= _RECODED:
        if isinstance(sort, Categories) and not sort.boolean and set(own.names) <= set(sort.names):
            return _recoded(term, own, list(own.names), sort)
        if sort is NUMBER and (numbers := _numerals(own)):
            return _recoded(term, own, numbers, sort)
    hint = None
    if own is FINDING:
        hint = "`show` it, or take its `count(…)`"
    elif sort is NUMBER:
        hint = "write `if … then 1 else 0`" if own == BOOL else "an ordered value has a `rank(…)`"
    elif sort == BOOL:
        hint = "compare it with a value"
    raise node.error(f"expected {_kind(sort)}, but this is {_kind(own)}", hint)


def ordered(term: Term, node: Node) -> Term:
    if isinstance(term.sort, Categories) and not _numerals(term.sort):
        hint = None if term.sort.boolean or term.sort.ordered else "declare the feature as `ordered {…}`"
        raise node.error(f"{_kind(term.sort)} cannot be compared by order here", hint)
    return converted(term, NUMBER, node)


def equality(left: Term, right: Term, left_node: Node, right_node: Node) -> Term:
    if FINDING in (left.sort, right.sort):
        raise left_node.error("the result of an analysis cannot be compared", "take its `count(…)`")
    _require_in_domain(left, right, right_node)
    _require_in_domain(right, left, left_node)
    first, second = left.sort, right.sort
    if first != second and isinstance(first, Categories) and isinstance(second, Categories):
        shared = [name for name in first.names if name in second.positions]
        if shared and not (first.boolean or second.boolean):
            return build.disjunction(
                And((Compare("=", left, Const(value, first)), Compare("=", right, Const(value, second))))
                for value in [*shared, None]
            )
    if second is NUMBER and isinstance(first, Categories) and _numerals(first):
        left = converted(left, NUMBER, left_node)
    return Compare("=", left, converted(right, left.sort, right_node))


def _require_in_domain(subject: Term, other: Term, node: Node) -> None:
    feature = subject.body if isinstance(subject, Old) else subject
    if not (isinstance(feature, Var) and isinstance(domain := feature.domain, Grid)) or other.reads or other.traits:
        return
    literal = simplify(other)
    value = literal.value if isinstance(literal, Const) else None
    if not isinstance(value, Fraction) or value in map(decimal, domain.special):
        return
    if not domain.low <= value <= domain.high or (not domain.real and (value - domain.first) % domain.step):
        raise node.error(f"{literal_text(value)} is not a value of `{feature.name}`, which is {described(domain)}")


def _recoded(term: Term, own: Categories, values: Sequence[Value], sort: Sort) -> Term:
    recoded: Term = Const(None, sort)
    for name, value in reversed(list(zip(own.names, values, strict=True))):
        recoded = If(Compare("=", term, Const(name, own)), Const(value, sort), recoded)
    return recoded


def _numerals(sort: Categories) -> list[Fraction]:
    whole = all(name.removeprefix("-").isdecimal() and len(name) < 16 for name in sort.names)
    return [Fraction(int(name)) for name in sort.names] if whole else []


def _kind(sort: Sort) -> str:
    return "a formula" if sort == BOOL else f"one of {described(sort)}" if isinstance(sort, Categories) else sort.value
