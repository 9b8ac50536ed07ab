"""An incremental SAT solver behind shared and-gates. A literal is a signed variable, as in DIMACS."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pysat.solvers import Minisat22

from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import TRUE, And, Compare, Const, If, Not, Or, Term
from cfcheck.runtime import clock, tuning

YES, NO = 1, -1


class Gates:
    """A Tseitin encoding with structural hashing: equal gates are one variable. `require` adds a clause."""

    def __init__(self) -> None:
        # The calls are many and easy, and MiniSat has the least cost per call.
        self._solver = Minisat22()
        self._shared: dict[frozenset[int], int] = {}
        # The inputs of each gate, in the order in which the gates were made.
        self.inputs: dict[int, frozenset[int]] = {}
        self.size = YES
        self.require: Callable[[Iterable[int]], object] = self._solver.add_clause
        self.require([YES])

    def variable(self) -> int:
        self.size += 1
        return self.size

    def all(self, literals: Iterable[int]) -> int:
        inputs = frozenset(literals) - {YES}
        if len(inputs) < 2:
            return next(iter(inputs), YES)
        if gate := self._shared.get(inputs):
            return gate
        negated = [-literal for literal in inputs]
        if NO in inputs or not inputs.isdisjoint(negated):
            return NO
        gate = self._shared[inputs] = self.variable()
        self.inputs[gate] = inputs
        require = self.require
        require([gate, *negated])
        for literal in inputs:
            require((-gate, literal))
        return gate

    def any(self, literals: Iterable[int]) -> int:
        return -self.all([-literal for literal in literals])

    def choice(self, condition: int, then: int, otherwise: int) -> int:
        return self.any([self.all([condition, then]), self.all([-condition, otherwise])])

    def reader(self, atom: Callable[[Term], int]) -> Callable[[Term], int]:
        """A function from formulas to literals, which leaves all but the connectives to `atom`."""
        known: dict[Term, int] = {}

        def read(term: Term) -> int:
            if literal := known.get(term):
                return literal
            match term:
                case Not():
                    literal = -read(term.body)
                case And():
                    literal = self.all([known.get(part) or read(part) for part in term.terms])
                case Or():
                    literal = self.any([known.get(part) or read(part) for part in term.terms])
                case Const():
                    literal = YES if term is TRUE else NO
                case If():
                    literal = self.choice(read(term.condition), read(term.then), read(term.otherwise))
                case Compare("=", left, right) if left.sort == BOOL:
                    literal = self.choice(read(left), read(right), -read(right))
                case _:
                    clock.check()
                    literal = atom(term)
            known[term] = literal
            return literal

        return read

    def solve(self, assumptions: Iterable[int]) -> bool:
        while (answer := self.attempt(assumptions, tuning.SAT_SLICE)) is None:
            pass
        return answer

    def attempt(self, assumptions: Iterable[int], conflicts: int) -> bool | None:
        """None when this many conflicts do not settle it."""
        clock.check()
        self._solver.conf_budget(conflicts)
        # Without `expect_interrupt`, PySAT takes Ctrl-C over, raises an error of its own and never gives it back.
        answer: bool | None = self._solver.solve_limited(assumptions, expect_interrupt=True)
        return answer

    def model(self) -> set[int]:
        """The true literals. A variable that no clause or assumption has named yet is false."""
        model = self._solver.get_model()
        return {*model, *range(-self.size, -len(model))}

    def core(self) -> frozenset[int]:
        """Assumptions that cannot hold together."""
        return frozenset(self._solver.get_core() or ())
