"""The engine for linear models and ReLU networks: branch and bound over a mixed-integer linear program.

HiGHS solves the relaxations, but only as an adviser. Each bound is proved again from its dual values, and
each world is confirmed by the evaluator.
"""

from __future__ import annotations

from cfcheck.classifiers.forms import Network
from cfcheck.formula.terms import Trait
from cfcheck.runtime import limits
from cfcheck.search.moves import models_read, terms_of
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search | None:
    models = models_read(problem)
    if not models or not all(isinstance(model, Network) for model in models):
        return None
    if any(term.has(Trait.MODAL | Trait.ROW) or term.depth > limits.NESTING for term in terms_of(problem)):
        return None
    from cfcheck.search.milp.search import MilpSearch

    return MilpSearch(problem)
