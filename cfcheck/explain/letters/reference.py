"""The people with whom an applicant is compared."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.letters.declared import declared
from cfcheck.explain.letters.scores import Scorer
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.points import Points
from cfcheck.formula.terms import Term, Var
from cfcheck.model.groups import Listed, Sample
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError

_DRAWN = 4096


@dataclass(frozen=True, eq=False)
class Reference:
    """`worlds` stand for a group of `size` members."""

    worlds: Floats
    weights: Floats
    size: int


def by_name(features: tuple[Var, ...] | list[Var]) -> list[Var]:
    """The order in which ties are broken, since that of the columns must not matter."""
    return sorted(features, key=lambda feature: feature.name)


def reference(site: Site, goal: Term, against: str | None, most: int, scorer: Scorer) -> Reference:
    """The group or, if it has more than `most` members, that many at even steps of weight in the order of score."""
    chosen = partial(_chosen, site, goal, against, most, scorer)
    return site.judge.remembered(Reference, (goal, against, most), chosen) if len(goal.levels) == 1 else chosen()


def _chosen(site: Site, goal: Term, against: str | None, most: int, scorer: Scorer) -> Reference:
    worlds, weights = favoured(site, goal) if against is None else _weighed(_members(site, against))
    size = len(worlds)
    values = [worlds[:, feature.index] for feature in by_name(site.space.features)]
    ranks = [scorer.ranks(worlds)] if size > most else []
    order = np.lexsort([weights, *values[::-1], *ranks])
    worlds, weights = worlds[order], weights[order]
    if size > most:
        running = weights.cumsum()
        worlds, weights = worlds[running.searchsorted((np.arange(most) + 0.5) * running[-1] / most)], np.ones(most)
    return Reference(worlds, weights, size)


def favoured(site: Site, goal: Term) -> tuple[Floats, Floats]:
    """The rows of the first data group that meet the goal, with their weights. Without data, possible worlds do."""
    sample = next(iter(declared(site.judge).rows.values()), None) or _possible(site)
    frame = site.origin.step(sample.points)
    return _weighed(sample.take(np.flatnonzero(site.judge.truth(goal, frame))))


def _weighed(sample: Sample) -> tuple[Floats, Floats]:
    weights = sample.weights.floats() if len(sample) else np.zeros(0)
    return sample.points.codes[weights > 0], weights[weights > 0]


def _members(site: Site, name: str) -> Sample:
    group = site.judge.group(name)
    if not isinstance(group, Listed) and group.size(None) > tuning.LISTED_FOR_WEIGHT:
        raise InputError(f"`{name}` has too many members to be a reference", hint="name a group of rows")
    return group.sample(None, site.judge)


def _possible(site: Site) -> Sample:
    """Every world on the steps or, if those are many, a seeded draw in which each feature has its own stream."""
    if site.space.size() <= tuning.LISTED_FOR_WEIGHT:
        return site.judge.group("all").sample(None, site.judge)
    streams = ((f, np.random.default_rng(zlib.crc32(f.name.encode()))) for f in site.space.features)
    worlds = np.column_stack([f.domain.at(stream.integers(f.domain.size, size=_DRAWN)) for f, stream in streams])
    lawful = site.judge.truth(build.conjunction(site.space.constraints), site.seen_from_here(worlds))
    return Sample.evenly(Points(worlds[lawful]))
