"""The engine for one boundary of a linear model, with conditions that each read one feature.

The features then add to one sum independently, so the cheapest world is a multiple-choice knapsack.
"""

from __future__ import annotations

from cfcheck.runtime.errors import Declined
from cfcheck.search.additive.goal import read
from cfcheck.search.additive.search import AdditiveSearch
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search:
    if (goal := read(problem)) is None:
        raise Declined("the goal is more than one boundary of a linear model and conditions on single features")
    return AdditiveSearch(problem, goal)
