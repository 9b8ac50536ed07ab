"""The engine for everything else: goals are written as SMT-LIB text and decided by Z3."""

from __future__ import annotations

from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.formula.terms import Trait
from cfcheck.search.moves import models_read, terms_of
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search | None:
    if not all(isinstance(model, TreeEnsemble | Network) for model in models_read(problem)):
        return None
    if any(term.has(Trait.MODAL | Trait.ROW) for term in terms_of(problem)):
        return None
    from cfcheck.search.smt.search import SmtSearch

    return SmtSearch(problem)
