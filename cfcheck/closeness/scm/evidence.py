"""Probabilities given the values of only some features, for many such observations at once."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.unrolling import Unrolling
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, Mask, distinct_rows
from cfcheck.formula.domains import decode
from cfcheck.formula.printer import world_text
from cfcheck.formula.terms import TRUE, Compare, Const, Or, Term, Var
from cfcheck.formula.values import Numbers
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.weigh import eliminate
from cfcheck.weigh.setting import occurs


class Evidence:
    """A question that comes again with other values of the same few features is answered from one table."""

    def __init__(self, worlds: Callable[[], Unrolling]) -> None:
        self._worlds = worlds
        self._asked: dict[object, int] = {}
        self._table = cache(self._new_table)

    def weight(self, formula: Term, exact: bool) -> Numbers | None:
        """The weight of a conjunction that has values of features in it, if its table is worth making."""
        seen: dict[Var, float] = {}
        rest = []
        for part in build.conjuncts(formula):
            if (observation := observation_in(part)) and observation[0] not in seen:
                seen[observation[0]] = observation[1]
            else:
                rest.append(part)
        features = tuple(sorted(seen, key=lambda feature: feature.index))
        key = (build.conjunction(rest), features, exact)
        if len(self._asked) > tuning.SCM_EVIDENCE_KEPT:
            self._asked.clear()
            self._table.cache_clear()
        self._asked[key] = self._asked.get(key, 0) + 1
        if not features or self._asked[key] == 1 or (table := self._table(*key)) is None:
            return None
        return _looked_up(table, np.array([[seen[feature] for feature in features]]))

    def chances(self, formula: Term, features: Sequence[Var], codes: Floats, exact: bool) -> Numbers:
        """`P(formula)` given each row of values of these features, where NaN is a value that was not seen."""
        first, kind = distinct_rows(codes)
        codes = codes[first]
        if not np.isnan(codes).any() and math.prod(f.domain.size for f in features) <= 4 * len(codes):
            tables = [self._table(part, tuple(features), exact) for part in (formula, TRUE)]
            if tables[0] and tables[1]:
                part, whole = _looked_up(tables[0], codes), _looked_up(tables[1], codes)
                _require_seen(ops.compare(">", whole, np.zeros(len(codes))), features, codes)
                return ops.combine("/", part, whole).take(kind)

        worlds = self._worlds()
        worlds.rows = len(codes)
        seen = []
        for feature, column in zip(features, codes.T, strict=True):
            if not np.isnan(column).any():
                seen.append(worlds.observe(feature, column))
                continue
            value = worlds.column(feature.name, feature.domain, column)
            seen.append(Or((Compare("=", value, Const(None, feature.sort)), Compare("=", feature, value))))
        plain = worlds.drawn(formula, build.conjunction(seen))
        circuit = worlds.circuit(seen)
        _require_seen(occurs(circuit), features, codes)
        soundness.require_no_fault(worlds)
        soundness.require_fixed(worlds, circuit, [plain], seen)
        return eliminate.chance(circuit, plain, exact).take(kind)

    def _new_table(self, formula: Term, features: tuple[Var, ...], exact: bool) -> eliminate.Joint | None:
        """None where only the observation itself can tell whether the question is an error."""
        if math.prod(feature.domain.size for feature in features) <= tuning.SCM_EVIDENCE_ENTRIES:
            with contextlib.suppress(Declined):
                worlds = self._worlds()
                circuit = worlds.circuit([worlds.drawn(formula)])
                if not worlds.uses and not soundness.any_fault(worlds):
                    return eliminate.joint(circuit, features, exact)
        return None


def observation_in(formula: Term) -> tuple[Var, float] | None:
    """An assignment of a value that a code stands for exactly."""
    found = build.assignment(formula)
    literals = [part.value for part in formula.children if isinstance(part, Const)]
    return found if found and all(v is not None and decode(found[1], found[0].sort) == v for v in literals) else None


def _looked_up(table: eliminate.Joint, codes: Floats) -> Numbers:
    position, occurring = np.zeros(len(codes), dtype=np.intp), np.ones(len(codes), dtype=np.bool_)
    for values, column in zip(table.values, codes.T, strict=True):
        matches = ops.codes(values) == column[:, None]
        position = position * len(values) + matches.argmax(axis=1)
        occurring &= matches.any(axis=1)
    found = table.weights.take(position)
    return found if occurring.all() else ops.numbers(ops.choose(occurring, found, np.zeros(len(codes))))


def _require_seen(possible: Mask, features: Sequence[Var], codes: Floats) -> None:
    if not possible.all():
        row = codes[possible.argmin()].tolist()
        seen = {f.name: decode(code, f.sort) for f, code in zip(features, row, strict=True) if code == code}
        raise InputError(f"no world with {world_text(seen)} can occur")
