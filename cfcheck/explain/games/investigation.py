"""The investigation game (Def. 15): find a member of a suspect group whose outcome turns on its defining features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cfcheck.evaluate.analysis import Formula, Site, analysis
from cfcheck.explain.enumeration import row_numbers
from cfcheck.explain.games.referee import BaseGame, Inspection, Reply, Transcript, Turn
from cfcheck.explain.geometry.surroundings import outcome_at
from cfcheck.explain.reach import freeing
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, mask
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.terms import TRUE, Compare, Not, Old, Term, Var, Whenever
from cfcheck.model.groups import Listed
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, OutOfTime
from cfcheck.search.finder import Over


class Investigation(BaseGame):
    """`suspects` are the members that have the property, and `won` is set once a reply shows two labels."""

    def __init__(
        self, site: Site, decision: Term, property: Term, by: Sequence[Var], rules: str, explainer: str
    ) -> None:
        super().__init__(rules, explainer)
        self.site, self.decision = site, decision
        self.features = frozenset(feature.index for feature in by) or property.reads
        if not self.features:
            raise InputError("say which features define the group", hint="as in `by: {postcode, diet}`")
        self.suspects = self._suspects(property)
        self.rows = row_numbers(self.suspects)
        self.won = False
        self._played: set[int] = set()
        self._chosen = self._explainers_choices()

    def another(self) -> Turn | Inspection:
        """N-REQUEST: the explainer chooses the member."""
        for member, other in self._chosen:
            return self._reply("N-REQUEST", member, other)
        return self.record(Turn("N-REQUEST", Reply.NO_MEMBER_LEFT))

    def request(self, member: int) -> Inspection:
        """P-REQUEST: the suspect at this position."""
        self.require("P-REQUEST")
        return self._reply("P-REQUEST", member, self._counterpart(member))

    def accept(self) -> Transcript:
        result = Reply.CLEARED if len(self._played) == len(self.suspects) else Reply.NOT_SHOWN
        self.record(Turn("ACCEPT", Reply.DEPENDS if self.won else result))
        return Transcript(self.won, tuple(self.turns), self.calls)

    def _suspects(self, property: Term) -> Points:
        group, judge = self.site.population, self.site.judge
        read = judge.depends_on(property) | judge.depends_on(self.decision) | self.features
        if group.size(read) > tuning.SUSPECTS_LISTED and self.allows("P-REQUEST") and not isinstance(group, Listed):
            steady = Whenever(TRUE, Compare("=", self.decision, Old(self.decision)), self.features)
            return group.find(build.conjunction([property, Not(steady)]), judge) or Points(self.site.row[None, :][:0])
        points = group.members(read, judge).points
        points = points.take(np.flatnonzero(judge.truth(property, Frame(points))))
        if not len(points):
            raise InputError(f"no member has `{self.site.text(property)}`")
        return points

    def _at(self, member: int) -> Site:
        return self.site.at(self.suspects.take(slice(member, member + 1)))

    def _counterpart(self, member: int) -> Floats | None:
        clock.progress(f"member {self.calls:,} of {len(self.suspects):,}")
        self.calls += 1
        there = self._at(member)
        finder = there.finder(build.negation(outcome_at(there, self.decision)), measured=False, over=Over.POSSIBLE)
        return finder.find(there.origin, freeing(mask(self.features), len(there.row)))

    def _reply(self, move: str, member: int, other: Floats | None) -> Inspection:
        self._played.add(member)
        self.won |= other is not None
        there, row = self._at(member), self.rows[member] if self.rows else None
        features = tuple(there.space.features[index].name for index in sorted(self.features))
        outcome, counterpart = outcome_at(there, self.decision), None if other is None else there.space.world(other)
        return self.record(Inspection(move, row, there.world, there.text(outcome), features, counterpart))

    def _explainers_choices(self) -> Iterator[tuple[int, Floats | None]]:
        """A cooperative explainer puts off the members that show nothing, and an evasive one the others."""
        put_off = []
        for member in range(len(self.suspects)):
            if member not in self._played:
                other = self._counterpart(member)
                if (other is None) == self.evasive:
                    yield member, other
                else:
                    put_off.append((member, other))
        yield from (entry for entry in put_off if entry[0] not in self._played)


@analysis(of_group=True)
def investigation(
    site: Site,
    decision: Term,
    property: Formula,
    by: tuple[Var, ...] = (),
    rules: str = "forcing",
    explainer: str = "evasive",
) -> Transcript:
    """The transcript of a game to find a member whose outcome turns on the features that define a group."""
    game = Investigation(site, decision, property, by, rules, explainer)
    try:
        for member in range(len(game.suspects)):
            if not game.won:
                game.request(member) if game.allows("P-REQUEST") else game.another()
    except OutOfTime as error:
        raise OutOfTime(error.reason, Transcript(False, tuple(game.turns), game.calls, (), error.reason)) from None
    return game.accept()
