"""The flip degree: how often a formula's truth can change along a path that changes each feature at most once."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise

import numpy as np

from cfcheck.evaluate.analysis import Goal, Site, analysis
from cfcheck.explain.geometry import ball
from cfcheck.formula import build
from cfcheck.formula.arrays import same
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import substitute
from cfcheck.formula.terms import And, Compare, Keep, Old, Term, Trait, Var, number
from cfcheck.model.space import Block, Space
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, Undecided
from cfcheck.search import binding
from cfcheck.search.extras import missable
from cfcheck.search.finder import Over, finder


@analysis(local=True)
def flip_degree(site: Site, goal: Goal, within: Fraction | None = None, over: tuple[Var, ...] = ()) -> int:
    """The most changes in the goal's truth along a path that changes each feature at most once."""
    return _degree(site, goal, within, over)


@analysis(local=True)
def nearly_constant(site: Site, goal: Goal, within: Fraction | None = None, over: tuple[Var, ...] = ()) -> bool:
    """Whether the flip degree is at most 1."""
    return _degree(site, goal, within, over, enough=2) < 2


def _degree(site: Site, goal: Term, within: Fraction | None, over: Sequence[Var], enough: int | None = None) -> int:
    """The degree, or `enough` if it is at least that. A path changes only the features `over`, if any are given."""
    read = site.judge.depends_on(goal)
    if within is not None:
        read = read.union(*site.cost.levels)
    read = site.space.linked(read)[0]
    sizes = {
        index: len(ball.positions(site, index, within)) + (index in missable(goal))
        for index in sorted(read & {feature.index for feature in over} if over else read)
    }
    features = [index for index, size in sizes.items() if size]
    flips = _by_listing if math.prod(size + 1 for size in sizes.values()) <= tuning.FLIPS_LISTED else _by_search
    degree = 0
    try:
        for _ in islice(flips(site, goal, within, features), min(len(features), enough or len(features))):
            degree += 1
    except Undecided as error:
        raise type(error)(f"{error.reason}; the flip degree is from {degree} to {len(features)}") from None
    return degree


def _by_listing(site: Site, goal: Term, within: Fraction | None, features: list[int]) -> Iterator[None]:
    """Yield once per flip. Each round keeps the worlds of the other truth value that lie beyond the last round's."""
    values = {index: ball.choices(site, index, within, index in missable(goal)) for index in features}
    shape = [len(codes) for codes in values.values()]
    own = tuple(int(same(codes, site.row[index]).argmax()) for index, codes in values.items())
    parts = []
    for rows in Block(site.row, values).batches():
        allowed = np.flatnonzero(site.judge.truth(build.conjunction(site.space.constraints), Frame(Points(rows))))
        allowed = allowed if within is None else allowed[ball.is_near(site, rows[allowed], within)]
        parts.append(np.zeros(len(rows), dtype=np.int8))
        parts[-1][allowed] = np.where(site.judge.truth(goal, site.seen_from_here(rows[allowed])), 1, -1)
    truth = np.concatenate(parts).reshape(shape)
    reached, wanted = np.zeros(shape, dtype=np.bool_), -truth[own]
    reached[own] = True
    while True:
        clock.check()
        for axis, place in enumerate(own):
            reached |= reached.take([place], axis=axis)
        reached &= truth == wanted
        if not reached.any():
            return
        yield
        wanted = -wanted


def _by_search(site: Site, goal: Term, within: Fraction | None, features: list[int]) -> Iterator[None]:
    """Yield once per flip. A path is one world of a space that has a copy of the features for each step."""
    truths = [binding.bound(binding.change_olds(goal, binding.pushed_in), site.origin, site.judge)]
    truths = [site.judge.unfold(truths[0])] if site.space.has(site.origin.points.codes)[0] else truths
    if truths[0].has(Trait.MODAL):
        raise Declined("there are too many worlds to follow a goal with arrows along every path")
    truths.insert(not site.holds(goal), build.negation(truths[0]))
    near = [] if within is None else [Compare("<=", site.cost.term, number(site.cost.budget(within)))]
    own = site.space.features
    variables, steps = list(own), list[dict[int, Var]]()
    while True:
        steps.append({i: Var(len(variables) + n, own[i].name, own[i].domain) for n, i in enumerate(features)})
        variables += steps[-1].values()
        parts: list[Term] = [Keep(own, frozenset(range(len(own))))]
        for earlier, later in pairwise(steps):
            parts += [
                build.disjunction([Compare("=", earlier[i], Old(earlier[i])), Compare("=", earlier[i], later[i])])
                for i in features
            ]
        for place, step in enumerate(steps):
            parts.append(substitute(build.conjunction([*site.space.constraints, *near, truths[place % 2]]), step))
        origin = np.concatenate([site.row, *[site.row[features]] * len(steps)])
        movers = And(tuple(substitute(truths[0], step) for step in steps))
        search = finder(Space(tuple(variables)), build.conjunction(parts), None, site.judge, movers, Over.STEPS)
        if search.find(Frame(Points(origin[None, :], site.origin.points.tags))) is None:
            return
        yield
