"""The expected values of some terms over a circuit's inputs: proved bounds that narrow, and samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Array, Floats
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import simplify, substitute, subterms
from cfcheck.formula.terms import Compare, Const, If, Math, Predict, Term, Var, number
from cfcheck.formula.valuation import Valuation
from cfcheck.runtime import clock, limits, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.runtime.rounding import SUM
from cfcheck.search.refusals import refusal
from cfcheck.weigh.circuit import Circuit, Input, literal_settings
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.layout import Program, Reading
from cfcheck.weigh.intervals.splitting import KEPT, NEXT, READ, TIES, Frontier, narrow
from cfcheck.weigh.intervals.tape import Tape, chances
from cfcheck.weigh.intervals.terms import Translation
from cfcheck.weigh.setting import example, occurs

_STACK = 1024
_TIES = 2**13


class Sums:
    """For each pair of a formula and a number, the mean of the number where the formula holds and of 0 elsewhere.

    The circuit's factors are formulas, and join each pair's. Nothing may divide by zero where it is read.
    """

    def __init__(self, circuit: Circuit, pairs: Sequence[tuple[Term, Term]]) -> None:
        circuit = circuit.pruned([term for pair in pairs for term in pair])
        self.inputs = [
            replace(values, variable=Var(place, values.variable.name, values.variable.domain))
            for place, values in enumerate(circuit.inputs.values())
        ]
        known: dict[int, Term] = {i: own.variable for i, own in zip(circuit.inputs, self.inputs, strict=True)}
        for index, (_, term) in circuit.gates.items():
            known[index] = substitute(term, known)
            if known[index].depth > limits.NESTING:
                raise Declined("the chain of causes is too long")
        plain = [
            (substitute(build.conjunction([*circuit.factors, formula]), known), substitute(value, known))
            for formula, value in pairs
        ]
        cases = _cases(plain, self.inputs)
        self.pairs = [
            (simplify(substitute(formula, case)), simplify(Math("*", (substitute(value, case), number(chance)))))
            for formula, value in plain
            for case, chance in cases
        ]
        self._cases = len(cases)
        terms = Translation(self.inputs, _range)
        tape = terms.tape
        for formula, value in self.pairs:
            absent = formula, Compare("=", value, Const(None, NUMBER))
            if terms.missing(value) != tape.false and occurs(Circuit(dict(enumerate(self.inputs)), {}, absent))[0]:
                raise Declined("the number is missing at some worlds")
            read = If(formula, value, number(0))
            # The model raises its own error at the world that is found.
            if example(Circuit(dict(enumerate(self.inputs)), {}, (refusal(read),)), [read]) is not None:
                raise Declined("a model has no answer at some of these worlds")
        self._program = tape.program(
            [(terms.truth(formula), terms.number(value).step) for formula, value in self.pairs]
        )
        self._reading = Reading.of(self._program, tape.depth)
        self._frontier = _frontier(self._program, tuning.INTERVAL_KEPT_BYTES)
        # A gap counts by its share of the sum's typical size.
        sizes = np.abs(self.sample(256)).max(axis=0).repeat(len(cases))
        # Whether one of them gave some sum a value other than 0.
        self.met = bool(sizes.any())
        self._frontier.importance[:] = 1 / np.where(sizes > 1e-100, sizes, 1.0)
        self._closed = np.zeros((len(self.pairs), 2))
        self._tolerance = 2.0**-6
        program = self._program
        cost = len(program.nodes) // 4 + (4 * len(program.steps) + len(program.summands)) * (len(program.axes) + 4) // 4
        self._budget = max(4, tuning.INTERVAL_SLICE // (cost + len(program.cuts) + len(program.values)))
        self._slice = 64
        # The low and the high end for each pair.
        self.bounds = np.tile([-math.inf, math.inf], (len(pairs), 1))
        self.finished = False

    @property
    def boxes(self) -> int:
        """How many have been read."""
        return int(self._frontier.counts[READ])

    def narrow(self) -> None:
        """One slice of work. Slices start small, so that an easy comparison costs little."""
        frontier = self._frontier
        counts, self._slice = frontier.counts, min(2 * self._slice, self._budget)
        narrow(self._program, self._reading, frontier, self._tolerance, self._slice)
        if ties := counts[TIES]:
            with clock.overtime(1):
                parts = self.at(frontier.tie_points[:ties]) * frontier.tie_weights[:ties, None]
            slack = SUM * np.abs(parts)
            np.add.at(frontier.bounds, frontier.tie_owners[:ties], np.stack([parts - slack, parts + slack], axis=-1))
            counts[TIES] = 0
        # Adding along the last axis is pairwise, so its error does not grow with the number of boxes.
        parts = self._closed + np.ascontiguousarray(frontier.bounds[: counts[KEPT]].T).sum(axis=-1).T
        low, high = parts.reshape(-1, self._cases, 2).sum(axis=1).T
        self.bounds = np.column_stack([np.fmax(self.bounds[:, 0], low), np.fmin(self.bounds[:, 1], high)])
        if counts[NEXT] == counts[KEPT]:
            self._next_round()

    def _next_round(self) -> None:
        frontier = self._frontier
        gaps = frontier.gaps[: frontier.counts[KEPT]]
        is_open = np.flatnonzero(gaps)
        self._closed += np.ascontiguousarray(frontier.bounds[: len(gaps)][gaps == 0].T).sum(axis=-1).T
        self.finished = not len(is_open)
        is_full = len(gaps) > 0.9 * len(frontier.gaps)
        # Once work has to be repeated, fewer and longer rounds waste less of it.
        self._tolerance = min(self._tolerance, gaps.max(initial=0.0)) / (16 if is_full else 4)
        for column in (frontier.boxes, frontier.tops, frontier.bounds, frontier.gaps):
            column[: len(is_open)] = column[is_open]
        frontier.counts[KEPT], frontier.counts[NEXT] = len(is_open), 0

    def at(self, positions: Array) -> Floats:
        """A column for each pair, at these positions of the inputs, by exact arithmetic and the models' `predict`."""
        codes = np.zeros(positions.shape)
        for axis, values in enumerate(self.inputs):
            own, chosen = values.positions, positions[:, axis]
            codes[:, axis] = values.variable.domain.at(own.start + chosen if isinstance(own, range) else own[chosen])
        frame, judge = Frame(Points(codes)), Valuation()
        return np.column_stack([ops.codes(judge.values(If(*pair, number(0)), frame)) for pair in self.pairs])

    def sample(self, size: int) -> Floats:
        """The same at seeded random draws."""
        random, positions = np.random.default_rng(0), np.zeros((size, len(self.inputs)), np.int64)
        for axis, values in enumerate(self.inputs):
            positions[:, axis] = random.choice(len(values), size, p=None if values.listed is None else chances(values))
        return np.asarray(self.at(positions).reshape(size, -1, self._cases).sum(axis=-1))


def _cases(pairs: Sequence[tuple[Term, Term]], inputs: Sequence[Input]) -> list[tuple[dict[int, Term], Fraction]]:
    """The values, with their chances, of a small input that a model is given both as it is and as a literal.

    Taken case by case, the model's applications coincide, and the input needs no splitting.
    """
    applied = {part for pair in pairs for term in pair for part in subterms(term) if isinstance(part, Predict)}
    replaced = {
        own.index
        for one in applied
        for other in applied
        if one.model is other.model
        for own, literal in zip(one.inputs, other.inputs, strict=True)
        if isinstance(own, Var) and isinstance(literal, Const)
    }
    values = min((inputs[index] for index in sorted(replaced)), key=len, default=None)
    if values is None or len(values) > tuning.INTERVAL_CASES:
        return [({}, Fraction(1))]
    weights = [Fraction(weight or 0) for weight in values.weights.tolist()]
    return [(case, weight / sum(weights)) for case, weight in zip(literal_settings([values]), weights, strict=True)]


def _frontier(program: Program, memory: int) -> Frontier:
    """With the whole space as its one box. Memory that is never written is never taken."""
    axes, sums, trees = len(program.axes), len(program.sums), len(program.roots)
    trees += int((program.steps["kind"] == layout.FOREST).sum())
    room = max(2, memory // (8 * (3 * axes + 2 * sums + 1) + 4 * trees))
    frontier = Frontier(
        np.zeros((room, axes, 3), np.int64),
        np.zeros((room, 1, trees), np.int32),
        np.zeros((room, sums, 2)),
        np.zeros(room),
        np.array([1, 0, 0, 0], np.int64),
        np.ones(sums),
        np.zeros((_TIES, axes), np.int64),
        np.zeros(_TIES),
        np.zeros(_TIES, np.int64),
        np.zeros((_STACK, axes, 3), np.int64),
        np.zeros((_STACK, 1, trees), np.int32),
        np.zeros((3, sums, 2)),
    )
    frontier.boxes[0, :, layout.STOP], frontier.boxes[0, :, layout.MASK] = program.axes["size"], -1
    frontier.tops[0, 0, : len(program.roots)], frontier.gaps[0] = program.roots["node"], math.inf
    return frontier


def _range(tape: Tape, step: int) -> tuple[float, float]:
    program = tape.program([(tape.true, step)])
    reading = Reading.of(program, tape.depth)
    narrow(program, reading, _frontier(program, 0), 1e300, 1)
    return float(reading.enclosures[step]["low"]), float(reading.enclosures[step]["high"])
