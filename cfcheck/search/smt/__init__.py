"""The engine for everything else: goals are written as SMT-LIB text and decided by Z3."""

from __future__ import annotations

from cfcheck.classifiers.forms import Network, TreeEnsemble
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Predict, Trait
from cfcheck.search.moves import terms_of
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search | None:
    for term in terms_of(problem):
        if term.has(Trait.MODAL | Trait.ROW):
            return None
        parts = subterms(term, stop=lambda part: not (part.reads and part.has(Trait.TRAINED)))
        if any(isinstance(p, Predict) and p.reads and not isinstance(p.model, TreeEnsemble | Network) for p in parts):
            return None
    from cfcheck.search.smt.search import SmtSearch

    return SmtSearch(problem)
