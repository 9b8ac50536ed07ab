"""The closenesses that stand for many SCMs. Each raises `NotFixed` where those may differ, and has them as `models`."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from cfcheck.closeness.partial.districts import District
from cfcheck.closeness.partial.models import Models
from cfcheck.closeness.partial.polynomials import CERTAIN, Cell, Event
from cfcheck.closeness.protocol import Closeness, Counterparts, NotFixed
from cfcheck.closeness.scm.network import Bayesian
from cfcheck.formula.domains import encode
from cfcheck.formula.points import Frame
from cfcheck.formula.terms import Term, Var
from cfcheck.formula.valuation import Valuation
from cfcheck.model.groups import Listed, Sample
from cfcheck.runtime.errors import Declined, InputError

# The chance of each world that has one, by its codes.
Distribution = dict[tuple[float, ...], Fraction]


class Network(Bayesian):
    """One model with the tables answers what they are sure to fix, by variable elimination."""

    @cached_property
    def models(self) -> Models:
        """Each variable is a district, and each row of its table gives the chances of one response."""
        if not self.graph.generates_worlds:
            raise Declined("where tables leave the model open, the network must have every feature")
        found, parents = [], {}
        for place, (index, table) in enumerate(self.tables.items()):
            *causes, own = (
                [encode(v.value, v.sort) for v in values] for _, values in [*table.causes, (None, table.values)]
            )
            found.append(district := District({index: own}))
            parents[table.feature] = [cause for cause, _ in table.causes if isinstance(cause, Var)]
            for codes, row in zip(itertools.product(*causes), table.rows.values(), strict=True):
                cell, total = Cell(place, index, codes), sum(row)
                for code, weight in zip(own, row, strict=True):
                    district.known[frozenset([(cell, code)])] = Fraction(weight, total)
        return Models(self.graph, parents, found)


class Diagram(Closeness):
    """`caveat` is set if it is not proved that there is any model."""

    nests_antecedents = False
    caveat: str | None = None

    def __init__(self, models: Models, worlds: Sample) -> None:
        self.models, self.model = models, models.model
        self.population, self.chances = Listed.of("world", worlds), distribution(worlds)

    def counterparts(self, antecedent: Term, frame: Frame, judge: Valuation) -> Counterparts:
        raise self.refusal()

    def refusal(self) -> NotFixed:
        return NotFixed(
            f"this needs the equations, and `{self.model.name}` is only a diagram",
            hint="a diagram takes arrows in `check`, `refute`, `show` and `bounds`",
        )


def distribution(sample: Sample) -> Distribution:
    total, chances = sample.weights.total(), defaultdict[tuple[float, ...], Fraction](Fraction)
    for codes, weight in zip(sample.points.codes.tolist(), sample.weights.tolist(), strict=True):
        if weight:
            chances[tuple(codes)] += Fraction(weight) / total
    return dict(chances)


def districts(values: Mapping[int, Sequence[float]], confounded: Iterable[tuple[int, int]]) -> list[District]:
    pairs = {frozenset(pair) for pair in confounded}
    parts = [frozenset([feature]) for feature in values]
    for pair in pairs:
        parts = [*(part for part in parts if not part & pair), pair.union(*(part for part in parts if part & pair))]
    return [
        District({f: values[f] for f in sorted(part)}, shared=sum(p <= part for p in pairs) == math.comb(len(part), 2))
        for part in sorted(parts, key=min)
    ]


def observe(models: Models, chances: Distribution) -> None:
    """Tell each district what it must do for the model to have this distribution.

    By Tian's factorisation, the chance that its members respond as they do in a world is the product of their chances
    given all that comes before them. That holds for each beginning of a world, in causal order, whose past can occur.
    """
    order: list[Var] = [equation.feature for equation in models.model.equations.values()]
    place_of = {feature: place for place, feature in enumerate(order)}
    pasts: dict[tuple[float, ...], dict[int, tuple[Event, Fraction]]] = {(): {}}
    for feature in order:
        place = models.district_of[feature.index]
        district, longer = models.districts[place], {}
        weights: dict[tuple[float, ...], dict[float, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        for codes, chance in chances.items():
            weights[tuple([codes[f.index] for f in order[: place_of[feature]]])][codes[feature.index]] += chance
        for past, factors in pasts.items():
            cell = Cell(place, feature.index, tuple(past[place_of[parent]] for parent in models.parents[feature]))
            (before, so_far), whole = factors.get(place, (CERTAIN, Fraction(1))), sum(weights[past].values())
            for code in district.values[feature.index]:
                event, chance = before | {(cell, code)}, so_far * weights[past][code] / whole
                if district.known.setdefault(event, chance) != chance:
                    raise InputError(
                        f"no model has this graph and this distribution: `{feature.name}` depends on features from "
                        "which the graph cuts it off",
                        hint="the data must fit exactly, which a sample seldom does: add the missing `->` or `<->`",
                    )
                if chance:
                    longer[*past, code] = factors | {place: (event, chance)}
        pasts = longer
