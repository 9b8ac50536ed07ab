"""Entailment in the logic of probability, as a question of real arithmetic.

The unknowns are the weight of each valuation and, for each antecedent, the weight that moves from each class of
worlds that fail it to each class that satisfies it. Every probability is a sum of these or a ratio of two
sums, and Z3 decides such formulas completely.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, assert_never

import z3

from cfcheck.formula.arrays import members
from cfcheck.formula.domains import BOOL
from cfcheck.formula.operators import Binary, Unary, apply
from cfcheck.formula.rewrite import bottom_up, subterms
from cfcheck.formula.terms import (
    TRUE,
    And,
    Chance,
    Compare,
    Const,
    If,
    Math,
    Modal,
    Not,
    Old,
    Or,
    Term,
    Trait,
    Var,
    Would,
)
from cfcheck.formula.values import RELATIONS
from cfcheck.prove.algebraic import Algebraic, exact
from cfcheck.prove.measures import MeasureModel, Real
from cfcheck.prove.premises import Proof, proof
from cfcheck.prove.valuations import Valuations, arrows
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, InputError, Undecided

NO_SUCH_NUMBER = "the logic of probability has only numbers, `P`, `+ - * /`, `abs`, `min` and `max`"


def prove(premises: Sequence[Term], conclusion: Term) -> Proof | MeasureModel:
    problem = ProbabilityEncoding(premises, conclusion)
    if (model := problem.countermodel()) is None:
        return proof(len(premises), problem.clash)
    if not (model.is_coherent() and model.value(And((*problem.premises, Not(problem.subject))))):
        raise Undecided("the solver's countermodel did not survive an exact replay")
    return model


def _unlifted(term: Term) -> Term:
    """`ψ □→ [α] φ` arrives as `ψ □→ old(P(ψ □→ φ)) <= α`. There is always a counterpart, so the arrow is idle."""
    if isinstance(term, Would) and term.consequent.has(Trait.PROBABILITY):
        return term.consequent
    return term.body if isinstance(term, Old) else term


class _Ratio(NamedTuple):
    """A number with a positive denominator. Clearing these keeps `P(b | a) >= 0.9` linear."""

    above: Any
    below: Any


class _Ratios:
    """Arithmetic on ratios of Z3's terms."""

    def constant(self, value: Fraction, like: _Ratio) -> _Ratio:
        return _Ratio(z3.RealVal(str(value), like.above.ctx), z3.RealVal(1, like.above.ctx))

    def transform(self, operation: Unary, value: _Ratio) -> _Ratio:
        match operation:
            case "negate":
                return _Ratio(-value.above, value.below)
            case "abs":
                return _Ratio(z3.Abs(value.above), value.below)
            case "floor":
                raise InputError(NO_SUCH_NUMBER)
        assert_never(operation)

    def combine(self, operation: Binary, left: _Ratio, right: _Ratio) -> _Ratio:
        first, second, below = _aligned(left, right)
        match operation:
            case "+" | "-":
                return _Ratio(first + second if operation == "+" else first - second, below)
            case "*":
                return _Ratio(left.above * right.above, z3.simplify(left.below * right.below))
            case "/":
                return _Ratio(z3.If(second > 0, first, -first), z3.simplify(z3.Abs(second)))
            case "min" | "max":
                return _Ratio(z3.If(first < second if operation == "min" else first > second, first, second), below)
        assert_never(operation)


def _aligned(left: _Ratio, right: _Ratio) -> tuple[Any, Any, Any]:
    """Two numerators over one denominator."""
    if left.below.eq(right.below):
        return left.above, right.above, left.below
    return left.above * right.below, right.above * left.below, z3.simplify(left.below * right.below)


class ProbabilityEncoding:
    """The models of some premises in which the `subject`, a formula or a number, has a value.

    The unknowns are the valuations' weights and then the flows. `balances` pairs the flows that leave each class of
    worlds with the weights of that class, which have the same sum.
    """

    def __init__(self, premises: Sequence[Term], subject: Term) -> None:
        *premises, subject = (bottom_up(term, _unlifted) for term in (*premises, subject))
        self.premises, self.subject = premises, subject
        self._context = z3.Context()
        self._zero, self._one = self._number(0), self._number(1)
        parts = subterms(And((*premises, subject)), lambda term: isinstance(term, Chance))
        chances = [part for part in parts if isinstance(part, Chance)]
        self._events = [event for chance in chances for event in (And((chance.given, chance.body)), chance.given)]
        self._valuations = Valuations(self._events)
        self.worlds = len(self._valuations.model)
        self._flows: dict[tuple[int, int, int], int] = {}
        self.balances: list[tuple[list[int], list[int]]] = []
        for antecedent, moves in self._valuations.moves.items():
            for source in moves.sources:
                for target in moves.targets:
                    self._flows[antecedent, source, target] = self.worlds + len(self._flows)
                self.balances.append(([self._flows[antecedent, source, to] for to in moves.targets], members(source)))
        names = [*(f"w{world}" for world in range(self.worlds)), *(f"f{flow}" for flow in range(len(self._flows)))]
        self.unknowns = [z3.Real(name, self._context) for name in names]
        self._axioms = [self._sum(range(self.worlds)) == 1]
        self._axioms += [self._sum(flows) == self._sum(weights) for flows, weights in self.balances]
        self._axioms += [unknown >= self._zero for unknown in self.unknowns]
        self._premises = [z3.And(*self._statement(premise)) for premise in premises]
        self._claim, *conditions = self._statement(subject)
        self._axioms += conditions
        if conditions and self._solve([]) is None:
            raise InputError("no model gives every condition a positive weight and every divisor a value other than 0")

    def solution(self, formula: Term = TRUE, effort: int = 0) -> list[Real] | None:
        """The unknowns' values in a model of the premises and a formula that has no new events."""
        return self._solve([*self._premises, *self._statement(formula)], effort)

    def fixes(self, factors: Mapping[int, Fraction], value: Fraction, effort: int) -> bool:
        """Whether this much effort proves that a sum of unknowns has this value in every model of the premises."""
        total = z3.Sum([self._number(factor) * self.unknowns[position] for position, factor in factors.items()])
        try:
            return self._solve([*self._premises, total != self._number(value)], effort) is None
        except Declined:
            return False

    def countermodel(self) -> MeasureModel | None:
        facts = [*self._premises, z3.Not(self._claim)]
        values = self._solve(facts)
        return None if values is None else self._model(self._simplified(facts, values))

    def clash(self, premises: Sequence[int], denied: bool) -> list[int] | None:
        facts = [self._premises[index] for index in premises]
        return list(premises) if self._solve([*facts, z3.Not(self._claim)] if denied else facts) is None else None

    def _solve(self, facts: list[Any], effort: int = 0) -> list[Real] | None:
        """The unknowns' values. A solver is used once, since only then is Z3 complete for products."""
        clock.check()
        solver = z3.Solver(ctx=self._context)
        solver.set(timeout=int(min(1000 * clock.remaining() + 1, 2**31)), rlimit=effort)
        solver.add(*self._axioms, *facts)
        answer = solver.check()
        if answer == z3.unknown:
            clock.check()
            if "keyboard" in solver.reason_unknown():  # Z3 catches Ctrl-C itself.
                raise KeyboardInterrupt
            raise Declined(f"Z3 gave up ({solver.reason_unknown()})")
        if answer == z3.unsat:
            return None
        model = solver.model()
        return [exact(model.eval(unknown, model_completion=True)) for unknown in self.unknowns]

    def _simplified(self, facts: list[Any], values: list[Real]) -> list[Real]:
        """A solution with few worlds and small denominators, by fixing one unknown at a time."""
        pinned = [*facts, *(unknown == 0 for unknown, value in zip(self.unknowns, values, strict=True) if value == 0)]
        attempts = tuning.SIMPLIFYING_ATTEMPTS * 16 // max(16, len(values))
        with suppress(Undecided), clock.TimeLimit(clock.remaining() / 2):
            for index in [index for index, value in enumerate(values) if value != 0]:
                for guess in _simple_values(values[index]):
                    pin = self.unknowns[index] == self._number(guess)
                    if (attempts := attempts - 1) < 0:
                        return values
                    if found := (
                        values if values[index] == guess else self._solve([*pinned, pin], tuning.SIMPLIFYING_EFFORT)
                    ):
                        values = found
                        pinned.append(pin)
                        break
        return values

    def _model(self, values: list[Real]) -> MeasureModel:
        valuations, weights = self._valuations, values[: self.worlds]
        rules: dict[int, dict[int, dict[int, Real]]] = {antecedent: {} for antecedent in valuations.moves}
        for (antecedent, source, target), flow in zip(self._flows, values[len(weights) :], strict=True):
            if flow > 0:
                movers = [world for world in members(source) if weights[world] > 0]
                chance = flow / sum(weights[world] for world in movers)
                arrival = max(members(target), key=lambda world: weights[world] > 0)
                for world in movers:
                    rules[antecedent].setdefault(world, {})[arrival] = chance
        reached = {world for rule in rules.values() for draw in rule.values() for world in draw}
        kept = [world for world, weight in enumerate(weights) if weight > 0 or world in reached]
        number = {world: index for index, world in enumerate(kept)}
        return MeasureModel(
            tuple(map(valuations.model.valuation, kept)),
            tuple(weights[world] for world in kept),
            {
                arrow.antecedent: {
                    number[world]: {number[other]: chance for other, chance in draw.items()}
                    for world, draw in sorted(rules[valuations.where(arrow.antecedent)].items())
                }
                for event in self._events
                for arrow in arrows(event)
            },
        )

    def _statement(self, formula: Term) -> list[Any]:
        """The formula, then the conditions under which it has a value."""
        conditions: list[Any] = []
        known: dict[Term, Any] = {}

        def read(term: Term) -> Any:
            if term not in known:
                clock.check()
                parts = [] if isinstance(term, Modal) else [read(part) for part in term.children]
                known[term] = self._truth(term, parts) if term.sort == BOOL else self._ratio(term, parts, conditions)
            return known[term]

        return [read(formula), *conditions]

    def _truth(self, term: Term, parts: list[Any]) -> Any:
        match term:
            case Const():
                return z3.BoolVal(term is TRUE, self._context)
            case Not():
                return z3.Not(*parts)
            case And():
                return z3.And(*parts)
            case Or():
                return z3.Or(*parts)
            case If():
                return z3.If(*parts)
            case Compare(relation, left):
                return parts[0] == parts[1] if left.sort == BOOL else RELATIONS[relation](*_aligned(*parts)[:2])
        what = f"`{term.name}`" if isinstance(term, Var) else "this formula"
        raise InputError(
            f"{what} is outside `P`, but the logic of probability only compares probabilities",
            hint="for a certainty, write `P(…) = 1`",
        )

    def _ratio(self, term: Term, parts: list[Any], conditions: list[Any]) -> _Ratio:
        match term:
            case Const(Fraction() as value):
                return _Ratio(self._number(value), self._one)
            case Chance(body, given):
                below = self._one if given is TRUE else self._weight(given)
                conditions += [] if given is TRUE else [below > 0]
                return _Ratio(self._weight(And((given, body))), below)
            case If():
                first, second, below = _aligned(*parts[1:])
                return _Ratio(z3.If(parts[0], first, second), below)
            case Math(operation):
                conditions += [divisor.above != 0 for divisor in parts[1:] if operation == "/"]
                return apply(operation, parts, _Ratios())
        raise InputError(NO_SUCH_NUMBER)

    def summands(self, event: Term) -> list[int]:
        """The positions of the unknowns whose sum is the probability of the event."""
        valuations = self._valuations
        unmoved, moved = valuations.staying(event), []
        for antecedent in valuations.antecedents(event):
            unmoved &= antecedent
            moves = valuations.moves[antecedent]
            for target in moves.targets:
                occurs = valuations.arriving(event, antecedent, target)
                moved += [self._flows[antecedent, source, target] for source in moves.sources if source & occurs]
        return [*members(unmoved), *moved]

    def _weight(self, event: Term) -> Any:
        return z3.simplify(self._sum(self.summands(event)))

    def _sum(self, positions: Iterable[int]) -> Any:
        return z3.Sum(self._zero, *(self.unknowns[position] for position in positions))

    def _number(self, value: Fraction | int) -> Any:
        return z3.RealVal(str(value), self._context)


def _simple_values(value: Real) -> Iterator[Fraction]:
    near = value.nearby() if isinstance(value, Algebraic) else value
    roundings = [near.limit_denominator(largest) for largest in (4, 10, 100, 10**4, 10**8)]
    yield from dict.fromkeys([Fraction(0), Fraction(1), Fraction(1, 2), *roundings, near])
