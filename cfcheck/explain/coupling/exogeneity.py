"""Transport beside causes: relative exogeneity, and an SCM's coupling against the optimal one (Remark 7)."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.transport.members import keys
from cfcheck.evaluate.analysis import Finding
from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.explain.coupling.pairs import Pairs, Share, percent, share, spread, transport, weighed
from cfcheck.formula.arrays import Floats
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import value_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term, Var
from cfcheck.model.groups import Population, Sample
from cfcheck.runtime.errors import InputError

_NONE = Rationals.full(1, 0)


@dataclass(frozen=True)
class Exogeneity(Finding):
    """`parents` are (cause, feature) pairs, and `shared` are (noise, feature, other feature) triples."""

    parents: tuple[tuple[str, str], ...]
    shared: tuple[tuple[str, str, str], ...]

    @property
    def holds(self) -> bool:
        return not self.parents and not self.shared

    def data(self) -> object:
        return {
            "exogenous": self.holds,
            "parents": [{"cause": cause, "feature": feature} for cause, feature in self.parents],
            "shared": [{"noise": noise, "features": features} for noise, *features in self.shared],
        }

    def lines(self) -> list[str]:
        if self.holds:
            return ["relatively exogenous: no other feature is a cause, and no noise is shared with one"]
        return [
            "not relatively exogenous",
            *(f"`{cause}` is a cause of `{feature}`" for cause, feature in self.parents),
            *(f"`{feature}` shares the noise `{noise}` with `{other}`" for noise, feature, other in self.shared),
        ]


def exogeneity(features: tuple[Var, ...], name: str, judge: Evaluator) -> Exogeneity:
    model = getattr(judge.closeness(name), "model", None)
    if not isinstance(model, CausalModel):
        raise InputError(f"this analysis needs an SCM, and the closeness `{name}` is none", hint="write `using` one")
    inside = {feature.index for feature in features}
    names = [feature.name for feature in judge.space.features]
    noises = {index: model.noises_of(equation) for index, equation in model.equations.items()}
    parents = [(names[p], names[i]) for i in sorted(inside) for p in model.parents.get(i, ()) if p not in inside]
    shared = [
        (model.noises[noise].variable.name, names[index], names[other])
        for index in sorted(inside)
        for noise in noises.get(index, ())
        for other in sorted(noises.keys() - inside)
        if noise in noises[other]
    ]
    return Exogeneity(tuple(parents), tuple(shared))


@dataclass(frozen=True)
class Comparison(Finding):
    """Another closeness's pairs beside the optimal plan's, for the sources that the group's members are in.

    `mismatch` is the weight by which the two sets of counterparts differ. Where it is 0, both are couplings of the
    same two distributions. `shared` is the weight of the pairs they have in common, and `supported` that of the
    other's pairs which some optimal plan uses.
    """

    other: str
    cost: Share
    optimal_cost: Share
    mismatch: Share
    shared: Share
    supported: Share
    coupling: bool
    optimal: bool

    def data(self) -> object:
        return dict(vars(self))

    def lines(self) -> list[str]:
        if self.coupling:
            verdict = (
                f"`{self.other}` gives {'an optimal coupling' if self.optimal else 'a coupling, not an optimal one'}"
            )
        else:
            verdict = f"`{self.other}` gives no coupling: {percent(self.mismatch)} of its counterparts miss the target"
        return [
            verdict,
            f"mean cost {value_text(self.cost)}, against {value_text(self.optimal_cost)} under transport",
            f"{percent(self.supported)} of its pairs are in some optimal plan",
            f"{percent(self.shared)} of the weight is paired alike by both",
        ]


def compare(antecedent: Term, other: str, group: Population, closeness: str, judge: Evaluator) -> Comparison:
    optimal = transport(closeness, judge)
    asked, members = Frame(weighed(group, judge).points), optimal.members(judge)
    source = np.full(len(members), -1)
    moving = np.flatnonzero(~judge.truth(antecedent, asked.stay()))
    for number, (_, plans) in enumerate(optimal.couplings(antecedent, asked, moving, judge)):
        source[plans.source.index] = number
    inside = np.flatnonzero(source >= 0)
    if not len(inside):
        raise InputError("the antecedent is true at every member, so there is no coupling to compare")
    sample = Sample(members.points, members.weights).take(inside)
    theirs, ours = (Pairs.of(sample, antecedent, name, judge) for name in (other, closeness))

    def cost(pairs: Pairs) -> Rationals:
        paid = optimal.paid(pairs.before.points.codes, pairs.after.points.codes, judge) * pairs.weights
        return Rationals.of([paid.total()], paid.blur)

    def arrivals(pairs: Pairs) -> Floats:
        return np.column_stack([source[inside][pairs.after.source], pairs.after.points.codes])

    mismatch = spread(arrivals(theirs), theirs.weights, arrivals(ours), ours.weights)
    used = np.isin(keys(_joined(theirs)), keys(_joined(ours)))
    coupling = bool(mismatch.order(_NONE)[0] == 0)
    shared = Rationals.full(1, Fraction(1)) - _apart(theirs, ours)
    costs = share(cost(theirs)), share(cost(ours))
    weights = share(mismatch), share(shared), share(theirs.weight(used))
    return Comparison(other, *costs, *weights, coupling, coupling and bool(used.all()))


def same_counterparts(first: Term, second: Term, group: Population, closeness: str, judge: Evaluator) -> bool:
    """Whether two antecedents give every member the same counterparts with the same chances (Prop. 8)."""
    sample = weighed(group, judge)
    one, other = (Pairs.of(sample, antecedent, closeness, judge) for antecedent in (first, second))
    alike = np.array_equal(np.unique(keys(_joined(one))), np.unique(keys(_joined(other))))
    return alike and bool(_apart(one, other).order(_NONE)[0] == 0)


def _joined(pairs: Pairs) -> Floats:
    return np.hstack([pairs.before.points.codes, pairs.after.points.codes])


def _apart(one: Pairs, other: Pairs) -> Rationals:
    return spread(_joined(one), one.weights, _joined(other), other.weights)
