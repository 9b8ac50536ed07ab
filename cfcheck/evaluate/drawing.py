"""The chance of a formula at a point, and the values of a term, when each antecedent draws one counterpart.

Every way in which the draws can go is a *run*. Two random draws fit together only if one is nested in the
other or they are the same draw, so a run's draws form one chain, which its `history` records.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cfcheck.closeness.protocol import Counterparts
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Index, runs
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import term_text, world_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import guarded, subterms
from cfcheck.formula.terms import TRUE, Alone, Arrow, Compare, Const, Had, Modal, Observe, Old, Term, Trait
from cfcheck.formula.values import Numbers, Values
from cfcheck.model.space import require_listable
from cfcheck.runtime.errors import InputError


def chances(formula: Term, frame: Frame, judge: Judge) -> Numbers:
    frame = frame.alone()
    arrows = drawn_arrows(formula)
    if not arrows:
        return ops.numbers(judge.truth(formula, frame))
    if joint := _jointly(formula, frame, judge):
        return joint
    ended, holds = _Draws(judge, remember=len(arrows) > 1).read(formula, frame, _Runs.at(frame))
    return (ended.chance * Rationals.whole(ops.codes(holds) == 1)).totals(ended.point, len(frame))


def observations(term: Observe, frame: Frame, judge: Judge) -> tuple[Index, Rationals, Values]:
    """The values that an average counts: the point of the frame that each comes from, its chance there, and itself."""
    frame = frame.alone()
    arrows = [*drawn_arrows(term.given), *drawn_arrows(term.body)]
    if not arrows:
        counted = np.flatnonzero(judge.truth(term.given, frame))
        values = judge.values(term.body, frame.take(counted)) if len(counted) else np.zeros(0)
        return counted, Rationals.full(len(counted), 1), values
    try:
        return _Draws(judge, remember=len(arrows) > 1).observe(term, frame)
    except _Unrelated:
        if not _jointly(Compare("=", term.body, term.body), frame.take(np.arange(1)), judge):
            raise
    # Independent draws give every value that can occur, and the closeness says how likely each is.
    points, _, values = _Draws(judge, remember=False, independent=True).observe(term, frame)
    having = defaultdict(set)
    for point, value in zip(points.tolist(), ops.items(values, NUMBER), strict=True):
        having[value].add(point)
    parts = []
    for value, owners in having.items():
        index = np.array(sorted(owners))
        formula = build.conjunction([term.given, Compare("=", term.body, Const(value, NUMBER))])
        if not isinstance(found := chances(formula, frame.take(index), judge), Rationals):
            raise TooClose
        parts.append((index, found, Rationals.of([value] * len(index))))
    index, weights, outcomes = zip(*parts, strict=True)
    return np.concatenate(index), Rationals.concatenate(weights), Rationals.concatenate(outcomes)


def _jointly(formula: Term, frame: Frame, judge: Judge) -> Numbers | None:
    closenesses = {arrow.closeness for arrow in drawn_arrows(formula)}
    return judge.closeness(closenesses.pop()).chance(formula, frame, judge) if len(closenesses) == 1 else None


def drawing_only_values(term: Term) -> Term:
    """The term as an average reads it: `had` draws, and any other arrow is true or false at each member."""

    @cache
    def visit(node: Term) -> Term:
        if isinstance(node, Had):
            return Had(node.antecedent, visit(node.consequent), node.closeness)
        if not node.has(Trait.MODAL) or isinstance(node, Old | Alone):
            return node
        return Alone(node) if isinstance(node, Modal) else node.map(visit)

    return visit(term)


def drawn_arrows(formula: Term) -> list[Arrow]:
    """The arrows that draw, as opposed to those inside an antecedent or taken alone."""
    outermost = [part for part in subterms(formula, lambda p: isinstance(p, Modal | Old)) if isinstance(part, Arrow)]
    return [*outermost, *(inner for arrow in outermost for inner in drawn_arrows(arrow.consequent))]


def drawn(arrow: Arrow, frame: Frame, judge: Judge) -> Counterparts:
    """The counterparts, sorted by source. Every point must have one."""
    found = judge.closeness(arrow.closeness).draws(arrow.antecedent, frame, judge)
    stuck = np.flatnonzero(np.bincount(found.source, minlength=len(frame)) == 0)
    if len(stuck):
        antecedent = term_text(arrow.antecedent, judge.declarations.names)
        world = world_text(judge.space.world(frame.points.codes[stuck[0]]))
        raise InputError(
            f"this probability is undefined: `{antecedent}` gives no counterpart to {world}",
            hint=f"leave such members out with `where {antecedent} ◇→ true`",
        )
    return found if (np.diff(found.source) >= 0).all() else found.take(np.argsort(found.source, kind="stable"))


class _Unrelated(InputError):
    """Two random draws that are neither the same nor nested."""


@dataclass(frozen=True, eq=False)
class _Runs:
    """Run i is at `point[i]` of the frame, and continues the run `origin[i]` of those that were passed in.

    `history[i, k]` is (distribution, outcome) of its k-th random draw, or -1s. `depth[i]` of those enclose it.
    """

    point: Index
    origin: Index
    chance: Rationals
    history: Index
    depth: Index

    @classmethod
    def at(cls, frame: Frame) -> _Runs:
        """One run at each point, which has drawn nothing."""
        each = np.arange(len(frame))
        return cls(each, each, Rationals.full(len(frame), 1), np.zeros((len(frame), 0, 2), np.intp), each * 0)

    def take(self, index: Index) -> _Runs:
        parts = self.point[index], self.origin[index], self.chance.take(index), self.history[index], self.depth[index]
        return _Runs(*parts)

    def padded(self, length: int) -> _Runs:
        more = max(0, length - self.history.shape[1])
        return replace(self, history=np.pad(self.history, ((0, 0), (0, more), (0, 0)), constant_values=-1))

    def then(self, other: _Runs) -> _Runs:
        a, b = self.padded(other.history.shape[1]), other.padded(self.history.shape[1])
        point, origin = np.concatenate([a.point, b.point]), np.concatenate([a.origin, b.origin])
        history, depth = np.concatenate([a.history, b.history]), np.concatenate([a.depth, b.depth])
        return _Runs(point, origin, Rationals.concatenate([a.chance, b.chance]), history, depth)


class _Draws:
    def __init__(self, judge: Judge, remember: bool, independent: bool = False) -> None:
        self.judge = judge
        self.remember = remember
        self.independent = independent
        self.distributions: dict[object, int] = {}

    def observe(self, term: Observe, frame: Frame) -> tuple[Index, Rationals, Values]:
        tested, holds = self.read(term.given, frame, _Runs.at(frame))
        counted = tested.take(np.flatnonzero((ops.codes(holds) == 1) & (tested.chance.num != 0)))
        ended, values = self.read(term.body, frame, counted) if len(counted.point) else (counted, np.zeros(0))
        return ended.point, ended.chance, values

    def read(self, formula: Term, frame: Frame, current: _Runs) -> tuple[_Runs, Values]:
        """The runs once the term's arrows have drawn, and its value in each."""
        current = replace(current, origin=np.arange(len(current.point)))
        settled: dict[Term, Values] = {}

        def value(term: Term) -> Values:
            if not settled or term is TRUE:
                used, place = np.unique(current.point, return_inverse=True)
                return ops.take(self.judge.values(term, frame if len(used) == len(frame) else frame.take(used)), place)
            here = frame.take(current.point)
            here.known.update(settled)
            return self.judge.values(term, here)

        for arrow, guard in guarded(formula, lambda term: isinstance(term, Arrow), Trait.ARROW):
            assert isinstance(arrow, Arrow)
            reached = ops.codes(value(guard)) == 1
            resting, moving = np.flatnonzero(~reached), np.flatnonzero(reached)
            settled.setdefault(arrow, np.zeros(len(reached), dtype=np.bool_))
            if len(moving):
                after, found = self._arrow(arrow, frame, current.take(moving))
                kept = np.concatenate([resting, moving[after.origin]])
                after = replace(after, origin=current.origin[moving[after.origin]])
                current = current.take(resting).then(after) if len(resting) else after
                settled = {term: ops.take(values, kept) for term, values in settled.items()}
                settled[arrow] = ops.concatenate([ops.take(settled[arrow], np.arange(len(resting))), found])
        return current, value(formula)

    def _arrow(self, arrow: Arrow, frame: Frame, before: _Runs) -> tuple[_Runs, Values]:
        used, place = np.unique(before.point, return_inverse=True)
        leaving = frame if len(used) == len(frame) else frame.take(used)
        found = drawn(arrow, leaving, self.judge)
        counts = np.bincount(found.source)
        if self.remember and counts.max() > 1:
            found = found.take(np.lexsort([*found.points.tags.values(), *found.points.codes.T, found.source]))
        starts = np.cumsum(counts) - counts
        random = counts[place] > 1

        before = before.padded(int(before.depth.max()) + 1)
        distribution = self._identify(leaving, found, starts, counts)[place]
        earlier, outcome = before.history[np.arange(len(place)), before.depth].T
        repeated = random & (earlier >= 0) & (not self.independent)
        if (repeated & (earlier != distribution)).any():
            raise _Unrelated(
                "this probability joins two different random draws, and only an SCM says how those go together",
                hint="use `share(…)` to weigh the members at which the formula is true",
            )

        lengths = np.where(repeated, 1, counts[place])
        require_listable(int(lengths.sum()), 8)
        owner, chosen = runs(starts[place] + np.where(repeated, outcome, 0), lengths)
        inside = before.take(owner)
        fresh = np.flatnonzero((random & ~repeated)[owner])
        inside.history[fresh, inside.depth[fresh], 0] = distribution[owner[fresh]]
        inside.history[fresh, inside.depth[fresh], 1] = (chosen - starts[place][owner])[fresh]
        step = ops.choose(repeated[owner], Rationals.full(len(owner), 1), found.chances.take(chosen))
        assert isinstance(step, Rationals)
        inside = replace(inside, point=chosen, chance=inside.chance * step, depth=inside.depth + random[owner])

        consequent = build.truth_of(arrow.consequent) if arrow.sort == BOOL else arrow.consequent
        after, values = self.read(consequent, leaving.step(found.points, found.source), inside)
        origin = owner[after.origin]
        return replace(after, point=before.point[origin], origin=origin, depth=before.depth[origin]), values

    def _identify(self, frame: Frame, found: Counterparts, starts: Index, counts: Index) -> Index:
        """A number for each point's draw, which equal distributions from equal points share."""
        numbers = np.zeros(len(frame), dtype=np.intp)
        for point in np.flatnonzero(counts > 1).tolist() if self.remember else ():
            own = found.take(np.arange(starts[point], starts[point] + counts[point]))
            chances = own.chances.floats().round(9).tolist() if own.chances.blur else own.chances.tolist()
            tags = frozenset((name, tag.tobytes()) for name, tag in own.points.tags.items() if (tag >= 0).any())
            key = (frame.points.codes[point].tobytes(), own.points.codes.tobytes(), tags, tuple(chances))
            numbers[point] = self.distributions.setdefault(key, len(self.distributions))
        return numbers
