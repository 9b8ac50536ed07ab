"""The steps for what a trained model says. Each allows for the rounding of the model's own library."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Head, Network, Region, TreeEnsemble, Trees
from cfcheck.classifiers.heads import Cutoff, Link, expit
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import Categories, encode
from cfcheck.formula.terms import Const, Predict, Term, Var
from cfcheck.runtime import clock
from cfcheck.runtime.errors import Declined
from cfcheck.search.inputs import head_for, matters, size_of
from cfcheck.weigh.intervals import layout
from cfcheck.weigh.intervals.tape import Runs, complement, intersection, runs_of

if TYPE_CHECKING:
    from cfcheck.weigh.intervals.terms import Translation

# A head's curve is a line or a logistic function if it is that near to one at all of these points.
_PROBES = np.sinh(np.linspace(-7.3, 7.7, 4001))
_ALIKE = 1e-6
_KNOTS = 2**16


class Application:
    """One model at one tuple of input terms."""

    def __init__(self, prediction: Predict, terms: Translation) -> None:
        model = prediction.model
        if not isinstance(model, TreeEnsemble | Network):
            raise Declined(f"`{prediction.name}` can only be asked, one world at a time")
        self.model, self.inputs, self.terms, self.tape = model, prediction.inputs, terms, terms.tape
        if any(not isinstance(term, Const) and terms.missing(term) != self.tape.false for term in self.inputs):
            raise Declined(f"an input of `{prediction.name}` may be missing")
        self.head: Head = model.head
        if isinstance(model, Network):
            self.head = head_for(model, [self._size(term) for term in self.inputs])
        self._raw = cache(self._forest if isinstance(model, TreeEnsemble) else self._network)
        self._hidden = cache(self._last_layer)

    def within(self, region: Region) -> int:
        tape = self.tape
        return tape.some(tape.every(tape.positive(self._lead(half)) for half in part) for part in region)

    def label(self, position: int) -> int:
        if (region := self.head.label_region(position)) is None:
            raise Declined("no halfspaces describe this model's classes")
        return self.within(region)

    def score(self, label: int | None) -> int:
        """A class's probability, or with None a regressor's value."""
        head, tape, direction = self.head, self.tape, self.head.direction(label)
        if direction is None or not isinstance(head, Link):
            raise Declined("this score is not a function of one sum")
        raw, weights = self._lead(Halfspace(direction.weights, 0.0, direction.slack)), direction.weights
        fuzz = max(head.fuzz, head.inner.fuzz if isinstance(head, Cutoff) else 0.0)

        def curve(sums: Floats) -> Floats:
            outputs = sums[:, None] * weights / (weights @ weights)
            with np.errstate(all="ignore"):
                return np.asarray(head.decide(outputs) if label is None else head.scores(outputs)[:, label], np.float64)

        low, high = (min(max(end, -1e30), 1e30) for end in self.terms.range_of(raw))
        probes = np.union1d(np.linspace(low, high, len(_PROBES)), _PROBES.clip(low, high))
        heights = curve(probes)
        if high > low and np.isfinite(heights).all():
            slope, size = (heights[-1] - heights[0]) / (high - low), np.abs(heights).max()
            offset = heights[0] - slope * low
            if (error := np.abs(slope * probes + offset - heights).max()) <= _ALIKE * size:
                return tape.sum([(raw, slope)], offset, 4 * error + 1e-12 * size + fuzz)
        with np.errstate(all="ignore"):
            middle = curve(np.array([-1.0, 1.0]))
            before, after = np.log(middle / (1 - middle))
            slope, offset = (after - before) / 2, (after + before) / 2
            error = np.abs(expit(slope * probes + offset) - heights).max() if np.isfinite(slope) else math.inf
        if error <= _ALIKE:
            return tape.sum([(tape.step(layout.LOGISTIC, tape.sum([(raw, slope)], offset)), 1.0)], 0, 2 * _ALIKE + fuzz)
        knots = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), _KNOTS))
        knots = np.concatenate([[-np.inf], knots, [np.inf]])
        heights = curve(knots.clip(-1e300, 1e300))
        if np.isnan(heights).any():
            raise Declined("this score is not a number everywhere")
        return tape.sum([(tape.curve(raw, knots, heights), 1.0)], 0.0, fuzz + _ALIKE * (label is not None))

    def _lead(self, half: Halfspace) -> int:
        """How far the raw outputs are inside the halfspace."""
        summands, constant = self._raw(tuple(half.weights.tolist()))
        if not abs(constant) + abs(half.bound) + half.slack < 1e100:
            raise Declined("a model's boundary is out of the range of floats")
        slack = half.slack + 1e-15 * (abs(constant) + abs(half.bound)) + 1e-300
        return self.tape.sum(summands, constant - half.bound, slack)

    def _size(self, term: Term) -> float:
        if isinstance(term, Var | Const) or isinstance(term.sort, Categories):
            return size_of(term)
        low, high = self.terms.range_of(self.terms.number(term).step)
        if not max(-low, high) < 1e100:
            raise Declined("an input of a network has no bound")
        return max(-low, high)

    def _forest(self, weights: tuple[float, ...]) -> tuple[list[tuple[int, float]], float]:
        assert isinstance(self.model, TreeEnsemble)
        trees, tape = self.model.trees, self.tape
        values = trees.value @ np.array(weights)
        adds = np.logical_or.reduceat((values != 0) & (trees.column < 0), trees.roots)
        first, start = len(tape.roots), len(tape.nodes)
        for root in trees.roots[adds].tolist():
            clock.check()
            at = len(tape.nodes)
            self._grow(trees, values, root)
            tape.roots.append((at, any(node[0] == layout.COMPUTED for node in tape.nodes[at:])))
        nodes = tape.nodes[start:]
        computed = {node[3] for node in nodes if node[0] == layout.COMPUTED}
        forest = tape.forest(first, computed, {node[0] for node in nodes if node[0] >= 0})
        return [(forest, 1.0)], float(trees.base @ np.array(weights))

    def _grow(self, trees: Trees, values: Floats, root: int) -> None:
        """Add a tree, without the tests that a literal or the path has decided."""
        tape, nodes = self.tape, self.tape.nodes
        nodes.append(())
        pending: list[tuple[int, int, dict[int, Runs], int]] = [(root, len(nodes) - 1, {}, 1)]
        while pending:
            node, place, allowed, depth = pending.pop()
            tape.depth = max(tape.depth, depth)
            if trees.column[node] < 0:
                nodes[place] = (layout.LEAF, 0, 0, 0, 0, 0, 0, 0, values[node])
                continue
            term, threshold = self.inputs[trees.column[node]], float(trees.threshold[node])
            subset = trees.subsets[trees.subset[node]] if trees.subset[node] >= 0 else None
            left, right, child = int(trees.left[node]), int(trees.right[node]), len(nodes)
            paths = allowed, allowed
            if isinstance(term, Const):
                [decided] = trees.child(np.array([node]), np.array([encode(term.value, term.of)])).tolist()
                pending.append((decided, place, allowed, depth))
                continue
            if (axis := self.terms.axis(term)) is None:
                if subset is not None and not (
                    isinstance(term.sort, Categories) and term.sort.size <= layout.MASK_BITS
                ):
                    raise Declined("a computed input has too many categories")
                bits = -1 if subset is None else sum(1 << int(c) for c in np.flatnonzero(subset[: layout.MASK_BITS]))
                nodes[place] = (
                    layout.COMPUTED,
                    child,
                    child + 1,
                    self.terms.number(term).step,
                    0,
                    0,
                    0,
                    bits,
                    threshold,
                )
            else:
                size = len(tape.inputs[axis])
                if subset is None:
                    passing = self.terms.between(term, -math.inf, threshold)
                else:
                    passing = runs_of(subset[self.terms.codes(term).astype(np.intp)])
                before = allowed.get(axis, ((0, size),))
                sides = intersection(before, passing), intersection(before, complement(passing, size))
                if not all(sides):
                    pending.append((left if sides[0] else right, place, allowed, depth))
                    continue
                first, middle, last = tape.sides(axis, *sides)
                # A number is cut where its later side starts, and a category by taking out one of the smaller side.
                if isinstance(tape.inputs[axis].variable.domain, Categories):
                    cut = first if sum(b - a for a, b in sides[0]) < sum(b - a for a, b in sides[1]) else middle
                else:
                    cut = first if sides[0][0] > sides[1][0] else middle
                nodes[place] = (axis, child, child + 1, first, middle, last, 2 * cut, 0, 0.0)
                paths = allowed | {axis: sides[0]}, allowed | {axis: sides[1]}
            nodes += [(), ()]
            pending += [(right, child + 1, paths[1], depth + 1), (left, child, paths[0], depth + 1)]

    def _network(self, weights: tuple[float, ...]) -> tuple[list[tuple[int, float]], float]:
        steps, rates, bias = self._hidden()
        return list(zip(steps, (rates @ weights).tolist(), strict=True)), float(bias @ weights)

    def _last_layer(self) -> tuple[Sequence[int], Floats, Floats]:
        """The steps, weights and bias that give the raw outputs."""
        assert isinstance(self.model, Network)
        tape, bias = self.tape, self.model.bias
        steps: list[int] = []
        rows: list[Floats] = []
        for term, own in zip(self.inputs, self.model.contributions, strict=True):
            if not matters(own):
                continue
            if isinstance(term, Const) and term.value is None:
                if own.missing is None:
                    raise Declined("the model takes no missing value")
                bias = bias + own.missing
                continue
            starts, stops = [-math.inf, *np.nextafter(own.cuts, math.inf).tolist()], [*own.cuts.tolist(), math.inf]
            for start, stop, slope, offset in zip(starts, stops, own.slope, own.offset, strict=True):
                inside = self.terms.lies(term, start, stop)
                steps.append(tape.choice(inside, tape.true, tape.false))
                rows.append(offset)
                if slope.any():
                    steps.append(tape.choice(inside, self.terms.number(term).step, tape.false))
                    rows.append(slope)
        rates = np.array(rows).reshape(len(steps), len(bias))
        for following, following_bias in self.model.layers:
            clock.check()
            sums = [
                tape.sum(zip(steps, column, strict=True), constant)
                for column, constant in zip(rates.T.tolist(), bias.tolist(), strict=True)
            ]
            steps, rates, bias = [tape.step(layout.MAX, total, tape.false) for total in sums], following, following_bias
        return steps, rates, bias
