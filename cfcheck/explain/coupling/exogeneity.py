"""Transport beside causes: relative exogeneity, and an SCM's coupling against the optimal one (Remark 7)."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.closeness.scm.model import CausalModel
from cfcheck.closeness.transport.members import keys
from cfcheck.evaluate.analysis import ClosenessName, Finding, Goal, Site, analysis
from cfcheck.explain.coupling.pairs import Pairs, Share, share, support, total_variation, transport
from cfcheck.formula.arrays import Floats
from cfcheck.formula.points import Frame
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample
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


@analysis(of_group=True)
def exogenous(site: Site, features: tuple[Var, ...]) -> bool:
    """Whether features have no other feature as a cause, and share no noise with one."""
    return exogeneity(site, features).holds


@analysis(of_group=True)
def exogeneity(site: Site, features: tuple[Var, ...]) -> Exogeneity:
    """What keeps features from being relatively exogenous in an SCM."""
    judge, name = site.judge, site.closeness_name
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


@analysis(of_group=True)
def couplings(site: Site, antecedent: Goal, other: ClosenessName) -> Comparison:
    """The pairs that another closeness, such as an SCM, makes, beside those of the optimal plan."""
    group, closeness, judge = site.population, site.closeness_name, site.judge
    optimal = transport(closeness, judge)
    asked, members = Frame(support(group, judge).points), optimal.members(judge)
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

    mismatch = total_variation(arrivals(theirs), theirs.weights, arrivals(ours), ours.weights)
    used = np.isin(keys(_joined(theirs)), keys(_joined(ours)))
    coupling = bool(mismatch.order(_NONE)[0] == 0)
    shared = Rationals.full(1, Fraction(1)) - _apart(theirs, ours)
    costs = share(cost(theirs)), share(cost(ours))
    weights = share(mismatch), share(shared), theirs.weight(used)
    return Comparison(other, *costs, *weights, coupling, coupling and bool(used.all()))


@analysis(of_group=True)
def same_counterparts(site: Site, first: Goal, second: Goal) -> bool:
    """Whether two antecedents give every member the same counterparts with the same chances."""
    sample = support(site.population, site.judge)
    one, other = (Pairs.of(sample, antecedent, site.closeness_name, site.judge) for antecedent in (first, second))
    alike = np.array_equal(np.unique(keys(_joined(one))), np.unique(keys(_joined(other))))
    return alike and bool(_apart(one, other).order(_NONE)[0] == 0)


def _joined(pairs: Pairs) -> Floats:
    return np.hstack([pairs.before.points.codes, pairs.after.points.codes])


def _apart(one: Pairs, other: Pairs) -> Rationals:
    return total_variation(_joined(one), one.weights, _joined(other), other.weights)
