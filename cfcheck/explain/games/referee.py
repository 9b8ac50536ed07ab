"""The explanation games (Def. 14): the explainer's side, and the referee who knows what is still hidden."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations
from typing import TypeVar

import numpy as np

from cfcheck.evaluate.analysis import Finding
from cfcheck.explain.fairness.adequacy import Disclosure, disclosures
from cfcheck.explain.fairness.explainee import Inquiry, Offer
from cfcheck.explain.geometry.ball import exact_costs
from cfcheck.explain.nearest import Way
from cfcheck.formula.arrays import mask, members
from cfcheck.formula.terms import TRUE, Term
from cfcheck.model.space import World
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.search.extras import missable

# The moves that each game allows besides ACCEPT.
RULES = {
    "restriction": ("N-REQUEST",),
    "forcing": ("N-REQUEST", "P-REQUEST"),
    "challenge": ("N-REQUEST", "P-REQUEST", "CHALLENGE"),
}
EXPLAINERS = ("cooperative", "evasive")

# Among this many equally close worlds, the explainer picks the one that discloses the most or the least.
_TIES_WEIGHED = 64

# The features that may change, and a formula that the change must make true.
Transformation = tuple[int, Term]


class Reply(Enum):
    """The kinds of reply. The last five are the referee's, to an ACCEPT."""

    WAY = auto()
    CHOSEN_WAY = auto()  # The explainer chose the transformation, and so must name it.
    COMPLETION = auto()
    CORRECTION = auto()
    NO_WAY = auto()
    NO_OTHER_WAY = auto()
    NO_TRANSFORMATION_LEFT = auto()
    NO_MEMBER_LEFT = auto()
    FAIR = auto()
    HIDDEN = auto()
    DEPENDS = auto()
    CLEARED = auto()
    NOT_SHOWN = auto()


@dataclass(frozen=True)
class Turn:
    """A move about some `features`, and its reply. `settles` has the conditions that it met for the first time."""

    move: str
    reply: Reply
    features: tuple[str, ...] = ()
    demand: str | None = None
    way: Way | None = None
    settles: tuple[Disclosure, ...] = ()


@dataclass(frozen=True)
class Inspection:
    """A turn of an investigation: a member's `outcome`, and a `counterpart` that loses it by changing `features`."""

    move: str
    row: int | None
    member: World
    outcome: str
    features: tuple[str, ...]
    counterpart: World | None


_Played = TypeVar("_Played", Turn, Inspection)


@dataclass(frozen=True)
class Transcript(Finding):
    """`calls` counts the questions that the explainer had to put to the classifier."""

    won: bool
    turns: tuple[Turn | Inspection, ...]
    calls: int
    disclosures: tuple[Disclosure, ...] = ()
    unfinished: str | None = None

    def count(self) -> int:
        return len(self.turns)

    def incomplete(self) -> str | None:
        return self.unfinished


class BaseGame:
    """What every game has: its rules, whether the explainer is evasive, and the turns so far."""

    def __init__(self, rules: str, explainer: str) -> None:
        for word, known, what in ((rules, list(RULES), "rules"), (explainer, EXPLAINERS, "explainer")):
            if word not in known:
                raise InputError(f"`{what}` is {' or '.join(known)}", hint=did_you_mean(word, known))
        self.rules, self.evasive = rules, explainer == "evasive"
        self.turns: list[Turn | Inspection] = []
        self.calls = 0

    def allows(self, move: str) -> bool:
        return move in RULES[self.rules]

    def require(self, move: str) -> None:
        if not self.allows(move):
            raise InputError(f"the {self.rules} game has no {move}")

    def record(self, turn: _Played) -> _Played:
        self.turns.append(turn)
        return turn


class Game(BaseGame):
    """`open` has a bit for each condition that can be met and has not been yet."""

    def __init__(self, inquiry: Inquiry, rules: str, explainer: str) -> None:
        super().__init__(rules, explainer)
        self.inquiry = inquiry
        self.open = inquiry.meetable
        self._preparation = inquiry.reach.calls
        self._given: list[Offer] = []
        self._played: set[Transformation] = set()
        self._unhelpful = self._relevant_last()

    @property
    def won(self) -> bool:
        return not self.open

    def another(self) -> Turn:
        """N-REQUEST: any transformation that has not been played."""
        if self.open and not self.evasive:
            offer = self._smallest()[0]
            return self._reply("N-REQUEST", (offer.changed, TRUE), offer, Reply.WAY)
        for transformation, answer in self._unhelpful:
            return self._reply("N-REQUEST", transformation, answer, Reply.CHOSEN_WAY)
        return self.record(Turn("N-REQUEST", Reply.NO_TRANSFORMATION_LEFT))

    def request(self, features: int, demand: Term = TRUE) -> tuple[Turn, Offer | None]:
        """P-REQUEST: the transformation on these features."""
        self.require("P-REQUEST")
        offer = self._answer((features, demand))
        return self._reply("P-REQUEST", (features, demand), offer, Reply.WAY), offer

    def challenge(self, features: int) -> Turn:
        """CHALLENGE: the claim that her values of these features should be enough. Any explainer must help."""
        self.require("CHALLENGE")
        useful = self._smallest() or [offer for offer in self.inquiry.offers if offer not in self._given]
        if not useful:
            return self.record(Turn("CHALLENGE", Reply.NO_OTHER_WAY, self.inquiry.reach.names(features)))
        offer = min(useful, key=lambda offer: bool(offer.changed & features))
        reply = Reply.CORRECTION if offer.changed & features else Reply.COMPLETION
        return self._reply("CHALLENGE", (offer.changed, TRUE), offer, reply, features)

    def accept(self) -> Transcript:
        self.record(Turn("ACCEPT", Reply.HIDDEN if self.open else Reply.FAIR))
        return self.transcript()

    def transcript(self, unfinished: str | None = None) -> Transcript:
        conditions = () if unfinished else disclosures(self.inquiry, self._given, self.inquiry.meeting)
        return Transcript(self.won, tuple(self.turns), self.calls, conditions, unfinished)

    def _smallest(self) -> list[Offer]:
        """To be of help, the explainer must have worked out every way. Those calls count, the first time."""
        self.calls, self._preparation = self.calls + self._preparation, 0
        return self.inquiry.smallest(self.open)

    def _answer(self, transformation: Transformation) -> Offer | None:
        self.calls += 1
        closest = self.inquiry.closest(*transformation)
        if closest is None:
            return None
        tied = [self.inquiry.offer(world, closest.cost) for world in closest.some(_TIES_WEIGHED, _TIES_WEIGHED)[0]]
        return (min if self.evasive else max)(tied, key=lambda offer: (offer.meets & self.open).bit_count())

    def _reply(
        self, move: str, played: Transformation, offer: Offer | None, reply: Reply, named: int | None = None
    ) -> Turn:
        """`named` are the features that the move names, if they are not those of the transformation."""
        self._played.add(played)
        inquiry, (features, demand) = self.inquiry, played
        about = (
            inquiry.reach.names(features if named is None else named),
            None if demand is TRUE else inquiry.site.text(demand),
        )
        if offer is None:
            return self.record(Turn(move, Reply.NO_WAY, *about))
        settled = [inquiry.conditions[place] for place in members(offer.meets & self.open)]
        self.open &= ~offer.meets
        self._given.append(offer)
        way = inquiry.way(offer)
        return self.record(
            Turn(move, reply, *about, way, tuple(Disclosure(c.name, c.about, "met", way) for c in settled))
        )

    def _relevant_last(self) -> Iterator[tuple[Transformation, Offer | None]]:
        """The order of an evasive explainer: first every transformation that meets no open condition."""
        withheld = []
        for features in _sets_in_reach(self.inquiry):
            demands = [c.demand for c in self.inquiry.conditions if c.features & features]
            for transformation in [(features, demand) for demand in dict.fromkeys([TRUE, *demands])]:
                if transformation not in self._played:
                    offer = self._answer(transformation)
                    if offer and offer.meets & self.open:
                        withheld.append((transformation, offer))
                    else:
                        yield transformation, offer
        while withheld := [entry for entry in withheld if entry[0] not in self._played]:
            yield min(withheld, key=lambda entry: (entry[1].meets & self.open).bit_count())


def _sets_in_reach(inquiry: Inquiry) -> Iterator[int]:
    """The sets of features that can all change without going too far, smallest first."""
    site, budget = inquiry.site, inquiry.reach.budget
    steps = {}
    for feature in site.space.features:
        own, domain = float(site.row[feature.index]), feature.domain
        below = domain.between(-math.inf, math.nextafter(own, -math.inf))
        above = domain.between(math.nextafter(own, math.inf) if own == own else -math.inf, math.inf)
        codes = [
            *domain.at(np.array([*below[-1:], *above[:1]])),
            *[math.nan] * (feature.index in missable(inquiry.goal)),
        ]
        moved = [np.where(np.arange(len(site.row)) == feature.index, code, site.row) for code in codes]
        if moved:
            # Under a metric, the cost of one change says nothing about that of several.
            steps[feature.index] = 0 if site.cost.power is None else min(exact_costs(site, np.array(moved)))
    total = max if site.cost.power == math.inf else sum
    for size in range(1, len(steps) + 1):
        if budget is not None and total(sorted(steps.values())[:size]) > budget:
            return
        for chosen in combinations(steps, size):
            clock.check()
            if budget is None or total(steps[index] for index in chosen) <= budget:
                yield mask(chosen)
