"""Actual causes, by the modified definition of Halpern (2015).

ψ, a conjunction of values, causes φ when both are true (AC1); other values for ψ's features make φ false while
some others are held as they are (AC2); and no part of ψ does as much (AC3). Where a world leaves the noise
open, this must be so under every noise that yields it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Literal

from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis
from cfcheck.explain.causal.contingencies import Contingency, ContingencySearch
from cfcheck.explain.causal.drawn import features_of, require_plain
from cfcheck.explain.causal.probabilities import scm_of
from cfcheck.formula import build
from cfcheck.formula.domains import Value, decode
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Not, Term

_NOTES = 4


@dataclass(frozen=True)
class CauseWitness:
    """A contingency by names and values."""

    changes: dict[str, Value]
    held: dict[str, Value]


@dataclass(frozen=True)
class Causation(Finding):
    """`failed` is the clause that does not hold, if any. Under AC1, `untrue` is the cause or the effect."""

    cause: str
    effect: str
    failed: Literal["AC1", "AC2", "AC3"] | None
    witnesses: tuple[CauseWitness, ...] = ()
    untrue: str | None = None


@analysis()
def cause(site: Site, cause: Formula, effect: Formula) -> bool:
    """Whether these values are an actual cause of the effect."""
    found = why_cause(site, cause, effect)
    if len(site.judge.record.notes) < _NOTES:
        site.judge.note(str(found).replace("\n", "; "))
    return found.failed is None


@analysis()
def why_cause(site: Site, cause: Formula, effect: Formula) -> Causation:
    """The witness of an actual cause, or the clause that fails."""
    features = features_of(cause)
    require_plain(effect)
    (start,) = scm_of(site).starts(site.origin, site.judge)
    result, actual = partial(Causation, site.text(cause), site.text(effect)), site.world
    for term in (cause, effect):
        if not site.judge.truth(term, site.origin)[0]:
            return result("AC1", untrue=site.text(term))

    def named(*found: Contingency | None) -> tuple[CauseWitness, ...]:
        return tuple(
            CauseWitness(
                {f.name: decode(code, f.sort) for f, code in one.changed.items()},
                {f.name: actual[f.name] for f in one.held},
            )
            for one in filter(None, found)
        )

    search = ContingencySearch(start, features, effect)
    all_change = build.conjunction(search.changes.values())
    witnesses, is_covered = search.covering([all_change], search.contingency)
    if not is_covered:
        return result("AC2", named(*witnesses) or named(search.contingency([all_change])))
    smaller = search.contingency([Not(all_change)]) if len(features) > 1 else None
    return result("AC3", named(smaller)) if smaller else result(None, named(*witnesses))


@dataclass(frozen=True)
class Causes(Finding):
    """Each cause gives some features the values that they have. The smallest come first."""

    effect: str
    holds: bool
    causes: tuple[dict[str, Value], ...]

    def count(self) -> int:
        return len(self.causes)


@analysis()
def causes(site: Site, effect: Formula) -> Causes:
    """Every actual cause of the effect."""
    search, actual = _among_ancestors(site, effect), site.world
    found = (own for own in search.least() if search.is_sure(own)) if search else ()
    return Causes(site.text(effect), bool(search), tuple({f.name: actual[f.name] for f in own} for own in found))


@analysis()
def responsibility(site: Site, cause: Formula, effect: Formula) -> Rationals:
    """1 over the size of the smallest cause that these values are part of, with the features that it holds, or 0."""
    part, search = set(features_of(cause)), _among_ancestors(site, effect)
    sizes = [math.inf]
    if search and part <= search.changes.keys() and site.judge.truth(cause, site.origin)[0]:
        for own in search.least(lambda size: size < min(sizes)):
            if part <= set(own) and len(own) < min(sizes):
                sizes.append(len(own) + search.fewest_held(own))
    return Rationals.of([Fraction(1, int(min(sizes))) if min(sizes) < math.inf else 0])


def _among_ancestors(site: Site, effect: Term) -> ContingencySearch | None:
    """None if the effect is false."""
    require_plain(effect)
    (start,) = scm_of(site).starts(site.origin, site.judge)
    features = [site.space.features[index] for index in sorted(start.model.ancestors(effect.reads))]
    return ContingencySearch(start, features, effect) if site.judge.truth(effect, site.origin)[0] else None
