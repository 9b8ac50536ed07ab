"""The table of `show at each`, in which a hard member is unknown alone."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from cfcheck.evaluate.analysis import Finding
from cfcheck.formula import values as ops
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import world_text
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Call, Term, Trait, Whenever, Would
from cfcheck.model.groups import NAME_TAG, row_tag, stretches
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import OutOfTime, Undecided
from cfcheck.spec.verdict import Rows

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

# The part of the time left that hard members may take, where other stretches of the same table are still to come.
SHARE: ContextVar[float] = ContextVar("share", default=1.0)
_NAMED = 5


def table(terms: Sequence[Term], points: Points, context: Context) -> tuple[Rows, tuple[str, ...]]:
    """The lines of the members that were decided, in order, and the names of those that were not."""
    reading = _TableFiller(terms, points, context)
    if any(_searches(part, context) for term in terms for part in subterms(term)):
        reading.easy_ones_first()
    else:
        reading.in_order()
    numbers, names = naming(points, context)
    members = [name or world_text(context.space.world(points.codes[i])) for i, name in enumerate(names)]
    lines = reading.lines
    if None not in lines:
        return Rows(tuple(numbers), tuple(members), tuple(lines)), ()
    done = [i for i, line in enumerate(lines) if line is not None]
    rows = Rows(tuple(numbers[i] for i in done), tuple(members[i] for i in done), tuple(lines[i] for i in done))
    return rows, tuple(member for member, line in zip(members, lines, strict=True) if line is None)


def left_out(undecided: Sequence[str], members: int) -> str:
    named = ", ".join([*undecided[:_NAMED], *["…"] * (len(undecided) > _NAMED)])
    return f"{len(undecided):,} of {members:,} members could not be decided, and have no line: {named}"


def naming(points: Points, context: Context) -> tuple[list[int | None], list[str | None]]:
    """Each point's row number and name, where it has them."""
    numbers: list[int | None] = [None] * len(points)
    names: list[str | None] = [None] * len(points)
    for table in context.data:
        for index, number in enumerate(points.tags[row_tag(table)].tolist() if row_tag(table) in points.tags else ()):
            if number >= 0:
                numbers[index], names[index] = number, f"{table}[{number}]"
    if NAME_TAG in points.tags:
        worlds = context.of_kind("world")
        names = [
            worlds[tag] if tag >= 0 else name for tag, name in zip(points.tags[NAME_TAG].tolist(), names, strict=True)
        ]
    return numbers, names


def _searches(term: Term, context: Context) -> bool:
    """Whether the term can take a long search at one member."""
    if isinstance(term, Would | Whenever):
        return term.antecedent.has(Trait.TRAINED) or (isinstance(term, Whenever) and term.has(Trait.TRAINED))
    return isinstance(term, Call) and not context.analysis(term.name).batched


class _TableFiller:
    def __init__(self, terms: Sequence[Term], points: Points, context: Context) -> None:
        self._terms, self._points, self._judge = terms, points, context.judge
        self.lines: list[Any] = [None] * len(points)

    def in_order(self) -> None:
        try:
            for part in stretches(len(self._points)):
                self._read(part)
        except Undecided as error:
            self._judge.note(error.reason)

    def easy_ones_first(self) -> None:
        """Each member has a short try. Those that need more then share the time that is left, in ever longer tries."""
        hard, patience = self._first_tries(), tuning.ROW_SECONDS
        with clock.TimeLimit(clock.remaining() * SHARE.get()):
            while hard and clock.remaining() > 0:
                patience = max(2 * patience, clock.remaining() / len(hard) / (2 if len(hard) > 1 else 1))
                hard = [member for member in hard if not self._try(slice(member, member + 1), patience)]
        if hard:
            self._judge.note(clock.expired().reason)

    def _first_tries(self) -> list[int]:
        hard: list[int] = []
        start, length, patience = 0, 1, tuning.ROW_SECONDS
        # What may be lost on longer tries, so that a run of hard members leaves time for the easy ones after it.
        spare = clock.remaining() * SHARE.get() / 4
        while start < len(self._points):
            if clock.remaining() <= 0:
                return [*hard, *range(start, len(self._points))]
            part, started = slice(start, min(start + length, len(self._points))), clock.now()
            if self._try(part, patience):
                # Quick members go in batches, which lose little if a hard one spoils them.
                length = min(2 * length, 1024) if clock.now() - started < tuning.ROW_SECONDS / 16 else length // 2 or 1
                start, patience = part.stop, max(tuning.ROW_SECONDS, patience / 2)
            elif length > 1:
                length = 1
            else:
                # The first members also pay for preparing the engines, which a try that is cut off may have to repeat.
                hard.append(start)
                start, spare = start + 1, spare - patience
                patience = 2 * patience if 2 * patience < spare else tuning.ROW_SECONDS
            clock.progress(f"{start:,} of a batch of {len(self._points):,}")
        return hard

    def _try(self, part: slice, seconds: float) -> bool:
        """Whether there is no use in trying these members again."""
        try:
            with clock.TimeLimit(seconds):
                self._read(part)
                # A list that the time limit cut off is kept, in case no longer try ends either.
                is_partial = any(isinstance(v, Finding) and v.incomplete() for line in self.lines[part] for v in line)
                return not (is_partial and clock.remaining() <= 0)
        except OutOfTime:
            return False
        except Undecided as error:
            self._judge.note(error.reason)
            return bool(part.stop - part.start == 1)

    def _read(self, part: slice) -> None:
        frame = Frame(self._points.take(part), members=np.arange(part.start, part.stop))
        columns = (ops.items(self._judge.values(term, frame), term.sort) for term in self._terms)
        self.lines[part] = zip(*columns, strict=True)
