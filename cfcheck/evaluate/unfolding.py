"""Replace arrows by substitutions where that is exact, so that one search can decide a whole space."""

from __future__ import annotations

from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.rewrite import simplify, substitute
from cfcheck.formula.terms import Alone, Modal, Term, Trait, Whenever, Would
from cfcheck.model.space import every_value
from cfcheck.runtime import tuning
from cfcheck.search.extras import missable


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
        return term.map(lambda child: unfold(child, judge, loose))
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
