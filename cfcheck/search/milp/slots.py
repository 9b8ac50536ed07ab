"""The program's columns for one feature, and what a box of columns says about it."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import Categories, decimal, steps_to
from cfcheck.runtime.errors import Declined
from cfcheck.search.milp.algebra import Pieces
from cfcheck.search.milp.program import ONE, Linear, MixedProgram, total
from cfcheck.search.moves import Moves, runs_of

# A column and a whole number: one side of the split is up to the number, and the other beyond it.
Split = tuple[int, float]
# A number's column, the column's value at the origin, and what one unit of the column adds to the number.
Axis = tuple[int, float, float]


class Slot:
    """A flag for each of `codes`: the categories, an origin's value outside `positions`, and `missing`.

    A number also has a column that counts steps along `positions`, and is 0 where a flag is set.
    """

    def __init__(self, program: MixedProgram, moves: Moves, index: int, positions: range, vanishes: bool) -> None:
        self._moves, self._index, self._positions = moves, index, positions
        self._domain = moves.problem.features[index].domain
        old = float(moves.origin[index])
        others = [old, math.nan] if vanishes else [old]
        self._counter: int | None = None
        if isinstance(self._domain, Categories) or len(positions) <= 1:
            self.codes = moves.codes(index, positions, *others)
        else:
            listed = not moves.is_off_grid(index) and old == old and self._position(old) in positions
            self.codes = moves.codes(index, range(0), *others[listed:])
            self._counter = len(program.lower)
            counter = program.column(0, len(positions) - 1, whole=True)
        self.flags = np.arange(len(self.codes)) + len(program.lower)
        flags = [program.flag() for _ in self.codes]
        parts = [None if code != code else Linear.of(_exact(code)) for code in self.codes.tolist()]
        self.value: Pieces = list(zip(flags, parts, strict=True))
        if self._counter is None:
            program.bound(total(flags), 1, 1)
            return
        first, step = self._domain.first, self._domain.step
        self.value.append((counting := ONE - total(flags), counter * step + Linear.of(first + step * positions[0])))
        if flags:
            program.bound(counter - counting * (len(positions) - 1), high=0)

    def read(self, point: Floats, lower: Floats, upper: Floats) -> float:
        """The code in the box that is nearest to what the point says, even if the point breaks some row."""
        allowed, steps = self._allowed(lower, upper)
        flags = point[self.flags]
        if self._counter is not None and steps and flags.max(initial=0) <= max(1 - flags.sum(), 0):
            return self._code(round(float(point[self._counter])))
        return float(self.codes[(flags + 2 * allowed).argmax()])

    def axis(self) -> Axis | None:
        if self._counter is None:
            return None
        old = float(self._moves.origin[self._index])
        centre = float(steps_to(self._domain, old) - self._positions[0]) if old == old else old
        return self._counter, centre, float(self._domain.step)

    def least_gap(self, lower: Floats, upper: Floats) -> Fraction:
        """The least gap that a norm gives to any value in the box."""
        allowed, steps = self._allowed(lower, upper)
        near = self.codes[allowed].tolist()
        if steps:
            old = float(self._moves.origin[self._index])
            below = self._position(old) - self._positions[0] if old == old else 0
            near += [self._code(min(max(step, steps[0]), steps[-1])) for step in (below, below + 1)]
        return min((self._moves.gap(self._index, code) for code in near), default=Fraction(0))

    def split_off(self, code: float, kept: Floats, lower: Floats, upper: Floats) -> Split | None:
        """A step toward parting the box's values that are `kept`, as `code` is, from its others, if it has any."""
        allowed, steps = self._allowed(lower, upper)
        if lower[self.flags].any() or allowed.sum() + len(steps) <= 1:
            return None
        own = same(self.codes, np.array(code))
        foreign = allowed & ~same(self.codes[:, None], kept).any(axis=1)
        if own.any() and (len(kept) == 1 or steps):
            return int(self.flags[own][0]), 0
        if foreign.any():
            return int(self.flags[foreign][0]), 0
        if self._counter is None or not steps:
            return None
        start, here = self._positions[0], self._position(code)
        run = next(run for run in runs_of(self._domain, kept[self._domain.holds(kept)]) if here in run)
        below, above = steps[0] < run[0] - start, steps[-1] > run[-1] - start
        # The side toward the origin goes first, since what is left of the box then costs at least as much.
        if below and not (above and code < self._moves.origin[self._index]):
            return self._counter, run[0] - start - 1
        return (self._counter, run[-1] - start) if above else None

    def _allowed(self, lower: Floats, upper: Floats) -> tuple[Mask, range]:
        """The flags and the steps that the box leaves open."""
        if (chosen := lower[self.flags] > 0).any():
            return chosen, range(0)
        steps = range(0) if self._counter is None else range(int(lower[self._counter]), int(upper[self._counter]) + 1)
        return upper[self.flags] > 0, steps

    def _code(self, step: int) -> float:
        return float(self._domain.at(np.array(self._positions[0] + step)))

    def _position(self, code: float) -> int:
        return math.floor(steps_to(self._domain, code))


class RealSlot:
    """A continuous column for the numbers in `low..high`, and a flag for each of `codes`, as in a `Slot`."""

    def __init__(self, program: MixedProgram, old: float, low: float, high: float, vanishes: bool) -> None:
        self._old, self._low, self._high = old, low, high
        self.codes = np.unique([*[old] * (not low <= old <= high), *[math.nan] * vanishes])
        self._column = len(program.lower)
        number = program.column(math.nextafter(low, -math.inf), math.nextafter(high, math.inf))
        self.flags = np.arange(len(self.codes)) + len(program.lower)
        flags = [program.flag() for _ in self.codes]
        parts = [None if code != code else Linear.of(_exact(code)) for code in self.codes.tolist()]
        self.value: Pieces = [*zip(flags, parts, strict=True), (ONE - total(flags), number)]
        if len(flags) > 1:
            program.bound(total(flags), high=1)

    def read(self, point: Floats, lower: Floats, upper: Floats) -> float:
        flags = point[self.flags]
        if flags.max(initial=0) > 0.5:
            return float(self.codes[flags.argmax()])
        return min(max(float(point[self._column]), self._low), self._high)

    def axis(self) -> Axis | None:
        """With a flag set the column can be anywhere, so no corners describe it."""
        return None if len(self.codes) else (self._column, self._old, 1.0)

    def least_gap(self, lower: Floats, upper: Floats) -> Fraction:
        return Fraction(0)

    def split_off(self, code: float, kept: Floats, lower: Floats, upper: Floats) -> Split | None:
        raise Declined("a world with real numbers is within rounding of the answer")


def _exact(code: float) -> Fraction | int:
    return int(code) if code.is_integer() and abs(code) < 2**53 else decimal(code)
