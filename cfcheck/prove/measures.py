"""Models of the logic of probability, and truth in them, in exact arithmetic and with no solver."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from cfcheck.formula.operators import Binary, Exactly, apply
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Alone, And, Chance, Compare, Const, If, Math, Not, Or, Term, Var, Would
from cfcheck.formula.values import RELATIONS

# A `Fraction`, or an `Algebraic` where a formula such as `P(a) * P(a) = 1/2` leaves no choice.
Real = Any


class _Reals(Exactly):
    """The reference arithmetic, but for division, where a root must not be taken for a fraction."""

    def combine(self, operation: Binary, left: Real, right: Real) -> Real:
        return left / right if operation == "/" else super().combine(operation, left, right)


@dataclass(frozen=True)
class MeasureModel:
    """`rules[ψ][u][v]` is the chance that world u, which has weight and fails ψ, has the counterpart v."""

    worlds: tuple[Mapping[str, bool], ...]
    weights: tuple[Real, ...]
    rules: Mapping[Term, Mapping[int, Mapping[int, Real]]]

    def is_coherent(self) -> bool:
        moves = [(antecedent, draw) for antecedent, rule in self.rules.items() for draw in rule.values()]
        distributions = [self.weights, *(tuple(draw.values()) for _, draw in moves)]
        return all(min(chances) >= 0 and sum(chances) == 1 for chances in distributions) and all(
            self.value(antecedent, target) for antecedent, draw in moves for target in draw
        )

    def value(self, term: Term, world: int = -1, counterpart: int = -1) -> Real:
        """The two worlds are those drawn by the enclosing `P`."""
        match term:
            case Const(value):
                return value
            case Var():
                return self.worlds[world][term.name]
            case Would(antecedent, consequent):
                return self.value(consequent, world if self.value(antecedent, world) else counterpart)
            case Chance(body, given):
                return self._weight(And((given, body))) / (1 if given is TRUE else self._weight(given))
        parts = [self.value(part, world, counterpart) for part in term.children]
        match term:
            case Alone():
                return parts[0]
            case Not():
                return not parts[0]
            case And():
                return all(parts)
            case Or():
                return any(parts)
            case If():
                return parts[1] if parts[0] else parts[2]
            case Compare(relation):
                return RELATIONS[relation](*parts)
        assert isinstance(term, Math)
        return apply(term.operation, parts, _Reals())

    def _weight(self, event: Term) -> Real:
        antecedents = [part.antecedent for part in subterms(event) if isinstance(part, Would)]
        total: Real = Fraction(0)
        for world, weight in enumerate(self.weights):
            if weight > 0:
                # The antecedents that one world fails are equivalent, so they share a draw.
                failed = (self.rules[each][world] for each in antecedents if not self.value(each, world))
                draw = next(failed, {world: 1})
                total += sum(weight * chance for other, chance in draw.items() if self.value(event, world, other))
        return total
