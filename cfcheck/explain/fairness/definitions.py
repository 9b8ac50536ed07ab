"""Whether some features define a property within a group (Def. 7)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.explain.enumeration import row_numbers
from cfcheck.explain.regions import Interval, membership_test
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows
from cfcheck.formula.domains import BOOL, NUMBER, decode, is_possible
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Term, Var
from cfcheck.model.groups import Sample
from cfcheck.model.space import World
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import quote_name


@dataclass(frozen=True)
class Definition(Finding):
    """Either a `formula` over a minimal set of `features`, or a `clash`: two members that only the property parts."""

    property: str
    features: tuple[str, ...]
    formula: str | None
    clash: tuple[World, ...] = ()
    rows: tuple[int, ...] = ()


def labelled(site: Site, property: Term, by: Sequence[Var]) -> tuple[list[Var], Sample, Mask]:
    """The features to go by, by default all that the property does not name, the members, and who has the property."""
    judge = site.judge
    features = list(dict.fromkeys(by)) or [f for f in judge.space.features if f.index not in property.reads]
    sample = site.population.members(judge.depends_on(property) | {feature.index for feature in features}, judge)
    if not len(sample):
        raise InputError("the group is empty")
    return features, sample, judge.truth(property, Frame(sample.points))


@analysis(of_group=True)
def definition(site: Site, property: Formula, by: tuple[Var, ...] = ()) -> Definition:
    """A formula over other features that defines a property in the group, or two members that rule one out."""
    features, sample, has = labelled(site, property, by)
    codes, text = sample.points.codes, site.text(property)
    if (pair := _clash(codes, features, has)) is not None:
        worlds = tuple(map(site.space.world, codes[pair]))
        return Definition(text, tuple(f.name for f in features), None, worlds, row_numbers(sample.points.take(pair)))
    features.sort(key=lambda feature: feature.domain.size)
    for feature in features[::-1]:
        fewer = [other for other in features if other is not feature]
        features = fewer if _clash(codes, fewer, has) is None else features
    cells = distinct_rows(codes[:, [feature.index for feature in features]])[0]
    cases = _cases(codes[cells], features, has[cells])
    return Definition(text, tuple(feature.name for feature in features), " or ".join(cases) or "false")


@analysis(of_group=True)
def definable(site: Site, property: Formula, by: tuple[Var, ...] = ()) -> bool:
    """Whether members that agree on some features agree on a property."""
    features, sample, has = labelled(site, property, by)
    return _clash(sample.points.codes, features, has) is None


def one_of(feature: Var, codes: Sequence[float], among: Floats) -> str:
    """A test that passes these codes, and no others `among` those that occur."""
    values = [decode(code, feature.sort) for code in codes]
    if not all(code != code or is_possible(feature.domain, code) for code in codes):
        # `=` takes only the feature's own values, and a row may lie between its declared steps.
        name, written = quote_name(feature.name), map(literal_text, values)
        return "(" + " or ".join(f"{name} = {v}" if v == "missing" else f"{name} in {v}..{v}" for v in written) + ")"
    return membership_test(feature.name, values, feature.sort == BOOL and bool(np.isnan(among).any()))


def _clash(codes: Floats, features: Sequence[Var], has: Mask) -> Index | None:
    clock.check()
    first, kind = distinct_rows(codes[:, [feature.index for feature in features]])
    differing = np.flatnonzero(has != has[first[kind]])
    return np.array([first[kind[differing[0]]], differing[0]]) if len(differing) else None


def _cases(codes: Floats, features: Sequence[Var], has: Mask) -> tuple[str, ...]:
    """The disjuncts of a formula. Values of the first feature under which the rest is the same are listed together."""
    if has.all() or not has.any():
        return ("true",) if has.any() else ()
    clock.check()
    feature, *rest = features
    values, kind = np.unique(codes[:, feature.index], return_inverse=True)
    parts = np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])
    alike: dict[tuple[str, ...], list[int]] = {}
    for place, part in enumerate(parts):
        alike.setdefault(_cases(codes[part], rest, has[part]), []).append(place)
    if len(alike) == 1:
        return next(iter(alike))

    def case(test: str, inner: tuple[str, ...]) -> str:
        if inner == ("true",):
            return test
        return f"{test} and {inner[0]}" if len(inner) == 1 else f"{test} and ({' or '.join(inner)})"

    return tuple(case(_among(feature, values, places), inner) for inner, places in alike.items() if inner)


def _among(feature: Var, values: Floats, places: list[int]) -> str:
    """A test that, of these values, only those at the places pass. A run of numbers becomes a range."""
    chosen = values[places]
    if feature.sort is NUMBER and len(places) > 2 and places[-1] - places[0] < len(places) and chosen[-1] == chosen[-1]:
        return Interval(decode(float(chosen[0]), NUMBER), decode(float(chosen[-1]), NUMBER)).formula(feature.name)
    return one_of(feature, chosen.tolist(), values)
