"""The investigation game (Def. 15): find a member of a suspect group whose outcome turns on its defining features."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cfcheck.evaluate.analysis import Site
from cfcheck.explain.games.referee import Table, Transcript, Turn
from cfcheck.explain.geometry.surroundings import outcome_at
from cfcheck.explain.listing import row_numbers
from cfcheck.explain.reach import freeing
from cfcheck.explain.sets import mask
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import changes_text, term_text, world_text
from cfcheck.formula.terms import TRUE, Compare, Not, Old, Term, Var, Whenever
from cfcheck.model.groups import Listed
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, OutOfTime
from cfcheck.search.finder import Over
from cfcheck.syntax.quoting import quote_name

# A larger population is not gone through. A search finds the member to ask about.
_LISTED = 2**16


class Investigation(Table):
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

    def another(self) -> Turn:
        """N-REQUEST: the explainer chooses the member."""
        for member, other in self._chosen:
            return self._reply("N-REQUEST", member, other)
        return self.record(Turn("N-REQUEST", "every member has been played"))

    def request(self, member: int) -> Turn:
        """P-REQUEST: the suspect at this position."""
        self.require("P-REQUEST")
        return self._reply("P-REQUEST", member, self._counterpart(member))

    def accept(self) -> Transcript:
        cleared = len(self._played) == len(self.suspects)
        result = "no member's outcome turns on those features (proved)" if cleared else "nothing has been shown"
        self.record(Turn("ACCEPT", "the outcome turns on the defining features" if self.won else result))
        return Transcript(self.won, tuple(self.turns), self.calls)

    def simulate(self) -> Transcript:
        try:
            for member in range(len(self.suspects)):
                if not self.won:
                    self.request(member) if self.allows("P-REQUEST") else self.another()
        except OutOfTime as error:
            raise OutOfTime(error.reason, Transcript(False, tuple(self.turns), self.calls, (), error.reason)) from None
        return self.accept()

    def _suspects(self, property: Term) -> Points:
        group, judge = self.site.group, self.site.judge
        assert group is not None
        read = judge.depends_on(property) | judge.depends_on(self.decision) | self.features
        if group.size(read) > _LISTED and self.allows("P-REQUEST") and not isinstance(group, Listed):
            steady = Whenever(TRUE, Compare("=", self.decision, Old(self.decision)), self.features)
            return group.find(build.conjunction([property, Not(steady)]), judge) or Points(self.site.row[None, :][:0])
        points = group.members(read, judge).points
        points = points.take(np.flatnonzero(judge.truth(property, Frame(points))))
        if not len(points):
            raise InputError(f"no member has `{term_text(property, judge.declarations.names)}`")
        return points

    def _at(self, member: int) -> Site:
        return Site(
            self.site.judge, Frame(self.suspects.take(slice(member, member + 1))), None, self.site.closeness_name
        )

    def _counterpart(self, member: int) -> Floats | None:
        clock.progress(f"member {self.calls:,} of {len(self.suspects):,}")
        self.calls += 1
        there = self._at(member)
        finder = there.finder(build.negation(outcome_at(there, self.decision)), measured=False, over=Over.POSSIBLE)
        return finder.find(there.origin, freeing(mask(self.features), len(there.row)))

    def _reply(self, move: str, member: int, other: Floats | None) -> Turn:
        self._played.add(member)
        there, space, names = self._at(member), self.site.space, self.site.judge.declarations.names
        who = f"row {self.rows[member]}" if self.rows else world_text(space.world(there.row))
        outcome = f"`{term_text(outcome_at(there, self.decision), names)}` holds"
        move, where = (f"{move} {who}", "there") if move == "P-REQUEST" else (move, f"at {who}")
        if other is None:
            features = ", ".join(quote_name(space.features[index].name) for index in sorted(self.features))
            return self.record(Turn(move, f"{outcome} {where}, whatever its {features}"))
        self.won = True
        changes = changes_text(space.world(there.row), space.world(other))
        return self.record(Turn(move, f"{outcome} {where}, and fails after {changes}", ("the investigation",)))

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
