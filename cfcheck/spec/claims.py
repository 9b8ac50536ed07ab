"""Testing what a spec says of a model, such as the outputs of a pipeline's step, at the data's rows and at probes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.classifiers.forms import Claim
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Domain, Grid, extras
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import fault
from cfcheck.formula.terms import Term, Trait
from cfcheck.formula.valuation import Valuation

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

_PROBES = 2048
_MOST_ROWS = 2**16


def hold(claim: Claim, term: Callable[[str], Term], context: Context) -> None:
    """`term` gives the feature or the define of a name. Worlds at which a define divides by zero are left out."""

    def features_of(names: Sequence[str]) -> list[str]:
        return [context.space.features[i].name for i in sorted({i for name in names for i in term(name).reads})]

    names, judge = claim.reads(features_of), Valuation()
    terms = [term(name) for name in names]
    rules = [rule for rule in context.space.constraints if not rule.has(Trait.TRAINED)]
    lawful = build.conjunction([*(build.negation(fault(own)) for own in terms), *rules])
    batches = [codes[judge.truth(lawful, Frame(Points(codes)))] for codes in _worlds(context)]
    for codes in [codes for codes in batches if len(codes)] or batches[:1]:
        claim.hold(names, judge.matrix(terms, Frame(Points(codes))))


def _worlds(context: Context) -> Iterator[Floats]:
    """Each in a batch of its own, which shows up a step whose answer for a row depends on the other rows."""
    random = np.random.default_rng(0)
    probes = np.column_stack([_values(feature.domain, random) for feature in context.space.features])
    for rows in context.rows.values():
        codes = rows.points.codes
        yield codes if len(codes) <= _MOST_ROWS else codes[random.choice(len(codes), _MOST_ROWS, replace=False)]
        # A row with a few values changed is what a query is likeliest to visit.
        changed = random.random(probes.shape) < 2 / probes.shape[1]
        yield np.where(changed, probes, codes[random.integers(len(codes), size=_PROBES)])
    yield probes


def _values(domain: Domain, random: np.random.Generator) -> Floats:
    """Values from all over the domain, from its ends and from near 0, where steps tend to have special cases."""
    values = domain.at(random.integers(domain.size, size=_PROBES))
    notable = [*domain.at(np.array([0, domain.size - 1])), *extras(domain)]
    if isinstance(domain, Grid):
        sizes = random.choice([-1, 1], _PROBES) * np.expm1(random.random(_PROBES) * np.log1p(np.abs(values)))
        values = np.where(random.random(_PROBES) < 0.3, domain.at(domain.nearest(sizes)), values)
        if domain.real:
            between = (values + random.random(_PROBES) * float(domain.step)).clip(max=float(domain.high))
            values = np.where(random.random(_PROBES) < 0.5, between, values)
        notable += domain.at(domain.nearest(np.zeros(1))).tolist()
    return np.where(random.random(_PROBES) < 0.15, random.choice(notable, _PROBES), values)
