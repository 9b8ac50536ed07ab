"""Why there is no recourse: a minimal set of the constraints that rule it out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from cfcheck.evaluate.analysis import Site
from cfcheck.formula import build
from cfcheck.formula.terms import Keep, Term
from cfcheck.model.space import Space
from cfcheck.runtime.errors import InputError
from cfcheck.search.finder import finder


def obstacles(site: Site, goal: Term, allowed: Term, within: Fraction | None) -> tuple[str | Fraction, ...]:
    """Together these still block the goal, and without any one they would not. The caller has proved it blocked."""
    laws = site.space.constraints
    blocking: list[Term | Fraction] = [*dict.fromkeys([*laws, *_parts(allowed)]), *([] if within is None else [within])]

    def blocks(kept: Sequence[Term | Fraction]) -> bool:
        terms = [part for part in kept if isinstance(part, Term)]
        space = _under(site.space, tuple(term for term in terms if term in laws))
        search = finder(space, build.conjunction([*(t for t in terms if t not in laws), goal]), site.cost, site.judge)
        try:
            return (search.closest(site.origin, within=within) if within in kept else search.find(site.origin)) is None
        except InputError:
            # What was left out guards a division.
            return False

    for part in list(blocking):
        fewer = [other for other in blocking if other is not part]
        blocking = fewer if blocks(fewer) else blocking
    return tuple(site.text(part) if isinstance(part, Term) else part for part in blocking)


def _parts(allowed: Term) -> Iterator[Term]:
    """The conjuncts, with `same` and `only` taken feature by feature."""
    for part in build.conjuncts(allowed):
        yield from (Keep((f,), frozenset([f.index])) for f in part.kept) if isinstance(part, Keep) else [part]


@lru_cache(maxsize=64)
def _under(space: Space, constraints: tuple[Term, ...]) -> Space:
    """One object per set of constraints, so that its engines are prepared once."""
    return space if constraints == space.constraints else replace(space, constraints=constraints)
