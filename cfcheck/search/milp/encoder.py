"""Terms as piecewise linear values, clause by clause as in `formula/valuation.py`."""

from __future__ import annotations

from collections.abc import Mapping

from cfcheck.classifiers.forms import Network
from cfcheck.formula import build
from cfcheck.formula.domains import NUMBER, decimal
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import And, Compare, Not, Or, Predict, Score, Term, Trait, Var
from cfcheck.formula.values import MIRRORED
from cfcheck.search.clauses import composed
from cfcheck.search.milp.algebra import Algebra, Pieces, beyond_a_program, constant, of_literal
from cfcheck.search.milp.networks import Use
from cfcheck.search.milp.program import ONE, ZERO, Linear, Program, total
from cfcheck.search.moves import Moves, exact_value

_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Encoder:
    """`features` holds the values of those that can move. Whatever reads none of them is a constant."""

    def __init__(self, program: Program, moves: Moves, features: Mapping[int, Pieces]) -> None:
        self.algebra = Algebra(program)
        self.uses: dict[Predict, Use] = {}
        self._program, self._moves, self._features = program, moves, features
        self._values: dict[Term, Pieces] = {}

    def require(self, term: Term) -> None:
        # The rules go first, since they tighten the bounds of the ReLUs.
        for part in sorted(build.required(term), key=lambda part: part.has(Trait.TRAINED)):
            self._program.require(self.truth(part))

    def truth(self, term: Term) -> Linear:
        return self.algebra.truth(self.value(term))

    def value(self, term: Term) -> Pieces:
        if term not in self._values:
            self._values[term] = self._encoded(term)
        return self._values[term]

    def _is_fixed(self, term: Term) -> bool:
        return term.reads.isdisjoint(self._features)

    def _encoded(self, term: Term) -> Pieces:
        program, algebra = self._program, self.algebra
        if self._is_fixed(term):
            return constant(exact_value(self._moves.at_origin(term)))
        match term:
            case Var(index):
                return self._features[index]
            case Compare(relation, left, right) if self._is_score(left) or self._is_score(right):
                return of_literal(self._compare_score(relation, left, right))
            case Compare(relation, left, right):
                return of_literal(algebra.compare(relation, self.value(left), self.value(right)))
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

    def _use(self, term: Predict) -> Use:
        if term not in self.uses:
            assert isinstance(term.model, Network)
            self.uses[term] = Use(self.algebra, term.model, term.inputs, [self.value(part) for part in term.inputs])
        return self.uses[term]

    def _labels(self, use: Use) -> Pieces:
        copies = [other for other in self.uses.values() if other.model is use.model and other.labels]
        use.labels = self._program.one_of(len(use.model.classes or ()))
        for label, flag in enumerate(use.labels):
            use.confine(flag, use.head.label_region(label))
        for other in copies:
            alike = use.alike(other)
            for ours, theirs in zip(use.labels, other.labels, strict=True):
                self._program.bound(alike + ours - theirs, high=1)
        return [(flag, Linear.of(label)) for label, flag in enumerate(use.labels)]

    def _is_score(self, term: Term) -> bool:
        return isinstance(term, Score | Predict) and term.sort is NUMBER and not self._is_fixed(term)

    def _score(self, term: Term) -> tuple[Use, int | None]:
        assert isinstance(term, Score | Predict)
        return (self._use(term.prediction), term.label) if isinstance(term, Score) else (self._use(term), None)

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
                for flag, side in ((holds, relation), (ONE - holds, _OPPOSITE[relation])):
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
        program.implies_at_most(below, lead, directions[0].slack + directions[1].slack)
        program.bound(below + lower.alike(upper), high=1)
        lower.depths.append((below, lead * -1))
        return below
