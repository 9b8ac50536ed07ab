"""The models that meet some conditions: whether there is one, and how large a ratio of polynomials gets in them.

With one district open, that is a linear program. With several, the products of their unknowns become unknowns, held by
the products of their constraints (Sherali and Adams), which gives an outer bound. Improving one district at a time
gives real models, and so an inner bound. Where the two meet, the bound is sharp.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from cfcheck.closeness.partial.districts import Layout, Point, Types, linear
from cfcheck.closeness.partial.models import Models
from cfcheck.closeness.partial.polynomials import CERTAIN, ONE, ZERO, Condition, Event, Polynomial, by_district
from cfcheck.runtime import clock, trace, tuning
from cfcheck.runtime.errors import Declined, TooLarge
from cfcheck.weigh.guided import Guided
from cfcheck.weigh.linear import Constraint

# A model, by the response types of each district that matters.
Model = dict[int, Types]
_Points = dict[int, Point]


class _Best(NamedTuple):
    value: Fraction | float
    points: _Points | None


class Region:
    """`above / below` is the ratio to bound. The conditions keep `below` positive."""

    def __init__(
        self, models: Models, conditions: Sequence[Condition], above: Polynomial = ZERO, below: Polynomial = ONE
    ) -> None:
        conditions = [*models.premises, *conditions]
        parts = [above, below, *(condition.left for condition in conditions)]
        if len(frozenset().union(*(part.districts for part in parts))) > 1:
            parts = list(map(models.settled, parts))
        self._above, self._below, *lefts = parts
        self._conditions = [Condition(left, c.relation) for left, c in zip(lefts, conditions, strict=True)]
        events: dict[int, list[Event]] = {}
        for event in (event for part in parts for event in part.terms):
            for district, own in by_district(event).items():
                events.setdefault(district, []).append(own)
        self._events = {place: (models.districts[place], events[place]) for place in sorted(events)}
        self._is_real = all(district.shared for district, _ in self._events.values())
        self._is_linear = len(events) <= 1

    @cached_property
    def _layouts(self) -> dict[int, Layout]:
        return {place: Layout(district, events) for place, (district, events) in self._events.items()}

    def some(self) -> Model | None:
        """A model, or None if it is proved that there is none."""
        points = trace.attempt("response types", self._some)
        if points is None:
            return None
        if not self._is_real:
            raise Declined("the outer bounds do not decide this, and hidden causes that form a chain allow no others")
        model = {place: self._layouts[place].types(point) for place, point in points.items()}
        known = [condition for layout in self._layouts.values() for condition in layout.conditions]
        for condition in [*known, *self._conditions]:
            if (value := value_in(model, condition.left)) is None or not condition.allows(value):
                raise AssertionError("a linear program gave a model that does not meet its conditions")
        return model

    def greatest(self) -> list[tuple[Fraction | float, Fraction | float]] | None:
        """For minus the ratio and for the ratio: a value that models come up to, and one that none passes."""
        return trace.attempt("response types", self._greatest)

    def _greatest(self) -> list[tuple[Fraction | float, Fraction | float]] | None:
        if len(self._events) == 1 and self._is_real and not self._conditions and self._below == ONE:
            ((district, _),) = self._events.values()
            low, high = district.range(self._above)
            return [(-low, -low), (high, high)]
        if any(condition.relation == ">" for condition in self._conditions):
            widest = _widest(self._layouts, self._conditions)
            if widest is None or widest.value <= 0:
                return None
        program, ends = _Program(self._layouts, self._conditions, self._below), []
        for above in (-self._above, self._above):
            if (outer := program.greatest(above)) is None:
                return None
            inner = outer.value if self._is_real and self._is_linear else -math.inf
            if self._is_real and outer.points is not None:
                for start in itertools.chain([outer.points], self._guesses(above)):
                    if inner == outer.value:
                        break
                    if (best := self._climbed(start, above)) and best.points and self._are_met(best.points):
                        inner = max(inner, best.value)
            ends.append((inner, outer.value))
        return ends

    def _some(self) -> _Points | None:
        if any(c.left.constant is not None and not c.allows(c.left.constant) for c in self._conditions):
            return None
        strict = next((left for left, relation in reversed(self._conditions) if relation == ">"), ZERO)
        starts = [] if self._is_linear else list(self._guesses(strict))
        if starts and self._are_met(starts[0]):
            return starts[0]
        with contextlib.suppress(*[TooLarge] * bool(starts)):
            outer = _widest(self._layouts, self._conditions)
            if outer is None or outer.value <= 0:
                return None
            if self._is_linear or not self._is_real:
                return outer.points
            starts.insert(0, outer.points or {})
        for start in starts:
            if (best := self._climbed(start, None)) and best.value > 0:
                return best.points
        raise Declined("several mechanisms are open here, and neither the outer bounds nor any model found decide it")

    def _guesses(self, polynomial: Polynomial) -> Iterator[_Points]:
        """For each of the weightiest terms, a model that makes it as large as it can be."""
        ranked = sorted(polynomial.terms, key=lambda event: -polynomial.terms[event])
        for event in ranked[: tuning.RESPONSE_STARTS] or [CERTAIN]:
            parts = by_district(event)
            yield {place: layout.greatest({parts.get(place, CERTAIN): 1})[1] for place, layout in self._layouts.items()}

    def _climbed(self, points: _Points, above: Polynomial | None) -> _Best | None:
        """The best that changing one district at a time reaches: of the ratio, or without one of the margin."""
        best = None
        for _ in range(tuning.RESPONSE_ROUNDS):
            before = best
            for place, layout in self._layouts.items():
                others = {other: point for other, point in points.items() if other != place}
                conditions = [Condition(self._at(left, others), relation) for left, relation in self._conditions]
                if above is None:
                    found = _widest({place: layout}, conditions)
                else:
                    program = _Program({place: layout}, conditions, self._at(self._below, others))
                    found = program.greatest(self._at(above, others))
                if found and found.points and (best is None or found.value > best.value):
                    points = points | found.points
                    best = _Best(found.value, points)
            if best is before:
                break
        return best

    def _at(self, polynomial: Polynomial, points: _Points) -> Polynomial:
        layouts = self._layouts
        return polynomial.given(lambda d, event: layouts[d].chance(event, points[d]) if d in points else None)

    def _are_met(self, points: _Points) -> bool:
        return all(c.allows(self._at(c.left, points).constant or Fraction(0)) for c in self._conditions)


def value_in(model: Model, polynomial: Polynomial) -> Fraction | None:
    """None if the polynomial reads a response that the model does not give."""

    def chance(district: int, event: Event) -> Fraction | None:
        types = model.get(district)
        if not types or any(cell not in types[0][0] for cell, _ in event):
            return None
        return sum((share for codes, share in types if event <= codes.items()), Fraction(0))

    return polynomial.given(chance).constant


def _widest(layouts: Mapping[int, Layout], conditions: Sequence[Condition]) -> _Best | None:
    """The greatest margin, up to 1, by which the strict conditions can all be met."""
    return _Program(layouts, conditions, ONE, margin=True).greatest(ZERO)


class _Program:
    """An unknown for each product of one unknown from every layout. They are scaled so that `below` is 1."""

    def __init__(
        self, layouts: Mapping[int, Layout], conditions: Sequence[Condition], below: Polynomial, margin: bool = False
    ) -> None:
        self._layouts, self._strides, size = layouts, {}, 1
        for place, layout in layouts.items():
            self._strides[place], size = size, size * layout.size
        if len(layouts) > 1 and size > tuning.RESPONSE_PRODUCTS:
            raise TooLarge(f"{len(layouts)} mechanisms are open here, with too many response types between them")
        rows = [Constraint(self._form(below), "=", 1)]
        for place, layout in layouts.items():
            stride = self._strides[place]
            for offset in self._products({other: range(own.size) for other, own in layouts.items() if other != place}):
                clock.check()
                rows += [
                    Constraint({offset + stride * unknown: entry for unknown, entry in left.items()}, relation)
                    for left, relation, _ in layout.constraints
                ]
        # The margin may be negative, so its unknown is how far it falls short of 1.
        self._shortfall = {size: -1} if margin else {}
        for left, relation in conditions:
            if margin and relation == ">":
                rows.append(Constraint({**self._form(left), size: 1}, ">=", 1))
            else:
                rows.append(Constraint(self._form(left), "=" if relation == "=" else ">="))
        self._program = Guided(rows, size + margin)

    def greatest(self, above: Polynomial) -> _Best | None:
        found = self._program.greatest(self._form(above) | self._shortfall)
        if found is None or (point := found.point) is None:
            return None if found is None else _Best(found.value, None)
        points: _Points = {}
        for place, stride in self._strides.items():
            own = (unknown for unknown in range(self._layouts[place].size) if unknown * stride in point)
            points[place] = {unknown: point[unknown * stride] / point[0] for unknown in own}
        return _Best(found.value + len(self._shortfall), points)

    def _products(self, factors: Mapping[int, Sequence[int]]) -> Sequence[int]:
        found: Sequence[int] = [0]
        for place, unknowns in factors.items():
            stride = self._strides[place]
            found = [first + stride * unknown for first in found for unknown in unknowns]
        return found

    def _form(self, polynomial: Polynomial) -> dict[int, Fraction | int]:
        return linear(
            (self._products({d: self._layouts[d].unknowns(part) for d, part in by_district(event).items()}), factor)
            for event, factor in polynomial.terms.items()
        )
