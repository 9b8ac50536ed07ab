"""The engine for everything else: goals are written as SMT-LIB text and decided by Z3."""

from cfcheck.search.smt.search import SmtSearch

prepare = SmtSearch
