"""Replace arrows by substitutions where that is exact, so that one search can decide a whole space."""

from __future__ import annotations

from itertools import combinations

from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.domains import NUMBER, Categories, Grid
from cfcheck.formula.rewrite import bottom_up, simplify, substitute, subterms
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    Alone,
    Compare,
    Const,
    Had,
    If,
    Math,
    Modal,
    Old,
    Term,
    Trait,
    Var,
    Whenever,
    Would,
)
from cfcheck.model.space import every_value
from cfcheck.runtime import trace, tuning
from cfcheck.search.extras import missable
from cfcheck.search.finder import finder


def unfold(term: Term, judge: Judge, loose: frozenset[int]) -> Term:
    """An equal term wherever the features are on their steps or, if `loose`, at any possible value."""
    if not term.has(Trait.MODAL):
        return term
    known: dict[tuple[Term, frozenset[int]], Term] = judge.prepared.setdefault(unfold, {})
    if (term, loose) not in known:
        known[term, loose] = _unfolded(term, judge, loose) or term
    return known[term, loose]


def _unfolded(term: Term, judge: Judge, loose: frozenset[int]) -> Term | None:
    if not isinstance(term, Modal):
        plain = term.map(lambda child: unfold(child, judge, loose))
        return _by_branches(plain) if isinstance(plain, Compare) and plain.has(Trait.TRAINED) else plain
    if isinstance(term, Had):
        return _value(term, judge, loose)
    if not isinstance(term, Would | Whenever | Alone) or term.has(Trait.ROW):
        return None
    if isinstance(term, Alone):
        return None if (body := unfold(term.body, judge, loose)).has(Trait.MODAL) else body
    # Inner arrows are unfolded for possible worlds, which a counterpart with some other missing value is not.
    if not judge.space.missable.issuperset(missable(term.antecedent)):
        return None
    if isinstance(term, Would) and not judge.closeness(term.closeness).minimises_cost:
        # Such a closeness may know more of a counterpart than its values, so it is given the arrow whole.
        is_plain = not any(child.has(Trait.MODAL) for child in term.children)
        return _by_closeness(term, judge, loose) if is_plain else None
    moved = judge.space.linked(judge.depends_on(term.antecedent))[0] if isinstance(term, Would) else term.free
    inner = term.map(lambda child: unfold(child, judge, loose | (moved & judge.space.wider)))
    if any(child.has(Trait.MODAL) for child in inner.children):
        return None
    if isinstance(inner, Whenever):
        return _by_cases(inner, judge)
    assert isinstance(inner, Would)
    return None if (unfolded := _by_closeness(inner, judge, loose)) is None else simplify(unfolded)


def _value(term: Had, judge: Judge, loose: frozenset[int]) -> Term | None:
    """Unfold "the value is `unknown`", and read off what it would be in each case. None if two cases can meet."""
    if not judge.closeness(term.closeness).minimises_cost:
        return None
    unknown = Var(-1, "unknown", term.sort if isinstance(term.sort, Categories) else Grid.counting(1))
    claim = unfold(Would(term.antecedent, Compare("=", Old(unknown), term.consequent), term.closeness), judge, loose)
    if claim.has(Trait.MODAL):
        return None
    tests = [part for part in subterms(claim) if isinstance(part, Compare) and part.left is unknown]

    def needs(test: Term) -> Term:
        answered = bottom_up(claim, lambda part: part if part not in tests else FALSE if part is test else TRUE)
        return simplify(build.negation(answered))

    cases = {test.right: needs(test) for test in tests}
    clash = build.disjunction(map(build.conjunction, combinations(cases.values(), 2)))
    if len(clash.levels) > 1 or any(unknown.index in part.reads for part in (*cases, *cases.values())):
        return None
    space = judge.space if loose & clash.reads else judge.space.steps
    with trace.aside():
        if clash is not FALSE and finder(space, clash, None, judge).any_world() is not None:
            return None
    value = term.absent
    for outcome, condition in cases.items():
        value = build.choice(condition, outcome, value)
    return value


def _by_branches(test: Compare) -> Term:
    """`(if c then a else b) - d > 0` as a choice between two comparisons, each of which a search can take whole."""

    def outside_arithmetic(part: Term) -> bool:
        return part is not test and not isinstance(part, Math)

    operands = list(subterms(test, outside_arithmetic))
    choices = [part for part in operands if isinstance(part, If) and part.has(Trait.TRAINED)]
    if test.has(Trait.PARTIAL) or len(choices) > 2:
        return test
    if test.relation != "=" and Const(None, NUMBER) in operands:
        return FALSE

    def taking(branch: Term) -> Term:
        def visit(part: Term) -> Term:
            return branch if part is choices[0] else part if outside_arithmetic(part) else part.map(visit)

        return _by_branches(Compare(test.relation, visit(test.left), visit(test.right)))

    return If(choices[0].condition, taking(choices[0].then), taking(choices[0].otherwise)) if choices else test


def _by_closeness(arrow: Would, judge: Judge, loose: frozenset[int]) -> Term | None:
    closeness = judge.closeness(arrow.closeness)
    is_loose = loose and loose & judge.depends_on(arrow)
    return closeness.unfold_anywhere(arrow, judge) if is_loose else closeness.unfold(arrow, judge)


def _by_cases(term: Whenever, judge: Judge) -> Term | None:
    space = judge.space
    if term.free & space.real or space.size_with_extras(term.free) > tuning.WHENEVER_UNFOLDED:
        return None
    free = [space.features[index] for index in sorted(term.free)]
    body = build.implication(build.conjunction([space.linked(term.free)[1], term.antecedent]), term.consequent)
    return simplify(
        build.conjunction(
            substitute(body, {f.index: build.literal(f, row[f.index]) for f in free}, old=lambda here: here)
            for row in every_value(free, space.corner).rows().tolist()
        )
    )
