"""Terms as symbolic values, clause by clause as in `formula/valuation.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Compare, Const, Not, Or, Predict, Score, Term, Var
from cfcheck.runtime import clock
from cfcheck.search.clauses import composed
from cfcheck.search.moves import exact_value
from cfcheck.search.smt.algebra import Algebra, Symbolic, constant, of_formula
from cfcheck.search.smt.predictions import Predictions
from cfcheck.search.smt.script import Script, negated


class Encoder:
    """`features` holds each feature's value. `at_origin` gives the literal for a term that reads none of
    them, such as `old(x)`, and may change from one scope of the script to the next."""

    def __init__(self, script: Script, features: Mapping[int, Symbolic], at_origin: Callable[[Term], Const]) -> None:
        self.script = script
        self.algebra = Algebra(script)
        self.predictions = Predictions(self.algebra)
        self._features = features
        self._at_origin = at_origin

    def truth(self, term: Term) -> str:
        return self.algebra.truth(self.value(term))

    def value(self, term: Term) -> Symbolic:
        memo = self.script.memo
        if term not in memo:
            # Shallow terms first, so that a long chain of equations needs no deep recursion.
            parts = subterms(term, stop=lambda part: part in memo or not part.reads)
            for part in sorted(parts, key=lambda part: part.depth):
                if part not in memo:
                    clock.check()
                    memo[part] = self._encoded(part)
        value: Symbolic = memo[term]
        return value

    def encode_lasting_parts(self, term: Term) -> None:
        """Encode all that is the same from every origin."""
        for part in subterms(term, stop=lambda part: len(part.levels) == 1 or not part.reads):
            if len(part.levels) == 1 and part.reads:
                self.value(part)

    def _encoded(self, term: Term) -> Symbolic:
        script, algebra = self.script, self.algebra
        if not term.reads:
            return constant(exact_value(self._at_origin(term)))
        match term:
            case Var(index):
                return self._features[index]
            case Compare(relation, left, right):
                self.predictions.compared(self.value(left), self.value(right))
                return of_formula(algebra.compare(relation, self.value(left), self.value(right)))
            case Not(body):
                return of_formula(negated(self.truth(body)))
            case And(terms):
                return of_formula(script.all_of(map(self.truth, terms)))
            case Or(terms):
                return of_formula(script.any_of(map(self.truth, terms)))
            case Predict(inputs=inputs):
                return self.predictions.outcome(term, [self.value(part) for part in inputs])
            case Score(prediction, label):
                return self.predictions.score(prediction, label)
        return composed(term, algebra, self.value)
