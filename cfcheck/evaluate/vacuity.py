"""At how many members an arrow had no counterpart."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cfcheck.evaluate import statistics
from cfcheck.evaluate.drawing import drawn_arrows
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import reaching, subterms
from cfcheck.formula.terms import (
    FALSE,
    FALSEHOODS,
    Alone,
    Arrow,
    Average,
    Call,
    Chance,
    Const,
    Had,
    If,
    Modal,
    Not,
    Observe,
    Old,
    Term,
    Trait,
    Whenever,
    Would,
)
from cfcheck.model.groups import Listed, Population, truths
from cfcheck.runtime import trace
from cfcheck.runtime.errors import InputError, Undecided


@dataclass(frozen=True)
class Vacuity:
    """`members` is None if it is not known, and only a lower bound unless `counted`.

    `unintended` says whether one of those arrows asked more than whether there is a counterpart.
    """

    members: int | None = 0
    counted: bool = True
    unintended: bool | None = False


def after_reading(terms: Sequence[Term], group: Population, judge: Judge, scale: int | None = 1) -> Vacuity:
    """Once the terms have been read at each listed member, which stands for `scale` of the group's."""
    if any(term.has(Trait.ARROW) and _hides_arrows(term) for term in terms):
        return by_formula(terms, group, judge)
    record = judge.record
    if not record.vacuous:
        return Vacuity()
    members = int(np.count_nonzero(np.bincount(np.concatenate(record.vacuous))))
    return Vacuity(members * (scale or 1), scale is not None, record.unintended)


def by_formula(terms: Sequence[Term], group: Population, judge: Judge, member: Points | None = None) -> Vacuity:
    """By asking where a formula holds that says so. `member` is one that is worth trying first."""
    terms = [term for term in terms if term.has(Trait.ARROW)]
    anywhere, unintended = judge.remembered(
        Vacuity, tuple(terms), lambda: [build.disjunction(_met(t, every) for t in terms) for every in (True, False)]
    )
    try:
        with trace.aside():
            members, counted = _count(anywhere, group, judge, member)
            careless = members > 0 and (unintended is anywhere or _count(unintended, group, judge, member)[0] > 0)
    except Undecided:
        return Vacuity(None, False, False if unintended is FALSE else None)
    return Vacuity(members, counted, careless)


def unmet(terms: Sequence[Term], group: Population, judge: Judge) -> list[Term]:
    """The conditions of `whenever` that no world meets at any member.

    At single members that is no fault, as at the top of a range. Guards do not count, since they may leave only those.
    """
    if not any(term.has(Trait.WHENEVER) for term in terms):
        return []

    @cache
    def meeting(term: Term) -> dict[Term, Term]:
        """Each condition within the term, with a formula that is true where some world meets it."""
        found: dict[Term, Term] = {}
        if isinstance(term, Whenever) and term.consequent is not FALSE:
            found[term.antecedent] = Not(Whenever(term.antecedent, FALSE, term.free))
        if isinstance(term, Arrow | Whenever):
            for condition, met in meeting(term.consequent).items():
                found.setdefault(condition, _somewhere(term, met))
        elif term.has(Trait.MODAL) and not isinstance(term, Old | Call):
            for child in term.children:
                found = meeting(child) | found
        return found

    def is_met(met: Term) -> bool:
        try:
            with trace.aside():
                return group.find(met, judge) is not None
        except InputError:
            return True  # A guard keeps the condition from being read somewhere, so it cannot be judged without that.

    return [condition for term in terms for condition, met in meeting(term).items() if not is_met(met)]


def _somewhere(term: Arrow | Whenever, formula: Term) -> Term:
    """That the formula is true at one of the worlds to which the term leads."""
    everywhere = Whenever if isinstance(term, Whenever) else Would
    return Not(everywhere(term.antecedent, build.negation(formula), term.parts[2]))


def _count(formula: Term, group: Population, judge: Judge, member: Points | None) -> tuple[int, bool]:
    if formula is FALSE:
        return 0, True

    def searched() -> tuple[int, bool]:
        if not (member and judge.truth(formula, Frame(member))[0]) and group.find(formula, judge) is None:
            return 0, True
        try:
            return group.count(formula, judge), True
        except Undecided:
            return 1, False

    features = judge.depends_on(formula)
    if found := statistics.without_listing(formula, group, judge, searched):
        return found
    whole = isinstance(group, Listed) or (group.size(None) == group.size(features) and group.lists_all(None))
    sample = group.sample(None if whole else features, judge)
    count = int(truths(formula, sample.points, judge).sum())
    scale = 1 if whole else sample.stands_for
    return count * (scale or 1), scale is not None or not count


def _hides_arrows(term: Term) -> bool:
    """Whether the evaluator's record may miss an arrow: one read on no member's behalf, or at unlisted ties."""
    return any(
        part.consequent.has(Trait.ARROW)
        if isinstance(part, Arrow)
        else isinstance(part, Whenever | Alone | Observe) and _met(part, False) is not FALSE
        for part in subterms(
            term, lambda part: not part.has(Trait.ARROW) or (isinstance(part, Chance) and not _takes_alone(part))
        )
    )


def _takes_alone(chance: Chance) -> bool:
    """Arrows that draw are never vacuous, since a probability without counterparts is an error."""
    return any(isinstance(part, Whenever | Alone) and _met(part, False) is not FALSE for part in subterms(chance))


def _met(term: Term, every: bool) -> Term:
    """True where reading the term meets an arrow with no counterpart: `every` one, or those that ask for more."""

    def at(part: Term) -> Term | None:
        match part:
            case Chance() | Observe() if any(isinstance(a, Had) for side in part.children for a in drawn_arrows(side)):
                return build.disjunction(_met_undrawn(side, every) for side in part.children)
            case Arrow(antecedent, consequent) | Whenever(antecedent, consequent):
                found: list[Term] = []
                if isinstance(part, Had) or (isinstance(part, Would) and (every or consequent not in FALSEHOODS)):
                    found.append(Would(antecedent, FALSE, part.closeness))
                if (inner := _met(consequent, every)) is not FALSE:
                    found.append(_somewhere(part, inner))
                return build.disjunction(found)
            case Chance(body, given) | Observe(body, given) if isinstance(part, Observe) or _takes_alone(part):
                return _met(If(given, body, Const(None, body.sort)), every)
            case Alone(body) | Average(_, body):
                return _met(body, every)
            case Old(body):
                return FALSE if (inner := _met(body, every)) is FALSE else Old(inner)
        return FALSE if isinstance(part, Modal) else None

    return reaching(term, at, Trait.ARROW)


def _met_undrawn(term: Term, every: bool) -> Term:
    """The same beside values that are drawn. Those are never vacuous, and have no one value with which to guard."""
    if isinstance(term, Arrow):
        return FALSE if (inner := _met_undrawn(term.consequent, every)) is FALSE else _somewhere(term, inner)
    if isinstance(term, Modal | Old) or not term.has(Trait.ARROW):
        return _met(term, every)
    return build.disjunction(_met_undrawn(child, every) for child in term.children)
