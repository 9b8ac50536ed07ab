"""A trained model's raw outputs at symbolic inputs."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise

import numpy as np

from cfcheck.classifiers.forms import Network, Piecewise, TreeEnsemble
from cfcheck.classifiers.walker import leaves_reached
from cfcheck.formula.arrays import Floats
from cfcheck.runtime import clock, tuning
from cfcheck.search.inputs import matters
from cfcheck.search.smt.algebra import Algebra, Real, Symbolic, constant, missing
from cfcheck.search.smt.script import FALSE, TRUE, negated, numeral


class Form(ABC):
    # Where the inputs are so large that the head's slack does not cover the library's rounding.
    beyond_reach = FALSE

    @abstractmethod
    def raw(self, weights: Floats) -> tuple[str, Fraction]:
        """`weights @ raw`, and a bound on what the encoding's own rounding adds to it."""

    @abstractmethod
    def cell(self, codes: Floats) -> str:
        """Holds at the inputs with these codes, and only where the model answers as it does there."""

    @abstractmethod
    def alike(self, other: Form) -> str:
        """Holds only where the same model answers alike at the other's inputs."""

    @abstractmethod
    def dominates(self, other: Form, weights: Floats) -> str:
        """Holds only where `weights @ raw` is at least the other's, even after the library's rounding."""


class EnsembleForm(Form):
    """Each node has a formula for being reached, and bounds its tree's value by the leaves below it."""

    def __init__(self, algebra: Algebra, model: TreeEnsemble, inputs: Sequence[Symbolic]) -> None:
        self._algebra, self._script, self._trees, self._inputs = algebra, algebra.script, model.trees, inputs
        trees = model.trees
        self._columns, self._left, self._right = trees.column.tolist(), trees.left.tolist(), trees.right.tolist()
        self._below = self._ladders()
        self._reached = [self._paths(root) for root in trees.roots.tolist()]

    def raw(self, weights: Floats) -> tuple[str, Fraction]:
        if weights[np.flatnonzero(weights)[:1]].sum() < 0:
            text, error = self.raw(-weights)
            return f"(- {text})", error
        return self._script.once((self, (weights + 0.0).tobytes()), partial(self._sum, weights))

    def cell(self, codes: Floats) -> str:
        leaves = zip(self._reached, leaves_reached(self._trees, codes[None, :]).tolist(), strict=True)
        return self._script.all_of(reached.get(leaf, FALSE) for reached, leaf in leaves)

    def alike(self, other: Form) -> str:
        assert isinstance(other, EnsembleForm)
        return self._script.all_of(
            self._script.iff(formula, theirs.get(node, FALSE))
            for ours, theirs in zip(self._reached, other._reached, strict=True)
            for node, formula in ours.items()
            if self._columns[node] < 0
        )

    def dominates(self, other: Form, weights: Floats) -> str:
        assert isinstance(other, EnsembleForm)
        orders = []
        for output in np.flatnonzero(weights).tolist():
            signed = self._trees.value[:, output] * np.sign(weights[output])
            ranks = np.unique(signed, return_inverse=True)[1].tolist()
            for ours, theirs in zip(self._reached, other._reached, strict=True):
                if ours != theirs:
                    orders.append(f"(>= {self._value(ours, ranks)} {self._value(theirs, ranks)})")
        return self._script.all_of(self._script.define("Bool", order) for order in orders)

    def _ladders(self) -> dict[tuple[int, float], str]:
        """The formula of each threshold test, where each one implies the next on its input."""
        trees, below = self._trees, {}
        for column, value in enumerate(self._inputs):
            thresholds = np.unique(trees.threshold[(trees.column == column) & (trees.subset < 0)]).tolist()
            rungs = [self._algebra.at_most(value, threshold) for threshold in thresholds]
            for lower, upper in pairwise(dict.fromkeys(rungs)):
                self._script.require(negated(lower), upper)
            below.update({(column, threshold): rung for threshold, rung in zip(thresholds, rungs, strict=True)})
        return below

    def _goes_left(self, node: int) -> str:
        script, trees, column = self._script, self._trees, self._columns[node]
        value, subset = self._inputs[column], trees.subset[node]
        if subset < 0:
            test = self._below[column, float(trees.threshold[node])]
        else:
            members = np.flatnonzero(trees.subsets[subset]).tolist()
            test = script.any_of(self._algebra.compare("=", value, constant(code)) for code in members)
        return script.any_of([test, missing(value)]) if trees.missing_left[node] else test

    def _paths(self, root: int) -> dict[int, str]:
        """The nodes that may be reached, parents first."""
        clock.check()
        reached, pending = {root: TRUE}, [root]
        for node in pending:
            if self._columns[node] >= 0:
                left = self._goes_left(node)
                for child, test in ((self._left[node], left), (self._right[node], negated(left))):
                    if test != FALSE:
                        reached[child] = self._script.all_of([reached[node], test])
                        pending.append(child)
        return reached

    def _sum(self, weights: Floats) -> tuple[str, Fraction]:
        values = np.where(self._trees.column < 0, self._trees.value @ weights, 0.0)
        quantum = 2.0 ** (math.frexp(float(np.abs(values).max(initial=0)))[1] - tuning.SMT_LEAF_BITS)
        rounded = np.rint(values / quantum).astype(np.int64).tolist()
        total = self._script.total([self._value(reached, rounded) for reached in self._reached])
        base = sum(Fraction(b) * Fraction(w) for b, w in zip(self._trees.base.tolist(), weights.tolist(), strict=True))
        text = self._script.define("Real", f"(+ {numeral(base)} (* {numeral(quantum)} {total}))")
        return text, Fraction(quantum) * len(self._reached)

    def _value(self, reached: dict[int, str], values: list[int]) -> str:
        """The value of one tree. Two copies of a model share it where they read the same inputs."""
        leaves = tuple((formula, values[node]) for node, formula in reached.items() if self._columns[node] < 0)
        if len({value for _, value in leaves}) == 1:
            return numeral(leaves[0][1])
        return self._script.once(leaves, partial(self._bounded, reached, values))

    def _bounded(self, reached: dict[int, str], values: list[int]) -> str:
        clock.check()
        script, name = self._script, self._script.fresh("Real")
        for relation, extreme in ((">=", min), ("<=", max)):
            bound: dict[int, int] = {}
            for node in reversed(reached):
                if self._columns[node] < 0:
                    bound[node] = values[node]
                    continue
                children = [child for child in (self._left[node], self._right[node]) if child in reached]
                bound[node] = extreme(bound[child] for child in children)
                for child in children:
                    if bound[child] != bound[node]:
                        script.require(negated(reached[child]), f"({relation} {name} {numeral(bound[child])})")
            script.require(f"({relation} {name} {numeral(bound[next(iter(reached))])})")
        return name


class NetworkForm(Form):
    def __init__(self, algebra: Algebra, model: Network, inputs: Sequence[Symbolic], reach: Sequence[float]) -> None:
        self._algebra, self._script, self._model = algebra, algebra.script, model
        self.beyond_reach = self._script.any_of(
            algebra.compare(">", algebra.transform("abs", value), constant(Fraction(size)))
            for value, size in zip(inputs, reach, strict=True)
            if not (isinstance(value, Real) and (value.domain or value.is_feature))
        )
        self._inputs = {i: value for i, value in enumerate(inputs) if matters(model.contributions[i])}
        rows: dict[str, Floats] = defaultdict(lambda: np.zeros_like(model.bias), {"1.0": model.bias})
        for i, value in self._inputs.items():
            for number, row in self._contribution(model.contributions[i], value):
                rows[number] = rows[number] + row
        self._outputs = self._affine(list(rows), np.array(list(rows.values())))
        for weights, bias in model.layers:
            active = [self._script.define("Real", f"(ite (>= {h} 0.0) {h} 0.0)") for h in self._outputs]
            self._outputs = self._affine([*active, "1.0"], np.vstack([weights, bias]))

    def raw(self, weights: Floats) -> tuple[str, Fraction]:
        return self._affine(self._outputs, weights[:, None])[0], Fraction(0)

    def cell(self, codes: Floats) -> str:
        algebra, tests = self._algebra, []
        for i, value in self._inputs.items():
            code = float(codes[i])
            if code != code:
                tests.append(missing(value))
            else:
                tests += [
                    algebra.at_most(value, code),
                    negated(algebra.at_most(value, math.nextafter(code, -math.inf))),
                ]
        return self._script.all_of(tests)

    def alike(self, other: Form) -> str:
        assert isinstance(other, NetworkForm)
        pairs = [(value, other._inputs[i]) for i, value in self._inputs.items()]
        return self._script.all_of(self._algebra.compare("=", ours, theirs) for ours, theirs in pairs if ours != theirs)

    def dominates(self, other: Form, weights: Floats) -> str:
        """A linear model keeps its order when each input does, however close to its boundary both are."""
        assert isinstance(other, NetworkForm)
        if (signs := self._model.monotone(weights)) is None:
            return self.alike(other)
        relations = {1: ("=", ">"), -1: ("=", "<"), 0: ("=",)}
        return self._script.all_of(
            self._script.any_of(self._algebra.compare(r, ours, other._inputs[i]) for r in relations[int(signs[i])])
            for i, ours in self._inputs.items()
            if ours != other._inputs[i]
        )

    def _contribution(self, piecewise: Piecewise, value: Symbolic) -> list[tuple[str, Floats]]:
        """Numbers, each with the row of weights that it multiplies."""
        script, number = self._script, self._algebra.real(value).text
        edges = [
            FALSE,
            *(self._algebra.at_most(value, cut) for cut in piecewise.cuts.tolist()),
            negated(missing(value)),
        ]
        parts = []
        for (lower, upper), slope, offset in zip(pairwise(edges), piecewise.slope, piecewise.offset, strict=True):
            inside = script.all_of([negated(lower), upper])
            parts += [(script.choose("Real", inside, x, "0.0"), row) for x, row in ((number, slope), ("1.0", offset))]
        if piecewise.missing is not None:
            parts.append((script.choose("Real", missing(value), "1.0", "0.0"), piecewise.missing))
        return parts

    def _affine(self, numbers: Sequence[str], matrix: Floats) -> list[str]:
        clock.check()
        return [
            self._script.total(f"(* {numeral(w)} {x})" for x, w in zip(numbers, column, strict=True) if w)
            for column in matrix.T.tolist()
        ]
