"""Branch and bound over boxes of feature values, compiled, for goals about tree ensembles.

In plain Python, `goal.py` turns a goal into the gates of `graph.py`, or declines it. `engine.py` asks the
questions. Everything under `compiled/` runs in numba.
"""

from __future__ import annotations

from cfcheck.search.boxes.goal import Goal
from cfcheck.search.protocol import Problem, Search


def prepare(problem: Problem) -> Search:
    goal = Goal(problem)
    from cfcheck.search.boxes.engine import BoxSearch

    return BoxSearch(problem, goal)
