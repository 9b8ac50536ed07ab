"""Terms as piecewise linear values, clause by clause as in `formula/valuation.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache

from cfcheck.classifiers.forms import Network
from cfcheck.classifiers.heads import Link
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import NUMBER, decimal
from cfcheck.formula.lines import summands
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import (
    And,
    Compare,
    Const,
    Math,
    Not,
    Or,
    Predict,
    Score,
    Term,
    Trait,
    Var,
    output_of,
)
from cfcheck.formula.values import MIRRORED
from cfcheck.search.clauses import composed
from cfcheck.search.inputs import OPPOSITE
from cfcheck.search.milp.algebra import Algebra, Pieces, beyond_a_program, constant, of_literal
from cfcheck.search.milp.networks import Use
from cfcheck.search.milp.pairs import ComparedScore, bound_differences, leads
from cfcheck.search.milp.program import ONE, ZERO, Linear, MixedProgram, total
from cfcheck.search.milp.sums import Ball
from cfcheck.search.moves import Moves, exact_value


class Encoder:
    """`features` holds the values of those that can move. Whatever reads none of them is a constant."""

    def __init__(
        self, program: MixedProgram, moves: Moves, features: Mapping[int, Pieces], ball: Callable[[], Ball]
    ) -> None:
        self._ball = ball
        self.algebra = Algebra(program)
        self.uses: dict[Predict, Use] = {}
        self._program, self._moves, self._features = program, moves, features
        self.value = cache(self._encoded)
        self._less: dict[tuple[Term, Term], Linear] = {}

    def require(self, term: Term) -> None:
        # The rules go first, since they tighten the bounds of the ReLUs.
        for part in sorted(build.required(term), key=lambda part: part.has(Trait.TRAINED)):
            self._program.require(self.truth(part))

    def truth(self, term: Term) -> Linear:
        return self.algebra.truth(self.value(term))

    def _is_fixed(self, term: Term) -> bool:
        return term.reads.isdisjoint(self._features)

    def _encoded(self, term: Term) -> Pieces:
        program, algebra = self._program, self.algebra
        if self._is_fixed(term):
            return constant(exact_value(self._moves.at_origin(term)))
        match term:
            case Var(index):
                return self._features[index]
            case Compare(relation, left, right) if relation != "=" and (gap := self._gap(left, right)):
                return of_literal(self._compare_gap(relation, *gap))
            case Compare(relation, left, right) if self._is_score(left) or self._is_score(right):
                return of_literal(self._compare_score(relation, left, right))
            case Compare(relation, left, right):
                return of_literal(self._compare(relation, left, right))
            case Not(body):
                return of_literal(ONE - self.truth(body))
            case And(terms):
                return of_literal(program.all_of(map(self.truth, terms)))
            case Or(terms):
                return of_literal(program.any_of(map(self.truth, terms)))
            case Predict() if term.sort is not NUMBER:
                return self._labels(self._use(term))
            case Predict() | Score():
                raise beyond_a_program("arithmetic on a score")
        return composed(term, algebra, self.value)

    def _compare(self, relation: str, left: Term, right: Term) -> Linear:
        """Without a grain, 0 allows both outcomes. So comparisons of the same two real numbers share their literals."""
        match self.value(left), self.value(right):
            case [(_, Linear() as a)], [(_, Linear() as b)] if (a - b).grain is None:
                if relation == "=":
                    return self._program.all_of(self._compare(side, left, right) for side in ("<=", ">="))
                if relation in ("<=", ">="):
                    return ONE - self._compare(OPPOSITE[relation], left, right)
                pair, excess = ((left, right), a - b) if relation == "<" else ((right, left), b - a)
                if pair not in self._less:
                    self._less[pair] = self._program.negative(excess, False)
                    self._program.bound(self._less[pair] + self._less.get(pair[::-1], ZERO), high=1)
                return self._less[pair]
        return self.algebra.compare(relation, self.value(left), self.value(right))

    def _ordered(self, upper: Use, lower: Use, weights: Floats | None) -> Linear:
        """A literal by which the first's outputs are at least the second's along the weights, even as rounded."""
        # A last step that we cannot repeat, such as ONNX's sigmoid, may dip in its last digit.
        is_exact = isinstance(upper.head, Link) and not upper.head.fuzz
        signs = upper.model.monotone(weights) if weights is not None and is_exact else None
        literals = []
        for i, value in upper.inputs.items():
            if value is not lower.inputs[i]:
                pair = upper.terms[i], lower.terms[i]
                literals.append(self._compare("=", *pair))
                if signs is not None and signs[i]:
                    in_order = self._compare(">=" if signs[i] > 0 else "<=", *pair)
                    literals[-1] = self._program.any_of([literals[-1], in_order])
        return self._program.all_of(literals)

    def _use(self, term: Predict) -> Use:
        if term not in self.uses:
            assert isinstance(term.model, Network)
            inputs = [self.value(part) for part in term.inputs]
            use = Use(self._program, term.model, term.inputs, inputs, self._ball)
            if first := next(
                (other for other in self.uses.values() if other.layers and other.model is use.model), None
            ):
                bound_differences(self._program, use, first)
            self.uses[term] = use
        return self.uses[term]

    def _labels(self, use: Use) -> Pieces:
        copies = [other for other in self.uses.values() if other.model is use.model and other.labels]
        use.labels = self._program.one_of(len(use.model.classes or ()))
        for label, flag in enumerate(use.labels):
            use.confine(flag, use.head.label_region(label))
        for other in copies:
            match use.head.label_region(1) if len(use.labels) == 2 else None:
                case [[side]]:
                    for upper, lower in ((use, other), (other, use)):
                        ordered = self._ordered(upper, lower, side.weights)
                        self._program.bound(ordered + lower.labels[1] - upper.labels[1], high=1)
                case _:
                    alike = self._ordered(use, other, None)
                    for ours, theirs in zip(use.labels, other.labels, strict=True):
                        self._program.bound(alike + ours - theirs, high=1)
        return [(flag, Linear.of(label)) for label, flag in enumerate(use.labels)]

    def _is_score(self, term: Term) -> bool:
        return isinstance(term, Score | Predict) and term.sort is NUMBER and not self._is_fixed(term)

    def _score(self, term: Term) -> ComparedScore:
        use, label = output_of(term)
        return ComparedScore(self._use(use), label)

    def _gap(self, left: Term, right: Term) -> tuple[Term, Term, Fraction] | None:
        """Two scores and a number, if arithmetic compares the first less the second with that."""
        if not any(isinstance(side, Math) and side.has(Trait.TRAINED) for side in (left, right)):
            return None
        signed = list(summands(Math("-", (left, right))))
        numbers = [-sign * t.value for t, sign in signed if isinstance(t, Const) and isinstance(t.value, Fraction)]
        scores = {sign: term for term, sign in signed if self._is_score(term)}
        is_gap = len(scores) == 2 and len(signed) == len(numbers) + 2
        return (scores[1], scores[-1], sum(numbers, Fraction(0))) if is_gap else None

    def _compare_gap(self, relation: str, first: Term, second: Term, gap: Fraction) -> Linear:
        if not gap:
            return self._compare_score(relation, first, second)
        ahead, behind, reached = self._score(first), self._score(second), self._program.flag()
        for literal, sides in ((reached, (ahead, behind, gap)), (ONE - reached, (behind, ahead, -gap))):
            depths = list(leads(sides[0], sides[1], nearest_float(sides[2])))
            for depth in depths:
                self._program.implies_at_most(literal, depth * -1, 0)
            ahead.use.depths.append((literal, depths[0]))
        # At the gap itself either outcome is allowed, so strictness is left to the evaluator.
        return reached if relation in (">", ">=") else ONE - reached

    def _compare_score(self, relation: str, score: Term, other: Term) -> Linear:
        if not self._is_score(score):
            return self._compare_score(MIRRORED[relation], other, score)
        if relation == "=":
            return self._program.all_of(self._compare_score(side, score, other) for side in ("<=", ">="))
        if self._is_score(other):
            lower, upper = (score, other) if relation in ("<", ">=") else (other, score)
            below = self._is_below(*self._score(lower), *self._score(upper))
            return below if relation in ("<", ">") else ONE - below
        use, label = self._score(score)
        outcomes = []
        for literal, part in self.value(other):
            if part is not None and part.terms:
                raise beyond_a_program("a comparison of a score with a feature")
            holds = ZERO
            if part is not None:
                # A score is a float, so it cannot lie strictly between the bound and the bound's own float.
                code = nearest_float(part.constant)
                exact = decimal(code) == part.constant
                holds = self._program.flag()
                for flag, side in ((holds, relation), (ONE - holds, OPPOSITE[relation])):
                    use.confine(flag, use.head.score_region(label, side if exact else f"{side[0]}=", code))
            outcomes.append(self._program.all_of([literal, holds]))
        return total(outcomes)

    def _is_below(self, lower: Use, label: int | None, upper: Use, other_label: int | None) -> Linear:
        """Scores that differ do so in the order of the raw outputs, but equal ones say nothing about those."""
        directions = lower.head.direction(label), upper.head.direction(other_label)
        if lower.model is not upper.model or label != other_label or directions[0] is None or directions[1] is None:
            raise beyond_a_program("this comparison of scores")
        program, weights = self._program, directions[0].weights
        below, lead = program.flag(), lower.raw(weights) - upper.raw(weights)
        program.implies_at_most(below, lead, slack := directions[0].slack + directions[1].slack)
        program.bound(below + self._ordered(lower, upper, weights), high=1)
        lower.depths.append((below, Linear.of(slack) - lead))
        return below
