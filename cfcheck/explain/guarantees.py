"""What a counterfactual leaves unsaid: its valid explanation (Prop. 2), and how far it holds alone (Prop. 5)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, Goal, Site, analysis
from cfcheck.evaluate.derived import alone
from cfcheck.explain import reasons
from cfcheck.explain.enumeration import Enumeration, collect
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import mask, members, same
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import changes_text
from cfcheck.formula.rewrite import mentioned
from cfcheck.formula.terms import TRUE, Chance
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError


@dataclass(frozen=True)
class Guarantee(Finding):
    """A reason at a counterpart. Its `unstated` features are those that the antecedent does not mention."""

    reason: reasons.Reason
    unstated: tuple[str, ...]
    counterpart: World


@analysis()
def guarantee(
    site: Site, antecedent: Goal, outcome: Formula, widen: bool = False, limit: Fraction | None = None
) -> Enumeration[Guarantee]:
    """The valid explanations behind a true counterfactual, and what it left unsaid.

    They are reasons that between them cover every counterpart, the likeliest first.
    """
    found = site.closeness.counterparts(antecedent, site.origin, site.judge)
    if not len(found):
        raise InputError(f"`{site.text(antecedent)}` has no counterpart here, so there is nothing to explain")
    points = found.points.take(np.argsort(-found.chances.floats(), kind="stable"))
    if not (holds := site.judge.truth(outcome, Frame(points))).all():
        exception = changes_text(site.world, site.space.world(points.codes[holds.argmin()]))
        raise InputError(f"the counterfactual is false here: `{site.text(outcome)}` fails after {exception}")
    stated = mask(mentioned(antecedent))

    def covering() -> Iterator[Guarantee]:
        left = points
        while len(left):
            there = site.at(left.take(slice(1)))
            reach = reasons.against(there, outcome)
            kept = reasons.minimal(reach, stated)
            reason = reasons.described(reach, kept, widen)
            reach.confirm()
            yield Guarantee(reason, reach.names(kept & ~stated), there.world)
            columns = members(kept)
            left = left.take(np.flatnonzero(~same(left.codes[:, columns], there.row[columns]).all(axis=1)))

    return collect(site, covering(), limit, lambda items, cut_off: Enumeration(Guarantee, tuple(items), cut_off))


@dataclass(frozen=True)
class Confidence(Finding):
    """The outcome's `chance` given the antecedent, and the weight of the `exceptions`."""

    chance: Fraction | float
    exceptions: Fraction | float
    example: World | None


@analysis(of_group=True)
def confidence(site: Site, antecedent: Formula, outcome: Formula) -> Confidence:
    """The chance that an antecedent alone gives the outcome, and the weight of the exceptions."""
    group, judge = site.population, site.judge
    exception = build.conjunction([antecedent, build.negation(outcome)])
    chances = [Chance(alone(outcome), alone(antecedent)), Chance(alone(exception), TRUE)]
    chance, weight = (ops.items(judge.statistic(term, group), NUMBER)[0] for term in chances)
    example = group.find(exception, judge)
    return Confidence(chance, weight, None if example is None else site.space.world(example.codes[0]))
