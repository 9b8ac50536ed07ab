"""A group beside its counterparts, and how far a chance depends on the choice among optimal plans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from cfcheck.closeness.transport.closeness import Transport
from cfcheck.closeness.transport.members import columns_in, merged
from cfcheck.closeness.transport.sources import Impossible
from cfcheck.evaluate import drawing
from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.regions import has_order
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, Mask, distinct_rows
from cfcheck.formula.domains import NUMBER, Categories
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import guarded, subterms
from cfcheck.formula.terms import FALSE, TRUE, Chance, Compare, Not, Term, Trait, Var, Would
from cfcheck.formula.values import Values
from cfcheck.model.groups import Population, Sample
from cfcheck.model.space import Space, is_quantity
from cfcheck.runtime.errors import InputError

# A share of a group's weight. It is a float only under a plan with ties, and is then known to 1e-9.
Share = Fraction | float

_FEW_VALUES = 8


def share(value: Values) -> Share:
    found: Share = ops.items(value, NUMBER)[0]
    return found


def transport(name: str, judge: Judge) -> Transport:
    closeness = judge.closeness(name)
    if not isinstance(closeness, Transport):
        raise InputError(
            f"this analysis needs transport, and the closeness `{name}` is of another kind",
            hint="declare one, such as `closeness typical = transport(people)`, and write `using typical`",
        )
    return closeness


def tell_apart(judge: Judge, *terms: Term) -> None:
    """Keep rows from being merged if they differ in a column that these terms read."""
    judge.columns.update(columns_in(*terms))


def support(group: Population, judge: Judge, where: Term = TRUE) -> Sample:
    """The group's distinct members of positive weight, in an order that does not depend on the rows'."""
    group.require_weights()
    sample = merged(group.sample(None, judge), judge.columns)
    sample = sample.take(np.flatnonzero(judge.truth(where, Frame(sample.points))))
    if not len(sample):
        condition = "" if where is TRUE else f" where `{term_text(where, judge.declarations.names)}`"
        raise InputError(f"the group has no member of positive weight{condition}")
    return sample


@dataclass(frozen=True, eq=False)
class Pairs:
    """`after` holds the counterparts, and `before` the member that each left from. The weights sum to 1."""

    before: Frame
    after: Frame
    weights: Rationals

    @classmethod
    def of(cls, sample: Sample, antecedent: Term, closeness: str, judge: Judge) -> Pairs:
        frame = Frame(sample.points)
        found = drawing.drawn(Would(antecedent, TRUE, closeness), frame, judge)
        weights = sample.weights.take(found.source) * found.chances / Rationals.of([sample.weights.total()])
        return cls(frame.take(found.source), frame.step(found.points, found.source), weights)

    def weight(self, mask: Mask) -> Share:
        return share(ops.total(self.weights.take(np.flatnonzero(mask))))


def chance_after(arrow: Would, group: Population, judge: Judge) -> Values | None:
    """The arrow's probability, or None if its antecedent leaves some member without a counterpart."""
    try:
        if not isinstance(judge.closeness(arrow.closeness), Transport):
            stuck = Would(arrow.antecedent, FALSE, arrow.closeness)
            if judge.truth(stuck, Frame(support(group, judge).points)).any():
                return None
        return judge.statistic(Chance(arrow, TRUE), group)
    except Impossible:
        return None


def settings(features: Sequence[Var], group: Population, closeness: str, judge: Judge) -> Iterator[Term]:
    """Antecedents that set one feature: to each of its values, or for a number with many, to each quartile.

    Transport needs members in the target, so there a number goes above or below a quartile of the population.
    """
    found = judge.closeness(closeness)
    for feature in features:
        domain = feature.domain
        if isinstance(domain, Categories) or domain.size <= _FEW_VALUES:
            yield from (build.has_code(feature, code) for code in domain.at(np.arange(domain.size)).tolist())
            continue
        usual = found.members(judge) if isinstance(found, Transport) else support(group, judge)
        known = is_quantity(feature, usual.points.codes[:, feature.index])
        column, weights = usual.points.codes[known, feature.index], usual.weights.floats()[known]
        if len(values := np.unique(column)) > _FEW_VALUES:
            values = np.unique(np.quantile(column, [0.25, 0.5, 0.75], weights=weights, method="inverted_cdf"))
            if isinstance(found, Transport):
                yield from (Compare(">", feature, build.literal(feature, v)) for v in values if v < column.max())
                yield from (Compare("<", feature, build.literal(feature, v)) for v in values if v > column.min())
                continue
        yield from (build.has_code(feature, code) for code in values.tolist())


def atypicality(space: Space, rows: Floats, weights: Floats) -> Floats:
    """How unlike the others each row is: squared standard scores, and for categories the share that differs."""
    weights, total = weights / (weights.sum() or 1), np.zeros(len(rows))
    for feature, column in zip(space.features, rows.T, strict=True):
        known = is_quantity(feature, column)
        kind = np.unique(known if has_order(feature.domain) else column, return_inverse=True)[1]
        total += 1 - np.bincount(kind, weights)[kind]
        if has_order(feature.domain) and len(np.unique(column[known])) > 1 and weights[known].any():
            squares = (column[known] - np.average(column[known], weights=weights[known])) ** 2
            total[known] += squares / (np.average(squares, weights=weights[known]) or 1)
    return total


def total_variation(rows: Floats, weights: Rationals, others: Floats, other_weights: Rationals) -> Rationals:
    """The total variation distance between two distributions over rows: the weight that they do not share."""
    first, kind = distinct_rows(np.concatenate([rows, others]))
    gaps = Rationals.concatenate([weights, -other_weights]).totals(kind, len(first))
    return Rationals.of([abs(gaps).total() / 2], gaps.blur)


@dataclass(frozen=True)
class ChanceRange(Finding):
    least: Share
    chance: Share
    greatest: Share


@analysis(of_group=True)
def chance_range(site: Site, formula: Formula) -> ChanceRange:
    """Short for `bounds(P(formula))` under transport, with the value under the plan of maximum entropy."""
    least, greatest = map(share, _range(site, formula))
    even = least if least == greatest else share(site.judge.statistic(Chance(formula, TRUE), site.population))
    return ChanceRange(least, even, greatest)


@analysis(of_group=True)
def least_chance(site: Site, formula: Formula) -> Rationals:
    """The least value of a probability over all optimal plans."""
    return _range(site, formula)[0]


@analysis(of_group=True)
def greatest_chance(site: Site, formula: Formula) -> Rationals:
    """The greatest value of a probability over all optimal plans."""
    return _range(site, formula)[1]


def _range(site: Site, formula: Term) -> tuple[Rationals, Rationals]:
    for part in subterms(formula):
        match part:
            case Not(Would(_, Not())):
                raise InputError(
                    "`◇→` is not allowed inside a probability", hint="write `□→`, which draws a counterpart"
                )
    return plan_range(formula, site.population, site.judge)


def plan_range(formula: Term, group: Population, judge: Judge, given: Term = TRUE) -> tuple[Rationals, Rationals]:
    """The ends of `bounds(P(formula | given))`."""
    tell_apart(judge, formula, given)
    return extremes(formula, support(group, judge, given), judge)


def extremes(formula: Term, sample: Sample, judge: Judge) -> tuple[Rationals, Rationals]:
    """The least and the greatest `P(formula)` in the sample, over all optimal plans."""
    arrows = drawing.drawn_arrows(formula)
    if len({(a.antecedent, a.closeness) for a in arrows}) != 1 or any(a.consequent.has(Trait.ARROW) for a in arrows):
        raise InputError("a range needs a formula whose arrows all have one antecedent, and are not nested")
    antecedent, closeness = arrows[0].antecedent, transport(arrows[0].closeness, judge)
    frame = Frame(sample.points)

    def holds(movers: Index, members: Points, start: Index, end: Index) -> Mask:
        here = frame.take(movers[start])
        there = here.step(members.take(end), np.arange(len(end)))
        here.known.update({arrow: judge.truth(arrow.consequent, there) for arrow in arrows})
        return judge.truth(formula, here)

    undrawn = Frame(sample.points)
    undrawn.known.update({arrow: np.zeros(len(frame), dtype=np.bool_) for arrow in arrows})
    guards = [guard for _, guard in guarded(formula, lambda term: isinstance(term, Would), Trait.ARROW)]
    reached = np.flatnonzero(judge.truth(build.disjunction(guards), undrawn))
    moving = reached[~judge.truth(antecedent, frame.take(reached).stay())]
    resting = np.setdiff1d(np.arange(len(frame)), moving)
    low = high = sample.weights.take(resting[judge.truth(formula, frame.take(resting))]).total()
    for index, coupling in closeness.couplings(antecedent, frame, moving, judge):
        test = partial(holds, index, coupling.members.points)
        least, greatest = coupling.extremes(frame.points.codes[index], sample.weights.take(index), test)
        low, high = low + least, high + greatest
    total, blur = sample.weights.total(), sample.weights.blur
    return Rationals.of([low / total], blur), Rationals.of([high / total], blur)
