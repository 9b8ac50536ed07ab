"""The strict conditional `whenever(ψ, φ)`, which no closeness affects."""

from __future__ import annotations

import numpy as np

from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows
from cfcheck.formula.domains import possible
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import Keep, Trait, Whenever
from cfcheck.model.space import every_value
from cfcheck.runtime import clock, trace, tuning
from cfcheck.search.extras import missable
from cfcheck.search.finder import Over, finder


def truth(term: Whenever, frame: Frame, judge: Judge) -> Mask:
    holds = np.ones(len(frame), dtype=np.bool_)
    holds[exceptions(term, frame, judge)[0]] = False
    return holds


def exceptions(term: Whenever, frame: Frame, judge: Judge, *, shown: bool = False) -> tuple[Index, Floats]:
    """The points at which the term is false, each with a world that shows it, and if `shown` is easy to read."""
    space, codes = judge.space, frame.points.codes
    free = [space.features[index] for index in sorted(term.free)]
    goal = build.conjunction([term.antecedent, build.negation(term.consequent)])
    are_few = (
        not (term.free & space.real or trace.allowed()) and space.size_with_extras(term.free) <= tuning.WHENEVER_LISTED
    )
    listed = np.full(len(frame), are_few and missable(term.antecedent) <= space.missable)
    for feature in free:
        listed &= possible(feature.domain, codes[:, feature.index])
    sources, worlds = [np.zeros(0, dtype=np.intp)], [codes[:0]]

    if listed.any():
        moves = every_value(free, space.corner).rows()[:, sorted(term.free)]
        allowed = build.conjunction([space.linked(term.free)[1], goal])
        points = np.flatnonzero(listed)
        for part in np.array_split(points, 1 + len(points) * len(moves) // tuning.WHENEVER_BATCH):
            source = part.repeat(len(moves))
            rows = codes[source]
            rows[:, sorted(term.free)] = np.tile(moves, (len(part), 1))
            found = np.flatnonzero(judge.truth(allowed, frame.step(Points(rows), source)))
            found = found[np.unique(source[found], return_index=True)[1]]
            sources.append(source[found])
            worlds.append(rows[found])

    if not listed.all():
        others = Keep(tuple(f for f in space.features if f.index not in term.free), term.free)
        search = finder(space, build.conjunction([others, goal]), None, judge, term.antecedent, Over.POSSIBLE)
        points = np.flatnonzero(~listed)
        alike = not search.binds and not goal.has(Trait.ROW)
        first, kind = distinct_rows(codes[points]) if alike else (np.arange(len(points)),) * 2
        answers = np.zeros((len(first), codes.shape[1]))
        failed = np.zeros(len(first), dtype=np.bool_)
        for number, index in enumerate(points[first].tolist()):
            clock.check()
            origin = frame.take(np.array([index]))
            if (world := search.find(origin)) is not None:
                answers[number], failed[number] = search.rounded(origin, world) if shown else world, True
        sources.append(points[failed[kind]])
        worlds.append(answers[kind[failed[kind]]])
    return np.concatenate(sources), np.concatenate(worlds)
