"""What an explainee is owed at one world (conditions CI, CM and CB), and the counterfactuals that would give it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, combinations
from typing import Annotated, Any

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.nearest import Way
from cfcheck.explain.reach import Reach, freeing
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, mask
from cfcheck.formula.domains import BOOL
from cfcheck.formula.printer import term_text
from cfcheck.formula.terms import TRUE, Term, Trait, Var
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.search.finder import Closest

_CONUNDRUMS = {"incomplete": ("CI",), "mistaken": ("CM",), "both": ("CI", "CM")}


@dataclass(frozen=True)
class Explainee:
    """A `protected` factor is a feature, which stands for any change to it, or a formula that a change makes true."""

    attends: tuple[Var, ...] = ()
    protected: tuple[Term, ...] = ()
    within: Fraction | None = None
    conundrum: str = "both"

    def __post_init__(self) -> None:
        if self.conundrum not in _CONUNDRUMS:
            raise InputError(
                "a conundrum is incomplete, mistaken or both", hint=did_you_mean(self.conundrum, _CONUNDRUMS)
            )
        for factor in self.protected:
            if factor.has(Trait.ROW):
                hint = "protect a formula that `proxies` finds for it"
                raise InputError(
                    f"`{term_text(factor)}` reads a column that is no feature, so it cannot change", hint=hint
                )
            if not isinstance(factor, Var) and factor.sort != BOOL:
                raise InputError(f"`{term_text(factor)}` is neither a feature nor a formula, so it cannot be protected")


ExplaineeRecord = Annotated[tuple[tuple[str, Any], ...], Explainee]


@dataclass(frozen=True)
class Requirement:
    """CI and CM need a change to only `features`. CB needs a way that changes one of them, and meets the `demand`.

    `about` names the features that she attends to, or for CB the protected factor.
    """

    name: str
    about: tuple[str, ...]
    features: int
    demand: Term = TRUE

    @classmethod
    def protecting(cls, site: Site, factor: Term) -> Requirement:
        about = (site.text(factor),)
        if isinstance(factor, Var):
            return cls("CB", about, 1 << factor.index)
        return cls("CB", about, 0 if site.holds(factor) else mask(factor.reads), factor)

    @property
    def is_of_bias(self) -> bool:
        return self.name == "CB"


@dataclass(frozen=True, eq=False)
class Offer:
    """A world that reaches the goal and is near enough. `meets` has a bit for each condition that it meets."""

    world: Floats
    cost: Fraction
    changed: int
    meets: int


class Inquiry:
    """One explainee's question: why does the goal not hold here?"""

    def __init__(self, site: Site, goal: Term, record: ExplaineeRecord) -> None:
        explainee = Explainee(**dict(record))
        self.site, self.goal, self.explainee = site, goal, explainee
        self.reach = Reach(site, goal, explainee.within, measured=True)
        if self.reach.already:
            text = site.text(goal)
            raise InputError(f"`{text}` holds here already, so there is no counterfactual to give")
        self.everything = mask(range(len(site.row)))
        self.attended = mask(feature.index for feature in explainee.attends)
        factors = dict.fromkeys(explainee.protected)
        self.conditions = [*self._conundrums(), *(Requirement.protecting(site, factor) for factor in factors)]

    def offer(self, world: Floats, cost: Fraction) -> Offer:
        changed = self.reach.changed_by(world)

        def meets(condition: Requirement) -> bool:
            if not condition.is_of_bias:
                return not changed & ~condition.features
            return (
                bool(changed & condition.features)
                and bool(self.site.judge.truth(condition.demand, self.site.seen_from_here(world[None, :]))[0])
                and self.reach.is_way(changed)
            )

        return Offer(world, cost, changed, mask(n for n, condition in enumerate(self.conditions) if meets(condition)))

    def closest(self, features: int, demand: Term = TRUE) -> Closest | None:
        """The transformation on these features: the closest worlds that reach the goal by changing only them."""
        self.reach.calls += 1
        finder = self.site.finder(build.conjunction([self.goal, demand]))
        return finder.cheapest(self.site.origin, freeing(features, len(self.site.row)), self.reach.budget)

    def meeting(self, condition: Requirement) -> Offer | None:
        """A way that meets the condition, or None if it is proved that none does."""
        reach = self.reach
        alone = reach.way_avoiding(reach.movable & ~condition.features)
        others = reach.ways() if condition.is_of_bias and condition.features & reach.movable else ()
        for way in chain([alone] if alone else [], others):
            if way & condition.features and (closest := self.closest(way, condition.demand)):
                return self.offer(closest.replayed(), closest.cost)
        return None

    @cached_property
    def offers(self) -> list[Offer]:
        """Every way, with every choice of the protected formulas that it can make true. Nearest first."""
        found = []
        for way in self.reach.ways():
            demands = [c.demand for c in self.conditions if c.demand is not TRUE and c.features & way]
            for chosen in chain.from_iterable(combinations(demands, size) for size in range(len(demands) + 1)):
                if closest := self.closest(way, build.conjunction(chosen)):
                    found.append(self.offer(closest.replayed(), closest.cost))
        return sorted(found, key=lambda offer: (offer.cost, offer.changed))

    @cached_property
    def meetable(self) -> int:
        return mask(n for n in range(len(self.conditions)) if any(offer.meets >> n & 1 for offer in self.offers))

    def smallest(self, wanted: int) -> list[Offer]:
        """The fewest offers that meet these meetable conditions, and of those the set with the least total cost."""
        nearest: dict[int, Offer] = {}
        for offer in self.offers:
            nearest.setdefault(offer.meets & wanted, offer)
        level: dict[int, tuple[Fraction, list[Offer]]] = {0: (Fraction(0), [])}
        while wanted not in level:
            larger: dict[int, tuple[Fraction, list[Offer]]] = {}
            for met, (cost, chosen) in level.items():
                clock.check()
                first_open = (wanted & ~met) & -(wanted & ~met)
                for meets, offer in nearest.items():
                    if meets & first_open and (met | meets not in larger or cost + offer.cost < larger[met | meets][0]):
                        larger[met | meets] = cost + offer.cost, [*chosen, offer]
            level = larger
        return sorted(level[wanted][1], key=lambda offer: offer.cost)

    def way(self, offer: Offer) -> Way:
        return Way.to(self.site, offer.world, offer.cost)

    def _conundrums(self) -> Iterator[Requirement]:
        """If she attends to nothing, any change meets CI and none could meet CM."""
        names = tuple(feature.name for feature in self.explainee.attends)
        for name in _CONUNDRUMS[self.explainee.conundrum] if names else ["CI"]:
            yield Requirement(name, names, self.attended if name == "CM" else self.everything & ~self.attended)
