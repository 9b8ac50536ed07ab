"""All the worlds at the least cost, as disjoint blocks, from a solver that names one world at a time.

Under `l0` or `linf` ties come in vast products. So each world is widened, feature by feature, into a block
that holds nothing but new ties, and the solver is then asked for a world outside all the blocks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Mask, distinct_rows, same
from cfcheck.formula.domains import decimal
from cfcheck.model.space import Block
from cfcheck.runtime import tuning
from cfcheck.search.moves import Moves, features_read, overlap, runs_of


@dataclass(frozen=True, eq=False)
class Ties:
    """`outside(blocks)` is a tie that differs from each block on a feature that the problem reads.
    `exception(block)` is a world of the block that is no tie. Each gives None if there is none. Without
    `exception`, blocks stay small enough to list."""

    moves: Moves
    cost: Fraction
    outside: Callable[[list[Block]], Floats | None]
    exception: Callable[[Block], Floats | None] | None

    def blocks(self, world: Floats | None) -> Iterator[Block]:
        found: list[Block] = []
        read = features_read(self.moves.problem)
        while world is not None:
            block = Block(world, {})
            for index in read:
                block = self._widened(block, index, found)
            found.append(block)
            yield Block(world, block.choices | self._unread_choices(world, read))
            world = self.outside(found)

    def _unread_choices(self, world: Floats, read: list[int]) -> dict[int, Floats]:
        unread = sorted(set(range(len(world))) - set(read))
        return {index: codes for index in unread if len(codes := self._as_cheap(world, index, None)) > 1}

    def _widened(self, block: Block, index: int, earlier: list[Block]) -> Block:
        codes = self._as_cheap(block.base, index, tuning.BLOCK_REACH)
        if len(codes) > 1:
            for other in earlier:
                if _meet_elsewhere(block, other, index):
                    codes = codes[~_among(codes, choice(other, index))]
        through: Floats | None = block.base
        while through is not None and len(codes) > 1:
            codes = self._clear(Block(through, {}), index, codes)
            through = None
            if self.exception is not None and block.choices and block.size * len(codes) > tuning.BLOCK_LISTED:
                through = self.exception(Block(block.base, block.choices | {index: codes})) if len(codes) > 1 else None
            elif block.choices and block.size * len(codes) > tuning.BLOCK_LISTED_UNAIDED:
                return block
            elif block.choices:
                codes = self._clear(block, index, codes)
        return Block(block.base, block.choices | {index: codes}) if len(codes) > 1 else block

    def _clear(self, block: Block, index: int, codes: Floats) -> Floats:
        """Those of the codes that make a tie of every world of the block, found by listing."""
        wider = Block(block.base, block.choices | {index: codes})
        spoilt = np.concatenate([rows[~self._are_ties(rows), index] for rows in wider.batches()])
        return codes[~_among(codes, np.unique(spoilt))] if len(spoilt) else codes

    def _are_ties(self, rows: Floats) -> Mask:
        ties = self.moves.holds(rows).copy()
        if self.moves.problem.power is None and ties.any():
            ties[ties] = self.moves.within(rows[ties], self.cost)
        return ties

    def _as_cheap(self, world: Floats, index: int, reach: int | None) -> Floats:
        """The values of one feature that leave a norm's cost as it is, or all that are worth trying."""
        moves = self.moves
        domain = moves.problem.features[index].domain
        old, new = float(moves.origin[index]), float(world[index])
        vanished = [math.nan] if moves.may_vanish(index) else []
        if moves.problem.power is None:
            positions = moves.positions(index)
            if reach is not None and (here := runs_of(domain, np.array([new] if new == new else []))):
                positions = overlap(positions, range(here[0].start - reach, here[0].stop + reach))
            return moves.codes(index, positions, old, new, *vanished)
        norm = moves.problem.norm
        weight = norm.weights[index]
        if norm.moves_freely(index):
            gap = self.cost if weight else weight
            return moves.codes(index, moves.affordable(index, gap), old, *(vanished if weight <= gap else []))
        if same(np.array(old), np.array(new)):
            return np.array([new])
        if not norm.rate(index, old):
            codes = moves.codes(index, moves.positions(index), *vanished)
            return codes[~same(codes, np.array(old))]
        mirrored = math.nan if new != new else float(2 * decimal(old) - decimal(new))
        reachable = overlap(moves.positions(index), domain.between(mirrored, mirrored))
        exact = new == new and decimal(mirrored) + decimal(new) == 2 * decimal(old)
        return moves.codes(index, reachable if exact else range(0), new)


def lines(rows: Floats) -> Iterator[Block]:
    """The rows as blocks, each of which varies the feature that has the most values."""
    if len(rows) < 2:
        yield from (Block(row, {}) for row in rows)
        return
    index = int(np.argmax([len(np.unique(column)) for column in rows.T]))
    _, kind = distinct_rows(np.delete(rows, index, axis=1))
    order = np.lexsort((rows[:, index], kind))
    for line in np.split(rows[order], np.flatnonzero(np.diff(kind[order])) + 1):
        yield Block(line[0], {index: line[:, index]})


def choice(block: Block, index: int) -> Floats:
    return block.choices.get(index, block.base[index : index + 1])


def _among(codes: Floats, others: Floats) -> Mask:
    found: Mask = np.isin(codes, others) | (np.isnan(codes) & np.isnan(others[-1]))
    return found


def _meet_elsewhere(block: Block, other: Block, index: int) -> bool:
    """Whether the blocks share a value at every feature but this one."""
    wide = block.choices.keys() | other.choices.keys()
    differing = set(np.flatnonzero(~same(block.base, other.base)).tolist()) - {index}
    return differing <= wide and all(_among(choice(block, i), choice(other, i)).any() for i in differing)
