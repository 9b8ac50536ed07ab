"""Ways and reasons."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from cfcheck.analyses.nearest import GOAL, WITHIN
from cfcheck.evaluate.analysis import Analysis, Finding, Kind, Parameter, Site
from cfcheck.explain import reasons, ways
from cfcheck.explain.listing import Listing, limited
from cfcheck.formula.domains import BOOL
from cfcheck.formula.terms import Term

SMALLEST = Parameter("smallest", Kind.FLAG, False)
WIDEN = Parameter("widen", Kind.FLAG, False)
LIMIT = Parameter("limit", Kind.NUMBER, None)


def _listing(find: Callable[..., Listing[Any]]) -> Callable[..., Finding]:
    def run(site: Site, goal: Term, within: Fraction | None, limit: Fraction | None, **flags: Any) -> Finding:
        return limited(site.judge, limit, lambda most: find(site, goal, within, most, **flags))

    return run


ANALYSES = [
    Analysis(
        "ways",
        "Each minimal set of features whose change reaches the goal, nearest first.",
        (GOAL, WITHIN, SMALLEST, WIDEN, LIMIT),
        _listing(ways.ways),
    ),
    Analysis(
        "overdetermined",
        "Whether there are two or more ways to the goal.",
        (GOAL, WITHIN),
        ways.overdetermined,
        BOOL,
        local=True,
    ),
    Analysis(
        "reason",
        "One minimal set of this world's values that entails the formula.",
        (GOAL, WITHIN, SMALLEST, WIDEN),
        lambda site, goal, **options: reasons.reason(site, goal, **options),
    ),
    Analysis(
        "reasons",
        "Every minimal set of this world's values that entails the formula.",
        (GOAL, WITHIN, SMALLEST, WIDEN, LIMIT),
        _listing(reasons.reasons),
    ),
]
