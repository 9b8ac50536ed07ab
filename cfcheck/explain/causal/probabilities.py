"""The probabilities of causation, and chances given partial evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cfcheck.evaluate.analysis import Formula, Site, analysis
from cfcheck.formula.terms import TRUE, And, Chance, Not, Term, Var, Would
from cfcheck.formula.values import Values
from cfcheck.runtime.errors import InputError

if TYPE_CHECKING:
    from cfcheck.closeness.scm.closeness import Causal


@analysis(of_group=True)
def necessity(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the effect would be absent without the cause, where both are present."""
    return _chance(site, _undoes(site, cause, effect), And((cause, effect)))


@analysis(of_group=True)
def sufficiency(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the cause would bring the effect, where both are absent."""
    return _chance(site, Would(cause, effect, site.closeness_name), And((Not(cause), Not(effect))))


@analysis(of_group=True)
def necessity_and_sufficiency(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the effect follows the cause both ways."""
    return _chance(site, And((Would(cause, effect, site.closeness_name), _undoes(site, cause, effect))), TRUE)


def _undoes(site: Site, cause: Term, effect: Term) -> Term:
    return Would(Not(cause), Not(effect), site.closeness_name)


def _chance(site: Site, formula: Term, given: Term) -> Values:
    return site.judge.statistic(Chance(formula, given), site.population)


@analysis(batched=True)
def posterior(site: Site, formula: Formula, seen: tuple[Var, ...] | None = None) -> Values:
    """The SCM's chance of a formula, given only some of this world's values."""
    population = scm_of(site).population
    if population is None:
        raise InputError(
            "`posterior` needs the chances of what is not seen, so noises must determine every feature",
            hint="give each root an equation such as `sex := u`, and use no `residual` or `fit`",
        )
    codes = site.origin.points.codes
    features = [
        f
        for f in (site.space.features if seen is None else dict.fromkeys(seen))
        if not np.isnan(codes[:, f.index]).all()
    ]
    return population.evidence.chances(formula, features, codes[:, [f.index for f in features]], site.judge.exact)


def scm_of(site: Site) -> Causal:
    from cfcheck.closeness.scm.closeness import Causal

    if not isinstance(closeness := site.closeness, Causal):
        raise InputError("this analysis needs an SCM", hint="declare `closeness c = scm { … }`, and write `using c`")
    return closeness
