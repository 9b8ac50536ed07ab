"""The engine for linear models and ReLU networks: branch and bound over a mixed-integer linear program.

HiGHS solves the relaxations, but only as an adviser. Each bound is proved again from its dual values, and
each world is confirmed by the evaluator.
"""

from __future__ import annotations

from cfcheck.runtime import limits
from cfcheck.runtime.errors import Declined
from cfcheck.search.moves import terms_of
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search:
    if any(term.depth > limits.NESTING for term in terms_of(problem)):
        raise Declined("the goal is nested too deeply")
    from cfcheck.search.milp.search import MilpSearch

    return MilpSearch(problem)
