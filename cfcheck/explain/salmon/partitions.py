"""Salmon's homogeneous partitions, and the relevance of a world's part in one (Defs. 24, 25)."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.transport.members import keys, table
from cfcheck.evaluate.analysis import Finding, Formula, GroupName, Site, analysis
from cfcheck.evaluate.judge import Judge
from cfcheck.explain.coupling.pairs import Share, share
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Index, distinct_rows
from cfcheck.formula.domains import BOOL, Value, decode
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import TRUE, Chance, Term, Var
from cfcheck.model.groups import Population, row_tag
from cfcheck.model.space import World
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError

_LEVEL = Fraction(5, 100)
_LISTED = 12


@dataclass(frozen=True)
class Part:
    """`cells` give the values of the factors that matter. `cases` are formulas that between them cover those."""

    cells: tuple[World, ...]
    cases: tuple[str, ...]
    weight: Share
    chance: Share


@dataclass(frozen=True)
class Partition(Finding):
    """The parts, likeliest first. With a `level`, cells were merged by a test on so many `observations`."""

    outcome: str
    chance: Share
    parts: tuple[Part, ...]
    irrelevant: tuple[str, ...]
    level: Fraction | None
    observations: int | None

    def count(self) -> int:
        return len(self.parts)


@dataclass(frozen=True)
class Relevance(Finding):
    relevant: bool
    partition: Partition
    own: int
    times: Fraction


@analysis(of_group=True)
def partition(site: Site, outcome: Formula, by: tuple[Term, ...], level: Fraction | None = None) -> Partition:
    """The group's parts in which an outcome has different chances."""
    return _Stratification(outcome, by, level, site.population, site).partition


@analysis()
def relevance(
    site: Site,
    outcome: Formula,
    among: GroupName,
    by: tuple[Term, ...],
    times: Fraction = Fraction(2),
    level: Fraction | None = None,
) -> Relevance:
    """This world's part of a group, and how much likelier an outcome is there."""
    judge, key = site.judge, (outcome, among, by, level)
    strata = judge.remembered(relevance, key, lambda: _Stratification(outcome, by, level, judge.group(among), site))
    return strata.relevance(site.origin, times, judge)


@analysis()
def relevant(
    site: Site,
    outcome: Formula,
    among: GroupName,
    by: tuple[Term, ...],
    times: Fraction = Fraction(2),
    level: Fraction | None = None,
) -> bool:
    """Whether this world's part of a group is relevant to why it has an outcome."""
    return relevance(site, outcome, among, by, times, level).relevant


class _Stratification:
    """A group cut by the values of the factors, with cells of one chance merged into parts."""

    def __init__(
        self, outcome: Term, factors: tuple[Term, ...], level: Fraction | None, group: Population, site: Site
    ) -> None:
        judge = site.judge
        if level is not None and not 0 < level <= 1:
            raise InputError("`level` must be above 0 and at most 1, where 1 merges only equal chances")
        group.require_weights()
        sample = group.sample(frozenset[int]().union(*map(judge.depends_on, (outcome, *factors))), judge)
        sample = sample.take(np.flatnonzero(sample.weights.num))
        if not len(sample):
            raise InputError("the group has no member of positive weight")
        frame = Frame(sample.points)
        chances = ops.numbers(judge.values(Chance(outcome, TRUE), frame))
        if not isinstance(chances, Rationals):
            raise TooClose
        values = table(factors, frame, judge)
        first, cell = distinct_rows(values)
        weights, hits = sample.weights.totals(cell, len(first)), (sample.weights * chances).totals(cell, len(first))

        self.factors, self._values, self._part = factors, values[first], _ranks(hits / weights)
        if level is None:
            level = _LEVEL if any(tag.startswith(row_tag("")) for tag in sample.points.tags) else Fraction(1)
        observations = None if level == 1 else _observations(sample.weights)
        if observations is not None:
            sizes = weights.floats() * observations / float(weights.total())
            self._part = _pooled(self._part, sizes, (hits / weights).floats(), float(level))
        count, total = int(self._part.max()) + 1, Rationals.of([weights.total()])
        weights = weights.totals(self._part, count)
        self._chances = hits.totals(self._part, count) / weights
        self._overall = Rationals.of([hits.total()], hits.blur) / total

        names, needed = [site.text(factor) for factor in factors], self._needed()
        parts = tuple(
            Part(*self._described(k, needed, names), share(weights.take(one) / total), share(self._chances.take(one)))
            for k, one in enumerate(np.arange(count)[:, None])
        )
        unneeded = tuple(name for k, name in enumerate(names) if k not in needed)
        tested = None if observations is None else level
        self.partition = Partition(site.text(outcome), share(self._overall), parts, unneeded, tested, observations)

    def relevance(self, origin: Frame, times: Fraction, judge: Judge) -> Relevance:
        cell = np.flatnonzero(keys(self._values) == keys(table(self.factors, origin, judge)))
        if not len(cell):
            raise InputError("no member of the group agrees with this world on the factors, so it is in no part")
        own = self._part[cell]
        higher = self._chances.take(own).order(self._overall * Rationals.of([times]))[0] >= 0
        relevant = own[0] == 0 and len(self.partition.parts) > 1 and higher
        return Relevance(bool(relevant), self.partition, int(own[0]), times)

    def _needed(self) -> list[int]:
        """Factors that are enough to tell each cell's part, and none of which can be dropped."""
        needed = list(range(len(self.factors)))
        for factor in reversed(range(len(self.factors))):
            first, kind = distinct_rows(self._values[:, [k for k in needed if k != factor]])
            if (self._part[first][kind] == self._part).all():
                needed.remove(factor)
        return needed

    def _described(self, part: int, needed: list[int], names: list[str]) -> tuple[tuple[World, ...], tuple[str, ...]]:
        clock.check()
        rows = self._values[self._part == part][:, needed]
        cells = [
            {k: decode(code, self.factors[k].sort) for k, code in zip(needed, row, strict=True)}
            for row in rows[distinct_rows(rows)[0]].tolist()
        ]
        widest = max(needed, key=lambda k: len({cell[k] for cell in cells}), default=None)
        cases: dict[tuple[Value, ...], dict[int, dict[Value, None]]] = {}
        for cell in cells:
            case = cases.setdefault(tuple(v for k, v in cell.items() if k != widest), {k: {} for k in needed})
            for k, value in cell.items():
                case[k][value] = None
        seen = {k: len(np.unique(self._values[:, k])) for k in needed}
        texts = [
            " and ".join(_says(self.factors[k], names[k], [*case[k]]) for k in needed if len(case[k]) < seen[k])
            for case in cases.values()
        ]
        named = tuple({names[k]: value for k, value in cell.items()} for cell in cells)
        return named, tuple(texts)


def _says(factor: Term, name: str, values: list[Value]) -> str:
    operand = name if isinstance(factor, Var) or name.isidentifier() else f"({name})"
    if len(values) > 1:
        listed = [*map(literal_text, values[:_LISTED]), *(["…"] if len(values) > _LISTED else [])]
        return f"{operand} in {{{', '.join(listed)}}}"
    if factor.sort == BOOL and values != [None]:
        return operand if values[0] else f"not {operand}"
    return f"{operand} = {literal_text(values[0])}"


def _ranks(chances: Rationals) -> Index:
    """0 for the highest chance, 1 for the next, and so on."""
    order = np.array(chances.tolist(), dtype=object).argsort()[::-1]
    ranks = np.zeros(len(order), dtype=np.intp)
    ranks[order[1:]] = np.cumsum(chances.take(order[1:]).order(chances.take(order[:-1])) != 0)
    return ranks


def _observations(weights: Rationals) -> int:
    """Whole weights count rows. Others are sampling weights, which are worth Kish's effective size."""
    if not (weights.num % weights.den).any():
        return int(weights.total())
    return round(float(weights.floats().sum() ** 2 / (weights.floats() ** 2).sum()))


def _pooled(part: Index, sizes: Floats, rates: Floats, level: float) -> Index:
    """Merge the two neighbouring parts that differ least, again and again, and keep the last partition that fits.

    The test is of all cells at once, so cells of one true chance stay together with probability `1 - level`.
    """
    from scipy.special import chdtrc, xlogy

    def likelihood(size: Floats, hits: Floats) -> Floats:
        rate = np.clip(hits / size, 0, 1)
        total: Floats = size * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))
        return total

    fitting = part
    while part.max():
        clock.check()
        size, hits = (np.bincount(part, column).astype(np.float64) for column in (sizes, sizes * rates))
        apart = likelihood(size, hits)
        loss = apart[1:] + apart[:-1] - likelihood(size[1:] + size[:-1], hits[1:] + hits[:-1])
        part = part - (part > loss.round(9).argmin())
        pooled = (np.bincount(part, sizes * rates) / np.bincount(part, sizes))[part]
        pearson = (sizes * (rates - pooled) ** 2 / np.maximum(pooled * (1 - pooled), 1e-12)).sum()
        if chdtrc(len(part) - part.max() - 1, pearson) >= level:
            fitting = part
    return fitting
