"""Branch and bound over a question's program.

A box of columns is dropped only on a proved bound, or when the evaluator has judged every world in it.
"""

from __future__ import annotations

import copy
import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Index, same
from cfcheck.model.space import Block
from cfcheck.runtime import limits, rounding, tuning
from cfcheck.runtime.errors import Declined, TooLarge
from cfcheck.search.descent import drawn_in
from cfcheck.search.milp.formulation import Formulation
from cfcheck.search.milp.relaxation import Bound, Relaxation
from cfcheck.search.milp.slots import Split
from cfcheck.search.widening import choice

_SLIGHT = 1e-3


@dataclass(frozen=True, eq=False)
class Subproblem:
    """A box, with a proved bound on the objective in it. `cause` is the branching that made it: the column,
    the side, and how far the column had to move."""

    bound: float
    lower: Floats
    upper: Floats
    cause: tuple[int, int, float] | None = None

    def halves(self, column: int, edge: float, at: float | None = None) -> tuple[Subproblem, Subproblem]:
        upper, lower = self.upper.copy(), self.lower.copy()
        upper[column], lower[column] = edge, edge + 1
        return (
            Subproblem(self.bound, self.lower, upper, None if at is None else (column, 0, at - edge)),
            Subproblem(self.bound, lower, self.upper, None if at is None else (column, 1, edge + 1 - at)),
        )


class Tree:
    def __init__(self, question: Formulation, limit: Fraction | None) -> None:
        self._question, self._moves = question, question.moves
        self._relaxation = relaxation = Relaxation(question.program)
        relaxation.aim(question.steering if question.steered else question.cost)
        self._whole = np.flatnonzero(question.program.whole)
        # What moving each column down or up has raised the bound by, per unit, and how often it was tried.
        self._gains, self._trials = np.zeros((2, len(relaxation.lower))), np.zeros((2, len(relaxation.lower)))
        self._order = itertools.count()
        self._open: list[tuple[float, int, Subproblem]] = []
        self._current: Subproblem | None = Subproblem(-math.inf, relaxation.lower, relaxation.upper)
        # Worlds must cost less than `_limit` once `_strictly` is set. Boxes that can at best tie are put aside.
        self._limit, self._strictly = limit, False
        self._aside: list[Subproblem] = []
        self._patience: float = tuning.MILP_CLOSE_CALLS

    @property
    def lower_bound(self) -> Fraction:
        """No world costs less."""
        if self._question.steered:
            return Fraction(0)
        nodes = [self._current, *(node for _, _, node in self._open[:1])]
        bounds = [Fraction(max(node.bound, 0)) for node in nodes if node is not None]
        return min(bounds if self._limit is None else [*bounds, self._limit], default=Fraction(0))

    def improving(self, reached: bool = False) -> Iterator[Floats]:
        """Worlds that satisfy the goal, each cheaper than the last, and than the limit if that was `reached`."""
        self._strictly = reached
        for world in self.worlds([]):
            world = drawn_in(self._moves, world) if self._question.steered else world
            self._limit, self._strictly = self._moves.cost(world), True
            if self._question.steered:
                self._relaxation.add_rows([self._question.within(self._limit)])
            yield world

    def ties(self, blocks: Sequence[Block]) -> Iterator[Floats]:
        """Once `improving` is done: worlds as cheap as its last, outside the blocks, which may grow meanwhile."""
        rest = copy.copy(self)
        rest._open, rest._strictly, rest._patience = [], False, math.inf
        for node in self._aside:
            rest._push(node)
        return rest.worlds(blocks)

    def worlds(self, blocks: Sequence[Block]) -> Iterator[Floats]:
        """Worlds within the limit and outside the blocks."""
        return (world for world in self.visits(blocks) if world is not None)

    def visits(self, blocks: Sequence[Block]) -> Iterator[Floats | None]:
        """Those worlds, and None after each box. Each dive starts from the box with the least bound."""
        while self._current is not None or self._open:
            node = self._current = self._current or heapq.heappop(self._open)[2]
            children: Sequence[Subproblem] = ()
            node, point = self._bounded(node)
            if point is not None:
                fractional = self._whole[np.abs(point[self._whole] - np.rint(point[self._whole])) > rounding.WHOLE]
                judged = blocks or not len(fractional) or self._guesses()
                world = self._question.world(point, node.lower, node.upper) if judged else None
                block = None if world is None else _block_of(world, blocks)
                if world is not None and block is None and self._is_answer(world, not len(fractional)):
                    yield world
                    children = [node]
                elif world is not None and (block is not None or not len(fractional)):
                    children = self._cheaper(node, world) or self._without(node, point, world, block)
                else:
                    children = self._branched(node, point, fractional)
            for child in children[1:]:
                self._push(child)
            self._current = children[0] if children else None
            yield None

    def _guesses(self) -> bool:
        """Whether to try the world nearest to a fractional point, which costs about as much as a bound."""
        return next(self._order) % (4 if self._limit is None else 16) == 0

    def _push(self, node: Subproblem) -> None:
        if (len(self._open) + len(self._aside)) * (16 * len(node.lower) + 400) > limits.WORKING_BYTES:
            raise TooLarge("the search through this network needs too much memory")
        heapq.heappush(self._open, (node.bound, next(self._order), node))

    def _ceiling(self) -> float:
        """A box whose bound is above this holds nothing wanted."""
        if self._question.steered:
            return 0.0
        return math.inf if self._limit is None else math.nextafter(float(self._limit), math.inf)

    def _is_closed(self, node: Subproblem) -> bool:
        """Whether the box holds nothing that is still wanted."""
        if node.bound > self._ceiling() or node.bound == math.inf:
            return True
        if self._limit is None or not self._strictly or self._question.steered:
            return False
        close = node.bound > self._ceiling() * (1 - 1e-6) - 1e-9
        if node.bound > float(self._limit - self._question.quantum) + rounding.GAP * self._ceiling() or (
            close and self._question.least_cost(node.lower, node.upper) >= self._limit
        ):
            self._aside.append(node)
            return True
        return False

    def _bounded(self, node: Subproblem) -> tuple[Subproblem, Floats | None]:
        """The node with a better bound and a smaller box, and a point of it unless it is closed."""
        if self._is_closed(node):
            return node, None
        bound = self._least(node)
        for _ in range(tuning.MILP_CUT_ROUNDS):
            if bound.point is None or bound.value > self._ceiling() or not (cuts := self._question.cuts(bound.point)):
                break
            self._relaxation.add_rows(cuts)
            bound = self._relaxation.least(node.lower, node.upper)
        node = Subproblem(max(node.bound, bound.value), node.lower, node.upper)
        if self._is_closed(node):
            return node, None
        if (room := self._ceiling() - bound.value) < math.inf:
            # A whole column can leave its best end only as far as the room under the ceiling pays for.
            columns = self._whole[np.abs(bound.reduced[self._whole]) > 1e-12]
            reduced, lower, upper = bound.reduced[columns], node.lower.copy(), node.upper.copy()
            steps = np.floor(room / np.abs(reduced) * (1 + rounding.SUM))
            low, high = lower[columns], upper[columns]
            upper[columns] = np.where(reduced > 0, np.minimum(high, low + steps), high)
            lower[columns] = np.where(reduced < 0, np.maximum(low, high - steps), low)
            node = Subproblem(node.bound, lower, upper)
        # With no advice, any point of the box will do.
        return node, node.lower if bound.point is None else np.clip(bound.point, node.lower, node.upper)

    def _least(self, node: Subproblem) -> Bound:
        bound = self._relaxation.least(node.lower, node.upper)
        if node.cause is not None and math.isfinite(node.bound):
            column, side, distance = node.cause
            gain = min(bound.value, self._ceiling(), max(0.0, 2 * node.bound) + _SLIGHT) - node.bound
            self._gains[side, column] += max(gain, 0) / max(distance, 0.01)
            self._trials[side, column] += 1
        return bound

    def _branched(self, node: Subproblem, point: Floats, fractional: Index) -> Sequence[Subproblem]:
        """Split on the column that promises to raise both halves' bounds most."""
        if self._question.steered and (flags := self._relaxation.upper[fractional] <= 1).any():
            # Halving a number's range hardly moves a bound while some ReLU is neither on nor off.
            fractional = fractional[flags]
        edges = np.floor(point[fractional])
        untried = np.flatnonzero(self._trials[:, fractional].min(axis=0) == 0)
        for i in untried[: tuning.MILP_PROBES if len(fractional) > 1 else 0]:
            for half in node.halves(fractional[i], edges[i], point[fractional[i]]):
                self._least(half)
        part = point[fractional] - edges
        gains = self._gains[:, fractional] / np.maximum(self._trials[:, fractional], 1) * [part, 1 - part]
        best = int(np.argmax(np.prod(gains + 1e-6 * gains.max() + 1e-12, axis=0)))
        down, up = node.halves(int(fractional[best]), float(edges[best]), float(point[fractional[best]]))
        return (up, down) if part[best] > 0.5 else (down, up)

    def _is_answer(self, world: Floats, expected: bool) -> bool:
        if self._limit is not None:
            cost = self._moves.cost(world)
            if cost > self._limit or (self._strictly and cost == self._limit):
                self._patience -= expected
                return False
        holds = bool(self._moves.holds(world[None, :])[0])
        self._patience -= expected and not holds
        return holds

    def _cheaper(self, node: Subproblem, world: Floats) -> Sequence[Subproblem]:
        """The box with less to spend, if the world only ties with the best. Its ties are put aside."""
        column = self._question.spending
        if column is None or self._limit is None or not self._strictly or self._moves.cost(world) < self._limit:
            return ()
        upper = node.upper.copy()
        upper[column] = max(math.nextafter(float(self._limit - self._question.quantum), math.inf), 0)
        if upper[column] >= node.upper[column]:
            return ()
        self._aside.append(node)
        return [Subproblem(node.bound, node.lower, upper)]

    def _without(self, node: Subproblem, point: Floats, world: Floats, known: Block | None) -> Sequence[Subproblem]:
        """Boxes that work toward parting this world, or the known block that holds it, from the rest of the box."""
        block = known or Block(world, {})
        if self._patience < 0:
            raise Declined("too many worlds are within rounding error of the answer")
        split = self._parting(node, world, block)
        if split is None and self._strictly:
            self._aside.append(node)
        others: list[Subproblem] = []
        # The half with the point would only give the same point again, so it is split without a bound.
        while split is not None and node.lower[split[0]] <= split[1] < node.upper[split[0]]:
            down, up = node.halves(*split)
            node, other = (up, down) if point[split[0]] > split[1] + 0.5 else (down, up)
            others.append(other)
            split = self._parting(node, world, block)
        self._patience -= len(others) if known is None else 0
        return [node, *others] if others else () if split is None else node.halves(*split)

    def _parting(self, node: Subproblem, world: Floats, block: Block) -> Split | None:
        slots = self._question.slots
        # Changed features go first, since fixing them settles the cost.
        kept, real = same(world, self._moves.origin), self._moves.problem.real
        for index in sorted(slots, key=lambda index: (index not in real, kept[index])):
            if split := slots[index].split_off(float(world[index]), choice(block, index), node.lower, node.upper):
                return split
        return None


def _block_of(world: Floats, blocks: Sequence[Block]) -> Block | None:
    for block in reversed(blocks):
        differing = np.flatnonzero(~same(world, block.base)).tolist()
        if all(i in block.choices and same(block.choices[i], world[i]).any() for i in differing):
            return block
    return None
