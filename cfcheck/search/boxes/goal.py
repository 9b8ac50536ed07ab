"""From a goal to its graph."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from functools import cache

import numpy as np

from cfcheck.formula import build, lines, rewrite
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, Categories, decimal, encode
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import (
    And,
    Changes,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Not,
    Old,
    Or,
    Predict,
    Score,
    Term,
    Trait,
    Var,
)
from cfcheck.formula.values import MIRRORED, RELATIONS
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.boxes import arithmetic, models
from cfcheck.search.boxes.graph import ABOVE, BELOW, EQUAL, JUDGED, UNCHANGED, Gate, GateGraph
from cfcheck.search.moves import Moves
from cfcheck.search.protocol import Bounds, Problem

_STANDINGS = {"=": UNCHANGED, "<": BELOW, "<=": BELOW | EQUAL, ">": ABOVE, ">=": ABOVE | EQUAL}


class Goal:
    """A feature is compared with its own old value in the kernel. The other terms that read only the origin
    are `givens`: they become literals, so there is a graph for each combination of their values."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._pinned = problem, Bounds.freeing([], len(problem.features))
        parts = rewrite.subterms(problem.goal, lambda part: not part.reads or _versus_old(part) is not None)
        self.givens = tuple(part for part in parts if not part.reads and not isinstance(part, Const))
        corner = np.array([feature.domain.at(np.zeros(1))[0] for feature in problem.features])
        self._first = self.read_givens(corner)
        self._first_graph = self._compile(self._first, False)

    def read_givens(self, origin: Floats) -> tuple[Const, ...]:
        return tuple(map(Moves(self._problem, origin, self._pinned).at_origin, self.givens))

    def graph(self, givens: tuple[Const, ...], stairs: bool) -> GateGraph:
        return self._first_graph if givens == self._first and not stairs else self._compile(givens, stairs)

    def _compile(self, givens: tuple[Const, ...], stairs: bool) -> GateGraph:
        literals = dict(zip(self.givens, givens, strict=True))

        @cache
        def settled(term: Term) -> Term:
            return literals.get(term) or (term if _versus_old(term) else term.map(settled))

        translation = _Translation(self._problem, stairs)
        graph = translation.graph
        goal = rewrite.simplify(settled(self._problem.goal)) if givens else self._problem.goal
        graph.root = models.screened(graph, graph.propagated(translation.formula(goal)))
        return graph


def _versus_old(term: Term) -> tuple[Var, str] | None:
    """The feature and the relation, if the term compares a feature with its own old value."""

    def unranked(side: Term) -> Term:
        if isinstance(side, Math) and side.operation == "rank":
            return unranked(side.terms[0])
        return Old(unranked(side.body)) if isinstance(side, Old) else side

    if isinstance(term, Compare):
        left, right = unranked(term.left), unranked(term.right)
        for new, old, relation in ((left, right, term.relation), (right, left, MIRRORED[term.relation])):
            if isinstance(new, Var) and isinstance(old, Old) and old.body is new:
                return new, relation
    return None


class _Translation:
    def __init__(self, problem: Problem, stairs: bool) -> None:
        self._problem = problem
        self.graph = GateGraph(problem.features, stairs)
        self.formula = cache(self._formula)
        self._bounds: dict[int, dict[Term, Fraction]] = defaultdict(dict)

    def _formula(self, term: Term) -> int:
        """The gate for the term's being true."""
        graph = self.graph
        term = build.inward(term)
        term, holds = (term.body, False) if isinstance(term, Not) else (term, True)
        match term:
            case And(terms) | Or(terms):
                return (graph.every if isinstance(term, And) else graph.some)(map(self.formula, terms))
            case If(condition, then, otherwise):
                return self._choice(condition, self.formula(then), self.formula(otherwise))
            case Compare(relation, left, right) if _needs_cases(term):
                return self._cases(relation, left, right, holds)
            case Compare(relation, left, right):
                gate = self._comparison(relation, left, right)
            case Keep(kept):
                gate = graph.every(self._unchanged(kept))
            case _:
                gate = self._among(term, {1})
        return gate if holds else graph.negation(gate)

    def _choice(self, condition: Term, then: int, otherwise: int) -> int:
        branches = ((self.formula(condition), then), (self.formula(Not(condition)), otherwise))
        return self.graph.some(map(self.graph.every, branches))

    def _unchanged(self, features: Iterable[Var]) -> list[int]:
        return [self.graph.versus_old(feature, UNCHANGED) for feature in features]

    def _cases(self, relation: str, left: Term, right: Term, holds: bool) -> int:
        """A comparison of two categorical terms. Each case is a conjunction, in which models can be screened."""
        assert isinstance(left.sort, Categories)
        if left.sort.size > tuning.BOX_CATEGORIES:
            raise Declined("it cannot compare two terms of so many categories")
        cases = []
        for value in range(left.sort.size + 1):
            other = self._among(right, _related(MIRRORED[relation], value, left.sort.size))
            cases.append([self._among(left, {value}), other if holds else self.graph.negation(other)])
        return self.graph.some(map(self.graph.every, cases))

    def _among(self, term: Term, values: set[int]) -> int:
        """The gate for a categorical term's having one of these loose values."""
        graph, sort = self.graph, term.sort
        assert isinstance(sort, Categories)
        match term:
            case Const():
                return graph.true if _loose(term) in values else graph.false
            case Var():
                return graph.among(term, values)
            case If(condition, then, otherwise):
                return self._choice(condition, self._among(then, values), self._among(otherwise, values))
            case Predict():
                return graph.some(models.label(graph, term, label) for label in sorted(values - {sort.size}))
            case Not() | And() | Or() | Compare() | Keep():
                return graph.some(self.formula(term if value else Not(term)) for value in sorted(values - {BOOL.size}))
        raise Declined("a category is computed from a model")

    def _comparison(self, relation: str, left: Term, right: Term) -> int:
        graph = self.graph
        term = Compare(relation, left, right)
        if found := _versus_old(term):
            return graph.versus_old(found[0], _STANDINGS[found[1]])
        match left, right:
            case _, Const() if isinstance(left.sort, Categories):
                return self._among(left, _related(relation, _loose(right), left.sort.size))
            case Changes() | Predict() | Score(), Const(None):
                return graph.false
            case Changes() | Predict() | Score(), Const(Fraction() as bound):
                return self._bounded(relation, left, bound)
            case Math("-", (Predict() | Score(), Predict() | Score())), Const(Fraction() as bound):
                return self._bounded(relation, left, bound)
            case Predict() | Score(), Predict() | Score():
                return models.contest(graph, relation, left, right)
            case If(condition, then, otherwise), Const():
                branches = (rewrite.simplify(Compare(relation, side, right)) for side in (then, otherwise))
                return self._choice(condition, *map(self.formula, branches))
            case Var(), Var():
                return self._ordered(relation, left, right)
            case Var(), Const(None):
                return graph.absent(left) if relation == "=" else graph.false
        gate = self._of_one_feature(term) if len(term.levels) == len(term.reads) == 1 else None
        if gate is None:
            outcome = graph.among(arithmetic.variable(graph, term), {1})
            gate = graph.add(Gate(JUDGED, (outcome,), term=term))
        return gate

    def _bounded(self, relation: str, left: Term, bound: Fraction) -> int:
        graph = self.graph
        if relation == "=":
            return graph.every(self._bounded(side, left, bound) for side in ("<=", ">="))
        if relation[0] == "<":
            return graph.negation(self._bounded(">=" if relation == "<" else ">", left, bound))
        if isinstance(left, Changes):
            changed = map(graph.negation, self._unchanged(left.features))
            return graph.at_least(math.floor(bound) + 1 if relation == ">" else math.ceil(bound), changed)
        if isinstance(left, Predict | Score):
            return models.exceeds(graph, left, relation, bound)
        return models.lead(graph, relation, left.children[0], left.children[1], bound)

    def _ordered(self, relation: str, left: Var, right: Var) -> int:
        graph = self.graph
        if relation == "=":
            equal = graph.every([graph.order(left, right, False), graph.order(right, left, False)])
            return graph.some([equal, graph.every([graph.absent(left), graph.absent(right)])])
        smaller, larger = (left, right) if relation[0] == "<" else (right, left)
        return graph.order(smaller, larger, len(relation) == 1)

    def _of_one_feature(self, term: Compare) -> int | None:
        """The exact set of values, if the feature is categorical or the comparison is linear."""
        features = self._problem.features
        feature = features[min(term.reads)]
        if term.has(Trait.TRAINED | Trait.PARTIAL):
            return None
        if isinstance(feature.domain, Categories):
            rows = np.zeros((feature.domain.size + 1, len(features)))
            rows[:, feature.index] = [*range(feature.domain.size), math.nan]
            truth = self._problem.holds(rows[0], rows, term)
            return self.graph.among(feature, np.flatnonzero(truth).tolist())
        line = lines.line(Math("-", (term.left, term.right)))
        if line is None or not line.slope:
            return None
        relation = term.relation if line.slope > 0 else MIRRORED[term.relation]
        both_missing = relation == "=" and term.left.reads and term.right.reads
        bound = -line.offset / line.slope
        if feature.index in self._problem.real:
            self._require_floats_suffice(feature, term, bound)
        return self.graph.among(feature, [0] if both_missing else [], *_codes(relation, bound))

    def _require_floats_suffice(self, feature: Var, term: Compare, bound: Fraction) -> None:
        """Boxes hold floats. Comparisons that single out a number between two, as `3 * x = 1` does, need Z3."""
        known = self._bounds[feature.index]
        others = [other for earlier, other in known.items() if earlier is not term] + [bound] * (term.relation == "=")
        known[term] = bound
        code = nearest_float(bound)
        for other in others if math.isfinite(code) else ():
            if abs(other - bound) < 2 * math.ulp(code) and not other == bound == decimal(code):
                raise Declined("comparisons single out a number that lies between two floats")


def _needs_cases(term: Compare) -> bool:
    literal = isinstance(term.left, Const) or isinstance(term.right, Const)
    return isinstance(term.left.sort, Categories) and not literal and _versus_old(term) is None


def _loose(literal: Const) -> int:
    assert isinstance(literal.of, Categories)
    return literal.of.size if literal.value is None else int(encode(literal.value, literal.of))


def _related(relation: str, value: int, size: int) -> set[int]:
    """The loose values that stand in the relation to this one."""
    if relation == "=":
        return {value}
    return {other for other in range(size) if value < size and RELATIONS[relation](other, value)}


def _codes(relation: str, bound: Fraction) -> tuple[float, float]:
    """The least and the greatest code whose number stands in the relation to the bound."""
    code = nearest_float(bound)
    number = decimal(code) if math.isfinite(code) else code
    low = code if RELATIONS[relation if relation == ">" else ">="](number, bound) else math.nextafter(code, math.inf)
    high = code if RELATIONS[relation if relation == "<" else "<="](number, bound) else math.nextafter(code, -math.inf)
    return -math.inf if relation[0] == "<" else low, math.inf if relation[0] == ">" else high
