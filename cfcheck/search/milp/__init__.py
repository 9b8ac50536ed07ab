"""The engine for linear models and ReLU networks: branch and bound over a mixed-integer linear program.

HiGHS solves the relaxations, but only as an adviser. Each bound is proved again from its dual values, and
each world is confirmed by the evaluator.
"""

from cfcheck.search.milp.search import MilpSearch

prepare = MilpSearch
