"""The probabilities of causation, and chances given partial evidence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cfcheck.evaluate.analysis import Formula, Site, analysis
from cfcheck.formula.terms import TRUE, And, Call, Chance, Not, Term, Var, Would
from cfcheck.formula.values import Values
from cfcheck.runtime.errors import InputError

if TYPE_CHECKING:
    from cfcheck.closeness.scm.closeness import Causal


@analysis(of_group=True)
def necessity(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the effect would be absent without the cause, where both are present."""
    return _chance(site, "necessity", cause, effect)


@analysis(of_group=True)
def sufficiency(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the cause would bring the effect, where both are absent."""
    return _chance(site, "sufficiency", cause, effect)


@analysis(of_group=True)
def necessity_and_sufficiency(site: Site, cause: Formula, effect: Formula) -> Values:
    """The chance that the effect follows the cause both ways."""
    return _chance(site, "necessity_and_sufficiency", cause, effect)


def _chance(site: Site, name: str, cause: Term, effect: Term) -> Values:
    return site.judge.statistic(chances_of_causation(cause, effect, site.closeness_name)[name], site.population)


def as_chance(term: Term) -> Chance | None:
    """What the term stands for, if it is one of the probabilities of causation."""
    match term:
        case Call(name, (("cause", cause), ("effect", effect)), closeness):
            return chances_of_causation(cause, effect, closeness).get(name)
    return None


def chances_of_causation(cause: Term, effect: Term, closeness: str) -> dict[str, Chance]:
    brings, undoes = Would(cause, effect, closeness), Would(Not(cause), Not(effect), closeness)
    return {
        "necessity": Chance(undoes, And((cause, effect))),
        "sufficiency": Chance(brings, And((Not(cause), Not(effect)))),
        "necessity_and_sufficiency": Chance(And((brings, undoes)), TRUE),
    }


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
    named = site.space.features if seen is None else dict.fromkeys(seen)
    features = [feature for feature in named if not np.isnan(codes[:, feature.index]).all()]
    return population.evidence.chances(formula, features, codes[:, [f.index for f in features]], site.judge.exact)


def scm_of(site: Site) -> Causal:
    from cfcheck.closeness.partial.closeness import Diagram
    from cfcheck.closeness.scm.closeness import Causal

    if isinstance(site.closeness, Diagram):
        raise site.closeness.refusal()
    if not isinstance(closeness := site.closeness, Causal):
        raise InputError("this analysis needs an SCM", hint="declare `closeness c = scm { … }`, and write `using c`")
    return closeness
