"""Entailment over all acyclic causal models with the noise fixed: Halpern's recursive models.

A SAT solver guesses each variable's value under each intervention that the formula names. A guess comes from an acyclic
model exactly if the variables can be ordered so that each, wherever it is not set, is a function of the earlier ones.
Placing a variable only helps the others, so a greedy pass finds such an order if there is one. If there is none, the
solver learns the clauses about the order that its guess broke. Those are polynomially many, and few are needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise, product

import numpy as np

from cfcheck.formula.domains import BOOL
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Const, Modal, Not, Rule, Term, Trait, Would
from cfcheck.formula.valuation import Valuation
from cfcheck.prove.equations import Equations, Intervention, Mechanism, Signature, Solution, require_few
from cfcheck.prove.gates import NO, YES, Gates
from cfcheck.prove.premises import Proof, proof
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, TooLarge

# The settings of the variables that one comparison reads.
MOST_SETTINGS = 65_536

_Pairs = list[tuple[Intervention, Intervention]]


def prove(premises: Sequence[Term], conclusion: Term, signature: Signature) -> Proof | Equations:
    problem = _CausalEncoding(premises, conclusion, signature)
    return problem.countermodel() or proof(len(premises), problem.clash)


class _CausalEncoding:
    def __init__(self, premises: Sequence[Term], conclusion: Term, signature: Signature) -> None:
        _require_causal(And((*premises, conclusion)))
        self._signature, self._gates = signature, Gates()
        # Under each intervention, the position of each variable's value in binary.
        self._bits: dict[Intervention, list[list[int]]] = {}
        self._readers: dict[Intervention, Callable[[Term], int]] = {}
        self._precedence: dict[tuple[int, int], int] = {}
        self._learnt: set[tuple[int, Intervention, Intervention]] = set()
        self._satisfying = cache(self._settings_that_satisfy)
        *self._premises, self._denial = (
            self._literal(_with_guards_whole(formula), signature.nothing) for formula in (*premises, Not(conclusion))
        )

    def countermodel(self) -> Equations | None:
        if (found := self._solve([*self._premises, self._denial])) is None:
            return None
        order, solutions = found
        mechanisms = {index: _mechanism(index, order[:place], solutions) for place, index in enumerate(order)}
        return Equations(self._signature, mechanisms)

    def clash(self, premises: Sequence[int], denied: bool) -> list[int] | None:
        if self._solve([*(self._premises[index] for index in premises), *[self._denial] * denied]):
            return None
        core = self._gates.core()
        return [index for index in premises if self._premises[index] in core]

    def _solve(self, assumptions: list[int]) -> tuple[list[int], dict[Intervention, Solution]] | None:
        """A causal order, and the solutions that fit it."""
        while self._gates.solve(assumptions):
            model = self._gates.model()
            solutions = {
                intervention: tuple(
                    values[sum((bit in model) << place for place, bit in enumerate(own))]
                    for values, own in zip(self._signature.values, bits, strict=True)
                )
                for intervention, bits in self._bits.items()
            }
            order, stuck = _causal_order(solutions)
            if not stuck:
                return order, solutions
            self._learn(stuck, solutions, model)
        return None

    def _learn(self, stuck: Mapping[int, _Pairs], solutions: Mapping[Intervention, Solution], model: set[int]) -> None:
        gates, indices = self._gates, range(len(self._signature.variables))
        fresh = [
            (index, *pair) for index, pairs in stuck.items() for pair in pairs if (index, *pair) not in self._learnt
        ]
        for index, one, other in fresh:
            clock.check()
            # A variable that neither intervention sets can differ only if an earlier variable does.
            differs = self._differs(index, one, other)
            reasons = {
                i: gates.all([self._before(i, index), self._differs(i, one, other)]) for i in indices if i != index
            }
            gates.require([-differs, *reasons.values()])
            # The earliest of those is one that they set differently. That follows, but the solver is slow to see it.
            gates.require([-differs, *(reason for i, reason in reasons.items() if one[i] != other[i])])
        self._learnt.update(fresh)
        if fresh:
            return
        # The guess obeys those clauses, so each stuck variable has a stuck one before it, and the order has a cycle.
        path = [next(iter(stuck))]
        while path[-1] not in path[:-1]:
            one, other = (solutions[intervention] for intervention in stuck[path[-1]][0])
            earlier = (i for i in stuck if i != path[-1] and one[i] != other[i])
            path.append(next(i for i in earlier if self._before(i, path[-1]) in model))
        first, *rest = path[path.index(path[-1]) : -1]
        for second, third in pairwise(rest):
            gates.require([-self._before(third, second), -self._before(second, first), self._before(third, first)])

    def _before(self, one: int, other: int) -> int:
        if one > other:
            return -self._before(other, one)
        if (one, other) not in self._precedence:
            self._precedence[one, other] = self._gates.variable()
        return self._precedence[one, other]

    def _differs(self, index: int, one: Intervention, other: Intervention) -> int:
        pairs = zip(self._bits[one][index], self._bits[other][index], strict=True)
        return self._gates.any([self._gates.choice(left, -right, right) for left, right in pairs])

    def _literal(self, formula: Term, intervention: Intervention) -> int:
        if intervention not in self._readers:
            require_few(len(self._readers))
            self._readers[intervention] = self._gates.reader(partial(self._atom, intervention))
            self._bits[intervention] = list(map(self._encoded, self._signature.values, intervention))
        return self._readers[intervention](formula)

    def _encoded(self, values: list[float], code: float | None) -> list[int]:
        places = range((len(values) - 1).bit_length())
        if code is not None:
            return [YES if values.index(code) >> place & 1 else NO for place in places]
        bits, last = [self._gates.variable() for _ in places], len(values) - 1
        for place in (place for place in places if not last >> place & 1):  # The position is at most `last`.
            self._gates.require([-bits[place], *(-bits[p] for p in places[place:] if last >> p & 1)])
        return bits

    def _atom(self, intervention: Intervention, term: Term) -> int:
        gates, bits = self._gates, self._bits[intervention]
        if isinstance(term, Would):
            following = self._signature.interventions(term.antecedent, intervention)
            return gates.all([self._literal(term.consequent, each) for each in following])
        if term.has(Trait.ARROW):
            raise InputError("in a causal model, a comparison of values cannot hold an arrow")

        def has(index: int, position: int) -> int:
            return gates.all([bit if position >> place & 1 else -bit for place, bit in enumerate(bits[index])])

        return gates.any([gates.all(map(has, sorted(term.reads), setting)) for setting in self._satisfying(term)])

    def _settings_that_satisfy(self, plain: Term) -> list[tuple[int, ...]]:
        """As the positions of the values of the variables that it reads."""
        read, values = sorted(plain.reads), self._signature.values
        if math.prod(len(values[index]) for index in read) > MOST_SETTINGS:
            raise TooLarge(f"the variables of one comparison have more than {MOST_SETTINGS:,} settings")
        settings = list(product(*(range(len(values[index])) for index in read)))
        codes = np.zeros((len(settings), len(values)))
        codes[:, read] = list(product(*(values[index] for index in read)))
        truths = Valuation().truth(plain, Frame(Points(codes)))
        return [setting for setting, truth in zip(settings, truths.tolist(), strict=True) if truth]


def _causal_order(solutions: Mapping[Intervention, Solution]) -> tuple[list[int], dict[int, _Pairs]]:
    """As many variables as can be ordered. For each of the others, pairs of interventions that show why it cannot."""
    order: list[int] = []
    waiting = list(range(len(next(iter(solutions)))))
    while True:
        stuck = {}
        for index in waiting:
            clock.check()
            if pairs := _unexplained(index, order, solutions):
                stuck[index] = pairs
            else:
                order.append(index)
        if len(stuck) in (0, len(waiting)):
            return order, stuck
        waiting = list(stuck)


def _unexplained(index: int, parents: Sequence[int], solutions: Mapping[Intervention, Solution]) -> _Pairs:
    """Pairs of interventions that leave the variable alone and agree on the parents, but not on the variable."""
    first: dict[tuple[float, ...], Intervention] = {}
    pairs = []
    for intervention, codes in solutions.items():
        if intervention[index] is None:
            alike = first.setdefault(tuple([codes[parent] for parent in parents]), intervention)
            if solutions[alike][index] != codes[index]:
                pairs.append((alike, intervention))
    return pairs


def _mechanism(index: int, earlier: list[int], solutions: Mapping[Intervention, Solution]) -> Mechanism:
    """With parents of which none can be spared."""
    parents = sorted(earlier)
    for parent in earlier:
        clock.check()
        if not _unexplained(index, fewer := [other for other in parents if other != parent], solutions):
            parents = fewer
    table = {
        tuple(codes[parent] for parent in parents): codes[index]
        for intervention, codes in solutions.items()
        if intervention[index] is None
    }
    default = min(table.values())
    return Mechanism(tuple(parents), {row: code for row, code in table.items() if code != default}, default)


def _with_guards_whole(formula: Term) -> Term:
    """The formula, in which each arrow-free part that may divide by zero is one atom, together with its guards."""

    @cache
    def visit(term: Term) -> Term:
        if isinstance(term, Would):
            return Would(term.antecedent, visit(term.consequent), term.closeness)
        if term.has(Trait.ARROW):
            return term.map(visit)
        return Rule("", term) if term.has(Trait.PARTIAL) and term.sort == BOOL else term

    return visit(formula)


def _require_causal(formula: Term) -> None:
    for part in subterms(formula):
        if part.has(Trait.PROBABILITY):
            raise InputError("the logic `scm` has no probabilities", hint="use the logic `probability`")
        if isinstance(part, Modal) and not isinstance(part, Would):
            raise InputError("the logic `scm` has only variables, comparisons, connectives and arrows")
        if isinstance(part, Const) and part.value is None:
            raise InputError("in the logic `scm`, no value is missing")
