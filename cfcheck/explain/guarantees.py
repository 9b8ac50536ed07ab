"""What a counterfactual leaves unsaid: its valid explanation (Prop. 2), and how far it holds alone (Prop. 5)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Site
from cfcheck.evaluate.derived import alone
from cfcheck.explain import reasons
from cfcheck.explain.listing import Listing, collect
from cfcheck.explain.sets import mask, members
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import same
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import changes_text, term_text, value_text, world_text
from cfcheck.formula.rewrite import mentioned
from cfcheck.formula.terms import TRUE, Chance, Term
from cfcheck.model.space import World
from cfcheck.runtime.errors import InputError


@dataclass(frozen=True)
class Guarantee(Finding):
    """A reason at a counterpart. Its `unstated` features are those that the antecedent does not mention."""

    reason: reasons.Reason
    unstated: tuple[str, ...]
    counterpart: World

    def data(self) -> object:
        return {**self.reason.data(), "unstated": list(self.unstated), "counterpart": self.counterpart}

    def lines(self) -> list[str]:
        tests = dict(zip(self.reason.features, self.reason.tests, strict=True))
        unstated = " and ".join(tests[name] for name in self.unstated)
        return [*self.reason.lines(), f"  left unsaid: {unstated or 'nothing'}"]


def guarantee(site: Site, antecedent: Term, outcome: Term, limit: int | None, widen: bool) -> Listing[Guarantee]:
    """Reasons that between them cover every counterpart, the likeliest first."""
    found = site.closeness.counterparts(antecedent, site.origin, site.judge)
    names = site.judge.declarations.names
    if not len(found):
        raise InputError(f"`{term_text(antecedent, names)}` has no counterpart here, so there is nothing to explain")
    points = found.points.take(np.argsort(-found.chances.floats(), kind="stable"))
    if not (holds := site.judge.truth(outcome, Frame(points))).all():
        exception = changes_text(site.space.world(site.row), site.space.world(points.codes[holds.argmin()]))
        raise InputError(f"the counterfactual is false here: `{term_text(outcome, names)}` fails after {exception}")
    stated = mask(mentioned(antecedent))

    def covering() -> Iterator[Guarantee]:
        left = points
        while len(left):
            there = Site(site.judge, Frame(left.take(slice(1))), None, site.closeness_name)
            reach = reasons.against(there, outcome)
            kept = reasons.minimal(reach, stated)
            reason = reasons.described(reach, kept, widen)
            reach.confirm()
            yield Guarantee(reason, tuple(reach.names(kept & ~stated)), site.space.world(there.row))
            columns = members(kept)
            left = left.take(np.flatnonzero(~same(left.codes[:, columns], there.row[columns]).all(axis=1)))

    return collect(covering(), limit, lambda items, cut_off: Listing("valid explanation", tuple(items), cut_off))


@dataclass(frozen=True)
class Confidence(Finding):
    """The outcome's `chance` given the antecedent, and the weight of the `exceptions`."""

    chance: Fraction | float
    exceptions: Fraction | float
    example: World | None

    def data(self) -> object:
        return {"chance": self.chance, "exceptions": self.exceptions, "example": self.example}

    def lines(self) -> list[str]:
        heading = f"the antecedent alone suffices with chance {value_text(self.chance)}"
        if self.example is None:
            return [heading, "the group has no exception"]
        return [heading, f"the exceptions weigh {value_text(self.exceptions)}, for example {world_text(self.example)}"]


def confidence(site: Site, antecedent: Term, outcome: Term) -> Confidence:
    group, judge = site.group, site.judge
    assert group is not None
    exception = build.conjunction([antecedent, build.negation(outcome)])
    chances = [Chance(alone(outcome), alone(antecedent)), Chance(alone(exception), TRUE)]
    chance, weight = (ops.items(judge.statistic(term, group), NUMBER)[0] for term in chances)
    example = group.find(exception, judge)
    return Confidence(chance, weight, None if example is None else site.space.world(example.codes[0]))
