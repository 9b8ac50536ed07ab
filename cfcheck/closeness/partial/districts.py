"""What is known of one district's response types, and all their distributions as a linear program.

The types are never listed. Events read few cells each, so the unknowns are the joint chances within the cliques of a
junction tree over the cells. Any that agree where cliques overlap are those of a distribution over whole types.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np

from cfcheck.closeness.partial.polynomials import Cell, Condition, Event, Polynomial
from cfcheck.formula.arrays import Index
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, TooLarge
from cfcheck.weigh.guided import Guided
from cfcheck.weigh.linear import Constraint

# The unknowns that are not 0.
Point = Mapping[int, Fraction]
# Response types, as far as they matter, with their chances.
Types = list[tuple[dict[Cell, float], Fraction]]


@dataclass(eq=False)
class District:
    """`values` has the codes of each of its features, and `known` the chances that the data or the tables give.

    Unless one hidden cause is `shared` by all, the graph also makes some responses independent. That is not linear and
    is left out, so that there are then more distributions here than models.
    """

    values: dict[int, Sequence[float]]
    known: dict[Event, Fraction] = field(default_factory=dict)
    shared: bool = True
    premises: list[Condition] = field(default_factory=list)
    _fixed: dict[Event, Fraction | None] = field(default_factory=dict)
    # That of all that is known, once it has proved possible. Its program resumes from its last corner.
    _whole: Layout | None = None

    def assume(self, premise: Condition) -> None:
        self.premises.append(premise)
        self._fixed, self._whole = {}, None

    def range(self, form: Polynomial) -> tuple[Fraction, Fraction]:
        """The least and the greatest value over all distributions."""
        whole = self._whole
        layout = whole if whole and all(map(whole.clique_of, form.terms)) else Layout(self, form.terms)
        return -layout.greatest((-form).terms)[0], layout.greatest(form.terms)[0]

    def evident(self, event: Event) -> Fraction | None:
        """The event's chance, if that takes no linear program."""
        if event in self.known:
            return self.known[event]
        # Fréchet's bounds. A chance that is not known counts as 0 in the lower, and as 1 in the upper.
        chances = [self.known[alone] for response in event if (alone := frozenset([response])) in self.known]
        high = min(chances, default=Fraction(1))
        return high if max(0, sum(chances) - len(event) + 1) == high else None

    def fixed(self, event: Event) -> Fraction | None:
        """The event's chance, if it is the same in every model."""
        if (found := self.evident(event)) is not None or self._has_only_rows(event):
            return found
        if event not in self._fixed:
            low, high = self.range(Polynomial({event: Fraction(1)}))
            self._fixed[event] = low if low == high else None
        return self._fixed[event]

    def is_possible(self) -> bool:
        """Whether some distribution meets all that is known."""
        if len(self.values) == 1 and not self.premises:
            return True
        events = [event for premise in self.premises for event in premise.left.terms]
        self._whole = Layout(self, [*events, *(self.known if len(self.values) > 1 else ())])
        return self._whole.program.greatest({}) is not None

    def _has_only_rows(self, event: Event) -> bool:
        """Whether Fréchet's bounds are sharp."""
        return len(self.values) == 1 and not self.premises and all(frozenset([r]) in self.known for r in event)


@dataclass(eq=False)
class _Clique:
    cells: list[Cell]
    # The earlier clique that holds the `shared` cells.
    parent: _Clique | None = None
    shared: tuple[Cell, ...] = ()
    unknowns: Index = field(default_factory=lambda: np.zeros((), dtype=np.intp))


class Layout:
    """The unknowns for some events, and for what is known that bears on them.

    Unknown 0 is the total chance, so that every constraint is homogeneous and can be multiplied by other unknowns.
    """

    def __init__(self, district: District, events: Iterable[Event]) -> None:
        self.district = district
        scopes = {_cells(event) for event in events}
        self.conditions = _bearing(district, frozenset().union(*scopes))
        scopes |= {_cells(event) for condition in self.conditions for event in condition.left.terms}
        self._cliques, self.size = self._junction_tree(scopes), 0
        for clique in self._cliques:
            shape = [len(self._values(cell)) for cell in clique.cells]
            if (end := self.size + math.prod(shape)) > tuning.RESPONSE_UNKNOWNS:
                raise TooLarge(f"this needs a linear program with more than {tuning.RESPONSE_UNKNOWNS:,} unknowns")
            clique.unknowns, self.size = np.arange(self.size, end).reshape(shape), end
        self._unknowns: dict[Event, list[int]] = {}

    def unknowns(self, event: Event) -> list[int]:
        """Those that sum to the event's chance."""
        if event not in self._unknowns:
            clique = self.clique_of(event)
            assert clique is not None
            self._unknowns[event] = self._matching(clique, dict(event))
        return self._unknowns[event]

    def clique_of(self, event: Event) -> _Clique | None:
        cells = _cells(event)
        return next((clique for clique in self._cliques if cells.issubset(clique.cells)), None)

    def chance(self, event: Event, point: Point) -> Fraction:
        return sum((point[unknown] for unknown in self.unknowns(event) if unknown in point), Fraction(0))

    @cached_property
    def constraints(self) -> list[Constraint]:
        found = []
        for clique in self._cliques:
            if clique.parent is not None:
                own, others = (_by_setting(side, clique.shared) for side in (clique, clique.parent))
                pairs = zip(own, others, strict=True)
                found += [Constraint(dict.fromkeys(a, 1) | dict.fromkeys(b, -1), "=") for a, b in pairs]
        for left, relation in self.conditions:
            found.append(Constraint(self._form(left.terms), "=" if relation == "=" else ">="))
        return found

    @cached_property
    def program(self) -> Guided:
        return Guided([*self.constraints, Constraint({0: 1}, "=", 1)], self.size)

    def greatest(self, terms: Mapping[Event, Fraction | int]) -> tuple[Fraction, Point]:
        """The greatest sum of the events' chances times their coefficients, and a distribution that gives it."""
        found = self.program.greatest(self._form(terms))
        if found is None or found.point is None:
            raise InputError("no model has the graph, the distribution and the premises")
        return Fraction(found.value), found.point

    def types(self, point: Point) -> Types:
        """A distribution with these chances in the cliques. Each type takes all that is left of some unknown."""
        left, types = dict(point), []
        while left.get(0):
            clock.check()
            codes: dict[Cell, float] = {}
            used = []
            for clique in self._cliques:
                used.append(next(unknown for unknown in self._matching(clique, codes) if left.get(unknown)))
                places = np.unravel_index(used[-1] - clique.unknowns.flat[0], clique.unknowns.shape)
                codes |= {cell: self._values(cell)[int(at)] for cell, at in zip(clique.cells, places, strict=True)}
            types.append((codes, chance := min(left[unknown] for unknown in used)))
            left |= {unknown: left[unknown] - chance for unknown in used}
        return types

    def _form(self, terms: Mapping[Event, Fraction | int]) -> dict[int, Fraction | int]:
        return linear((self.unknowns(event), coefficient) for event, coefficient in terms.items())

    def _values(self, cell: Cell) -> Sequence[float]:
        return self.district.values[cell.feature]

    def _matching(self, clique: _Clique, codes: Mapping[Cell, float]) -> list[int]:
        where = tuple(self._values(c).index(codes[c]) if c in codes else slice(None) for c in clique.cells)
        return clique.unknowns[where].ravel().tolist()

    def _junction_tree(self, scopes: Iterable[frozenset[Cell]]) -> list[_Clique]:
        """The first clique is empty. Cells are eliminated in the order that keeps each next clique smallest."""
        near: dict[Cell, set[Cell]] = defaultdict(set)
        for scope in scopes:
            for cell in scope:
                near[cell] |= scope
        eliminated = []
        while near:
            clock.check()
            cell = min(near, key=lambda cell: (math.prod(len(self._values(c)) for c in near[cell]), cell))
            others = near.pop(cell) - {cell}
            for other in others:
                near[other] = (near[other] | others) - {cell}
            eliminated.append((cell, others))
        cliques = [_Clique([])]
        for cell, others in reversed(eliminated):
            parent = next(clique for clique in cliques if others <= set(clique.cells))
            if others and len(others) == len(parent.cells):
                parent.cells.append(cell)
            else:
                cliques.append(_Clique([*sorted(others), cell], parent, tuple(sorted(others))))
        return cliques


def linear(sums: Iterable[tuple[Iterable[int], Fraction | int]]) -> dict[int, Fraction | int]:
    """The total of some sums of unknowns, each times a coefficient."""
    form: dict[int, Fraction | int] = {}
    for unknowns, coefficient in sums:
        quick = coefficient.numerator if coefficient.denominator == 1 else coefficient
        for unknown in unknowns:
            form[unknown] = form[unknown] + quick if unknown in form else quick
    return {unknown: entry for unknown, entry in form.items() if entry}


def _cells(event: Event) -> frozenset[Cell]:
    return frozenset([cell for cell, _ in event])


def _by_setting(clique: _Clique, cells: tuple[Cell, ...]) -> list[list[int]]:
    """The clique's unknowns, grouped by the codes of these cells."""
    moved = np.moveaxis(clique.unknowns, [clique.cells.index(cell) for cell in cells], range(len(cells)))
    return moved.reshape(math.prod(moved.shape[: len(cells)]), -1).tolist()


def _bearing(district: District, cells: frozenset[Cell]) -> list[Condition]:
    """What is known of these cells, of those that it ties them to, and so on. The rest can be met apart."""
    facts: list[Event | Condition] = [*district.known, *district.premises]
    scopes = [
        frozenset().union(*map(_cells, fact.left.terms)) if isinstance(fact, Condition) else _cells(fact)
        for fact in facts
    ]
    reached, count = set(cells), -1
    while len(reached) > count:
        count = len(reached)
        reached.update(*(scope for scope in scopes if not reached.isdisjoint(scope)))

    def condition(fact: Event | Condition) -> Condition:
        if isinstance(fact, Condition):
            return fact
        return Condition(Polynomial({fact: Fraction(1)}) - Polynomial.number(district.known[fact]), "=")

    return [condition(fact) for fact, scope in zip(facts, scopes, strict=True) if scope <= reached]
