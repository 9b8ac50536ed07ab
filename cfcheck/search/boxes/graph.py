"""A goal as gates without negation, each of which is false, true or unknown on a box."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from cfcheck.formula import build
from cfcheck.formula.arrays import reached
from cfcheck.formula.domains import Categories
from cfcheck.formula.terms import Predict, Term, Var

# The kinds of gate.
AT_LEAST, WITHIN, VERSUS_OLD, ORDER, SUM, SCREEN, JUDGED = range(7)

# How a value stands to the origin's. `APART` is when just one of the two is missing.
BELOW, EQUAL, ABOVE, APART, BOTH_MISSING = 1, 2, 4, 8, 16
UNCHANGED, _STANDINGS = EQUAL | BOTH_MISSING, 31

# A *round* leaf has values that are multiples of 1 / ROUND, as a pure leaf of a forest has. Such add up exactly.
ROUND = 1024


@dataclass(frozen=True)
class Sum:
    """`weights @ raw` for one application of a model, less the same for another. Inputs are variables or literals.

    A difference need only be right where the gates `within` hold, and x <= y for each pair of variables in `orders`.
    Given a `slack`, a tree's share is positive unless it is below `-slack` or no output speaks for `of`.
    """

    of: Predict
    weights: tuple[float, ...]
    less: Predict | None = None
    orders: frozenset[tuple[int, int]] = frozenset()
    within: frozenset[Gate] = frozenset()
    slack: float | None = None

    def __neg__(self) -> Sum:
        return replace(self, weights=tuple(0.0 - weight for weight in self.weights))


class Gate(NamedTuple):
    """What each kind says:

    AT_LEAST    `need` of the `children` hold. With `other`, each says that a feature is unchanged.
    WITHIN      `variable` is a number in `low..high`, or one of the `loose` values.
    VERSUS_OLD  `variable` stands to its old value in one of the ways in the bit set `need`.
    ORDER       `variable` is at most `other`, or with `need` less.
    SUM         False where `sums[0]` is below `low`, and true where it is above `high`. In between, a sum of round
                leaves is a tie, which holds if `need` is 1 and fails if it is -1. Two gates of one
                `boundary` with opposite weights hold at no point together.
    SCREEN      False where `sums[0]` is below `low` or, with `need`, no tree adds anything. Otherwise it is
                true where `high` is -inf, and unknown. With `other`, true and false change places.
    JUDGED      `term`, which its child decides except for close calls. Those go to the evaluator, once the
                leaves of `sums`, or the features of a derived variable, are fixed.
    """

    kind: int
    children: tuple[int, ...] = ()
    need: int = 0
    variable: int = 0
    other: int = 0
    low: float = math.inf
    high: float = -math.inf
    loose: frozenset[int] = frozenset()
    sums: tuple[Sum, ...] = ()
    boundary: Hashable = None
    term: Term | None = None


def loose_count(variable: Var) -> int:
    """A variable's *loose* values are those that no interval holds: its categories, and last `missing`."""
    return variable.domain.size + 1 if isinstance(variable.domain, Categories) else 1


class GateGraph:
    """Gates are known by their positions, and children come before their parents.

    `variables` are the features, and then the terms in `derived`. The staircases around a gap between probabilities
    are slow to build and often not needed, so a graph may go without them.
    """

    def __init__(self, features: tuple[Var, ...], takes_stairs: bool) -> None:
        self.variables = list(features)
        self.takes_stairs, self.lacks_stairs = takes_stairs, False
        self.derived: dict[Term, Var] = {}
        self.gates: list[Gate] = []
        # The gates for thresholds on a sum, under the keys of `models._threshold`.
        self.thresholds: dict[tuple[Any, ...] | None, int] = {}
        self._positions: dict[Gate, int] = {}
        self._negations: dict[int, int] = {}
        self.propagated = cache(self._propagated)
        self.gaps_only = cache(self._gaps_only)
        self.true = self.root = self.add(Gate(AT_LEAST))
        self.false = self.add(Gate(AT_LEAST, need=1))

    @property
    def loose_counts(self) -> tuple[int, ...]:
        return tuple(map(loose_count, self.variables))

    def add(self, gate: Gate) -> int:
        position = self._positions.setdefault(gate, len(self.gates))
        if position == len(self.gates):
            self.gates.append(gate)
        return position

    def at_least(self, need: int, children: Iterable[int]) -> int:
        given = list(children)
        need -= given.count(self.true)
        kept = [child for child in given if child not in (self.true, self.false)]
        if not 0 < need <= len(kept):
            return self.true if need <= 0 else self.false
        if need == len(kept):
            kept = list(dict.fromkeys(part for child in kept for part in self.conjuncts(child)))
            need = len(kept)
        counts = all(self.gates[child].kind == VERSUS_OLD and self.gates[child].need == UNCHANGED for child in kept)
        return kept[0] if len(kept) == 1 else self.add(Gate(AT_LEAST, tuple(kept), need, other=counts))

    def every(self, children: Iterable[int]) -> int:
        given = list(children)
        return self.at_least(len(given), given)

    def some(self, children: Iterable[int]) -> int:
        return self.at_least(1, children)

    def conjuncts(self, position: int) -> tuple[int, ...]:
        gate = self.gates[position]
        return gate.children if gate.kind == AT_LEAST and gate.need == len(gate.children) else (position,)

    def among(self, variable: Var, loose: Iterable[int], low: float = math.inf, high: float = -math.inf) -> int:
        gate = Gate(WITHIN, variable=variable.index, low=low, high=high, loose=frozenset(loose))
        return self.add(gate) if gate.loose or low <= high else self.false

    def absent(self, variable: Var) -> int:
        return self.among(variable, [loose_count(variable) - 1])

    def versus_old(self, variable: Var, standings: int) -> int:
        if standings & (BELOW | EQUAL | ABOVE) == BELOW | ABOVE and not isinstance(variable.domain, Categories):
            return self.some(self.versus_old(variable, part) for part in (standings & ~ABOVE, ABOVE))
        return self.add(Gate(VERSUS_OLD, need=standings, variable=variable.index))

    def order(self, smaller: Var, larger: Var, strict: bool) -> int:
        return self.add(Gate(ORDER, need=strict, variable=smaller.index, other=larger.index))

    def negation(self, position: int) -> int:
        if position not in self._negations:
            opposite = self._negations[position] = self._opposite(self.gates[position])
            self._negations.setdefault(opposite, position)
        return self._negations[position]

    def _opposite(self, gate: Gate) -> int:
        children = tuple(self.negation(child) for child in gate.children)
        if gate.kind == AT_LEAST:
            return self.at_least(len(children) - gate.need + 1, children)
        if gate.kind == SUM:
            return self.add(gate._replace(sums=(-gate.sums[0],), low=-gate.high, high=-gate.low, need=-gate.need))
        if gate.kind == SCREEN:
            return self.add(gate._replace(other=1 - gate.other))
        if gate.kind == JUDGED:
            assert gate.term is not None
            # Where the child's own sums fix every leaf, so do their opposites, which spares a second table.
            own = {self.gates[part].sums[0] for part in self.below(gate.children[0]) if self.gates[part].kind == SUM}
            sums = tuple(-total if total in own else total for total in gate.sums)
            return self.add(gate._replace(children=children, sums=sums, term=build.negation(gate.term)))
        variable = self.variables[gate.variable]
        if gate.kind == VERSUS_OLD:
            return self.versus_old(variable, _STANDINGS & ~gate.need)
        if gate.kind == ORDER:
            other = self.variables[gate.other]
            return self.some([self.order(other, variable, not gate.need), self.absent(variable), self.absent(other)])
        spans = []
        if not isinstance(variable.domain, Categories):
            if gate.low > -math.inf:
                spans.append((-math.inf, math.inf if gate.low > gate.high else math.nextafter(gate.low, -math.inf)))
            if gate.low <= gate.high < math.inf:
                spans.append((math.nextafter(gate.high, math.inf), math.inf))
        loose = set(range(loose_count(variable))) - gate.loose
        return self.some([self.among(variable, loose, *span) for span in spans] or [self.among(variable, loose)])

    def _propagated(self, position: int, known: frozenset[int] = frozenset()) -> int:
        """An equivalent gate without the claims about a model that a conjunction around them has settled."""
        gate = self.gates[position]
        if gate.kind == JUDGED and (position in known or self._negations.get(position) in known):
            return self.true if position in known else self.false
        if gate.kind != AT_LEAST or not any(self.gates[part].kind == JUDGED for part in self.below(position)):
            return position
        own = frozenset(part for part in self.conjuncts(position) if self.gates[part].kind == JUDGED)
        parts = (self.propagated(child, known | (own - {child})) for child in gate.children)
        return self.at_least(gate.need, parts)

    def _gaps_only(self, position: int) -> int:
        """A weaker gate that asks nothing of a model but the gaps between two of its sums, and so is far cheaper."""
        gate = self.gates[position]
        if gate.kind == AT_LEAST:
            return self.at_least(gate.need, map(self.gaps_only, gate.children))
        if gate.kind == JUDGED and gate.sums:
            # A staircase's own gaps say no more than the one beside it, and would only distract the search.
            parts = [part for part in self.conjuncts(gate.children[0]) if self.gates[part].kind != AT_LEAST]
            return self.every(map(self.gaps_only, parts))
        return position if self.is_gap(position) or not gate.sums else self.true

    def is_gap(self, position: int) -> bool:
        """Whether the gate says just that one sum is above another by some positive amount."""
        gate = self.gates[position]
        return gate.kind == SCREEN and gate.low > 0 and gate.high < 0 and not gate.other

    def cases(self, root: int) -> list[int]:
        """Gates whose disjunction is this one. There are several if each has sums to itself."""

        def applications(position: int) -> int:
            return len(
                {
                    (t.of, t.less)
                    for part in self.below(position)
                    for t in self.gates[part].sums
                    if t.less is None or only_gaps
                }
            )

        only_gaps = root != self.root
        parts = self.conjuncts(root)
        choices = [part for part in parts if self.gates[part].kind == AT_LEAST and self.gates[part].need == 1]
        widest = max(choices, key=applications, default=None)
        if widest is None or applications(widest) < 2 or (applications(root) < 3 and not only_gaps):
            return [root]
        others = [part for part in parts if part != widest]
        return [self.every([*others, case]) for case in self.gates[widest].children]

    def screens(self, position: int) -> list[Sum]:
        """The sums in which some tree must add something, if the gate is to hold."""
        parts = [self.gates[part] for part in self.conjuncts(position)]
        inner = [total for gate in parts if gate.kind == JUDGED for total in self.screens(gate.children[0])]
        return inner + [gate.sums[0] for gate in parts if gate.kind == SCREEN and gate.need and not gate.other]

    def below(self, position: int) -> list[int]:
        """The gate and all that it depends on, in order."""
        return sorted(reached([position], lambda part: self.gates[part].children))
