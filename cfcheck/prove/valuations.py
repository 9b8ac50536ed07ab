"""The valuations that a formula about probabilities can tell apart, and the moves between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from cfcheck.formula.arrays import mask, members
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rewrite import bottom_up, subterms
from cfcheck.formula.terms import FALSE, TRUE, Alone, Compare, Term, Trait, Var, Would
from cfcheck.prove.gates import Gates
from cfcheck.prove.models import SphereModel, in_order
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, TooLarge

MOST_VALUATIONS = 4_096
MOST_FLOWS = 65_536


@dataclass(frozen=True)
class MoveClasses:
    """The worlds that fail an antecedent and those that satisfy it, in classes that its events treat alike."""

    sources: list[int]
    targets: list[int]


class Valuations:
    """One valuation for each way in which the arrow-free parts of the events can be true together.

    An event is a formula inside `P`. Sets of valuations are bit masks, and so equivalent antecedents are equal.
    """

    def __init__(self, events: Sequence[Term]) -> None:
        parts = {part: None for event in events for part in subterms(event, _is_plain) if _is_plain(part)}
        for event in events:
            _require_simple(event)
        self.model = _representatives([_without_shares(part) for part in parts])
        self.everywhere = (1 << len(self.model)) - 1
        by_antecedent: dict[int, list[Term]] = {}
        for event in events:
            for antecedent in self.antecedents(event):
                by_antecedent.setdefault(antecedent, []).append(event)
        self.moves = {worlds: self._moves(worlds, found) for worlds, found in by_antecedent.items()}

    def where(self, plain: Term) -> int:
        return self.model.extension(_without_shares(plain))

    def antecedents(self, event: Term) -> list[int]:
        """Where each antecedent of the event's arrows is true. No world may fail two, so none needs two draws."""
        found = sorted({self.where(arrow.antecedent) for arrow in arrows(event)})
        if 0 in found:
            raise InputError("an antecedent inside `P` is contradictory, so it has no counterpart to draw")
        if any(one | other != self.everywhere for one, other in combinations(found, 2)):
            raise InputError(
                "this logic does not say how the counterparts for two antecedents go together, where both are false",
                hint="put each antecedent in a `P` of its own, or declare an `scm`",
            )
        return found

    def arriving(self, event: Term, antecedent: int, target: int) -> int:
        """The worlds at which the event occurs when their counterpart for the antecedent is in the class `target`."""
        outcomes: dict[Term, Term] = {
            arrow: TRUE if self.where(arrow.consequent) & target else FALSE for arrow in self._arrows(event, antecedent)
        }
        return self.staying(bottom_up(event, lambda part: outcomes.get(part, part)))

    def staying(self, event: Term) -> int:
        """The worlds at which the event occurs when they are their own counterparts."""
        return self.where(bottom_up(event, lambda part: part.consequent if isinstance(part, Would) else part))

    def _arrows(self, event: Term, antecedent: int) -> list[Would]:
        return [arrow for arrow in arrows(event) if self.where(arrow.antecedent) == antecedent]

    def _moves(self, antecedent: int, events: list[Term]) -> MoveClasses:
        if antecedent == self.everywhere:
            return MoveClasses([], [])
        consequents = {arrow.consequent for event in events for arrow in self._arrows(event, antecedent)}
        targets = _split(antecedent, set(map(self.where, consequents)))
        tests = {self.arriving(event, antecedent, target) for event in events for target in targets}
        sources = _split(self.everywhere ^ antecedent, tests)
        if len(sources) * len(targets) > MOST_FLOWS:
            raise TooLarge(
                f"an antecedent can move worlds in more than {MOST_FLOWS:,} ways that the formula tells apart"
            )
        return MoveClasses(sources, targets)


def arrows(event: Term) -> list[Would]:
    return [part for part in subterms(event) if isinstance(part, Would)]


def _is_plain(term: Term) -> bool:
    return not term.has(Trait.ARROW)


def _without_shares(term: Term) -> Term:
    return bottom_up(term, lambda part: part.body if isinstance(part, Alone) else part)


def _require_simple(event: Term) -> None:
    for part in subterms(event):
        if part.sort != BOOL or (isinstance(part, Compare) and part.relation != "="):
            raise InputError("inside `P`, this logic has only letters, connectives and arrows")
        if isinstance(part, Would) and not all(map(_is_plain, part.children)):
            raise InputError("this logic has no nested arrows", hint="use a sphere logic, such as `VC`")
        if isinstance(part, Alone) and not _is_plain(part):
            raise InputError("this logic gives an arrow a chance, but no truth value", hint="write `P(a □→ b)`")


def _representatives(parts: list[Term]) -> SphereModel:
    gates, letters = Gates(), dict[str, int]()

    def letter(term: Term) -> int:
        if not isinstance(term, Var):
            raise InputError("inside `P`, this logic has only letters, connectives and arrows")
        letters[term.name] = gates.variable()
        return letters[term.name]

    literals = list(map(gates.reader(letter), parts))
    found: list[tuple[bool, ...]] = []
    names = in_order(letters)
    while gates.solve([]):
        if len(found) == MOST_VALUATIONS:
            raise TooLarge(f"the formula tells apart more than {MOST_VALUATIONS:,} kinds of world")
        model = gates.model()
        found.append(tuple(letters[name] in model for name in names))
        gates.require([-literal if literal in model else literal for literal in literals])
    found.sort()
    columns = {name: mask(i for i, row in enumerate(found) if row[column]) for column, name in enumerate(names)}
    return SphereModel(columns, ((),) * len(found))


def _split(worlds: int, tests: Iterable[int]) -> list[int]:
    classes = [worlds]
    for test in tests:
        clock.check()
        classes = [part for whole in classes for part in (whole & test, whole & ~test) if part]
    return sorted(classes, key=lambda part: members(part)[0])
