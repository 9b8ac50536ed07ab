"""`greatest` and `least` as terms."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis
from cfcheck.evaluate.extremes import Extreme
from cfcheck.formula.terms import Term
from cfcheck.formula.values import Values
from cfcheck.model.space import World
from cfcheck.runtime.errors import Undecided


@dataclass(frozen=True)
class Bracketed(Finding):
    """An extreme that was not reached: a proved `interval`, and the best `world`, with its `changes`."""

    interval: tuple[Fraction | float, Fraction | float]
    world: World | None
    changes: World | None
    account: str | None


@analysis(of_group=True, local=True)
def greatest(site: Site, number: Term, whenever: Goal | None = None) -> Values:
    """The greatest value of a number at any member, or after any change that `whenever` allows."""
    return _value(site, Extreme(1, number, whenever, site.population, site.judge))


@analysis(of_group=True, local=True)
def least(site: Site, number: Term, whenever: Goal | None = None) -> Values:
    """The least value of a number at any member, or after any change that `whenever` allows."""
    return _value(site, Extreme(-1, number, whenever, site.population, site.judge))


def _value(site: Site, extreme: Extreme) -> Values:
    try:
        value = extreme.value()
    except Undecided as error:
        raise type(error)(error.reason, _bracketed(site, extreme)) from None
    extreme.report()
    return value


def _bracketed(site: Site, extreme: Extreme) -> Bracketed:
    if (best := extreme.best) is None:
        return Bracketed(extreme.interval, None, None, None)
    row = best.member.codes[0]
    changes = None if best.changed is None else site.space.changes(row, best.changed.codes[0])
    return Bracketed(extreme.interval, site.space.world(row), changes, extreme.account())
