"""The solver's variables for one feature."""

from __future__ import annotations

import math
from itertools import islice

import numpy as np

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, Domain, decimal
from cfcheck.runtime import tuning
from cfcheck.search.moves import Moves, runs_of
from cfcheck.search.smt.algebra import Real, Symbolic, number_at
from cfcheck.search.smt.script import FALSE, Script, negated, numeral


class Slot:
    """A flag per value of a small domain, and otherwise a whole position.

    Only an `nullable` slot can be missing, and only a `loose` one can hold an origin's off-grid value.
    """

    value: Symbolic

    def __init__(self, script: Script, domain: Domain, nullable: bool, loose: bool) -> None:
        self._script, self._domain = script, domain
        self._flags: list[str] = []
        self._own = self._own_value = FALSE
        most = tuning.SMT_FLAGGED_CATEGORIES if isinstance(domain, Categories) else tuning.SMT_FLAGGED_NUMBERS
        if not loose and domain.size <= most:
            flags = script.one_of(domain.size + nullable)
            self._flags, self._missing = flags[: domain.size], flags[-1] if nullable else FALSE
            self.value = dict(zip([*(number_at(domain, k) for k in range(domain.size)), None], flags, strict=False))
            return
        self._position = script.fresh("Int")
        self._missing = script.fresh("Bool") if nullable else FALSE
        script.require(f"(<= 0 {self._position} {domain.size - 1})")
        first, step = domain.first, domain.step
        text = script.define("Real", f"(+ {numeral(first)} (* {numeral(step)} (to_real {self._position})))")
        if loose:
            self._own, self._own_value = script.fresh("Bool"), script.fresh("Real")
            script.require(negated(self._own), negated(self._missing))
            self.value = Real(script.choose("Real", self._own, self._own_value, text), self._missing)
        else:
            is_few = domain.size <= tuning.SMT_OPTIONS
            options = frozenset(number_at(domain, k) for k in range(domain.size)) if is_few else None
            self.value = Real(text, self._missing, options, domain)

    def restrict(self, moves: Moves, index: int) -> None:
        """Allow only the values that the feature can move to."""
        script, origin = self._script, float(moves.origin[index])
        positions, missable = moves.positions(index), moves.may_vanish(index)
        if self._own != FALSE:
            off_grid = moves.is_off_grid(index)
            script.require(f"(= {self._own_value} {numeral(decimal(origin))})" if off_grid else negated(self._own))
        script.require(self.among(np.array([origin])), self._within(positions), self._missing if missable else FALSE)

    def among(self, codes: Floats) -> str:
        """Whether the value is one of these. A code that is off the grid must be the origin's."""
        present = codes[~np.isnan(codes)]
        on_grid = self._domain.holds(present)
        ways = [self._within(run) for run in runs_of(self._domain, present[on_grid])]
        ways += [FALSE if on_grid.all() else self._own, self._missing if len(present) < len(codes) else FALSE]
        return self._script.any_of(ways)

    def read(self, origin: float) -> float:
        """The code in the last model."""
        script = self._script
        if script.truth(self._missing):
            return math.nan
        if script.truth(self._own):
            return origin
        if self._flags:
            position = next(k for k, flag in enumerate(self._flags) if script.truth(flag))
        else:
            position = script.integer(self._position)
        return float(self._domain.at(np.array(position)))

    def _within(self, positions: range) -> str:
        script = self._script
        if self._flags or not positions:
            return script.any_of(islice(self._flags, positions.start, max(positions.stop, 0)))
        inside = script.define("Bool", f"(<= {positions[0]} {self._position} {positions[-1]})")
        return script.all_of([inside, negated(self._own), negated(self._missing)])


class RealSlot:
    """A feature that takes any real number. Only a `nullable` one can be missing."""

    def __init__(self, script: Script, nullable: bool) -> None:
        self._script = script
        self.value = Real(script.fresh("Real"), script.fresh("Bool") if nullable else FALSE, is_feature=True)

    def restrict(self, moves: Moves, index: int) -> None:
        old, (low, high) = float(moves.origin[index]), moves.interval(index)
        ways = [self.value.missing] if old != old or moves.may_vanish(index) else []
        self._script.require(*ways, *(self._between(*ends) for ends in ((low, high), (old, old)) if ends[0] <= ends[1]))

    def among(self, codes: Floats) -> str:
        ways = (self._between(code, code) if code == code else self.value.missing for code in codes.tolist())
        return self._script.any_of(ways)

    def read(self, origin: float) -> float:
        """The float that is nearest to the number in the last model."""
        return math.nan if self._script.truth(self.value.missing) else float(self._script.number(self.value.text))

    def _between(self, low: float, high: float) -> str:
        inside = f"(<= {numeral(decimal(float(low)))} {self.value.text} {numeral(decimal(float(high)))})"
        return self._script.all_of([negated(self.value.missing), self._script.define("Bool", inside)])
