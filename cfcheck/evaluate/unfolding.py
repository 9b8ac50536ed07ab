"""Replace arrows by substitutions where that is exact, so that one search can decide a whole space."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.formula import build
from cfcheck.formula.rewrite import simplify, substitute
from cfcheck.formula.terms import Alone, Modal, Term, Trait, Whenever, Would
from cfcheck.model.space import every_value
from cfcheck.search.finder import missable

if TYPE_CHECKING:
    from cfcheck.evaluate.evaluator import Evaluator

_CASES = 16


def unfold(term: Term, judge: Evaluator) -> Term:
    if not term.has(Trait.MODAL):
        return term
    known: dict[Term, Term] = judge.prepared.setdefault(unfold, {})
    if term not in known:
        known[term] = _unfolded(term, judge) or term
    return known[term]


def _unfolded(term: Term, judge: Evaluator) -> Term | None:
    if not isinstance(term, Modal):
        return term.map(lambda child: unfold(child, judge))
    if not isinstance(term, Would | Whenever | Alone) or term.has(Trait.ROW):
        return None
    # Inner arrows are unfolded for worlds of `all`, which a counterpart with a missing value is not.
    if not isinstance(term, Alone) and missable(term.antecedent):
        return None
    if isinstance(term, Would) and judge.closeness(term.closeness).cost is None:
        # Such a closeness may know more of a counterpart than its values, so it is given the arrow whole.
        return None if term.has(Trait.PROBABILITY) else _whole(term, judge)
    inner = term.map(lambda child: unfold(child, judge))
    if any(child.has(Trait.MODAL) for child in inner.children):
        return None
    if isinstance(inner, Would):
        unfolded = judge.closeness(inner.closeness).unfold(inner, judge)
        return None if unfolded is None else simplify(unfolded)
    return _by_cases(inner, judge) if isinstance(inner, Whenever) else inner.children[0]


def _whole(arrow: Would, judge: Evaluator) -> Term | None:
    if any(child.has(Trait.MODAL) for child in arrow.children):
        return None
    return judge.closeness(arrow.closeness).unfold(arrow, judge)


def _by_cases(term: Whenever, judge: Evaluator) -> Term | None:
    space = judge.space
    if space.size(term.free) > _CASES:
        return None
    free = [space.features[index] for index in sorted(term.free)]
    body = build.implication(build.conjunction([space.linked(term.free)[1], term.antecedent]), term.consequent)
    return simplify(
        build.conjunction(
            substitute(body, {f.index: build.literal(f, row[f.index]) for f in free}, old=lambda here: here)
            for row in every_value(free, space.corner).rows().tolist()
        )
    )
