"""The engine for everything else: goals are written as SMT-LIB text and decided by Z3."""

from __future__ import annotations

from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search:
    from cfcheck.search.smt.search import SmtSearch

    return SmtSearch(problem)
