"""One verdict from those of the stretches into which a query's members were divided."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cfcheck.evaluate.judge import Tally
from cfcheck.runtime import trace
from cfcheck.spec import answers
from cfcheck.spec.queries import judged
from cfcheck.spec.verdict import Rows, Verdict


def merged(parts: Sequence[Verdict], members: int, noun: str, strict: bool) -> Verdict:
    """The verdict that one run over all the members gives. The parts stop at the first that has no answer."""
    seconds = sum(part.seconds for part in parts)
    last = replace(parts[-1], seconds=seconds, efforts=trace.combined(e for part in parts for e in part.efforts))
    falsified = [part for part in parts if part.verb != "show" and part.value is False]
    if last.status == "error" or (last.verb != "show" and last.value is None and not falsified):
        return last
    finished = all(part.members is not None for part in parts) and sum(p.members or 0 for p in parts) == members
    vacuous, unintended = sum(part.vacuous or 0 for part in parts), any(part.unintended for part in parts)
    # What one stretch leaves open, or a stretch that was never read, stays open for the whole.
    unread = not finished and last.verb != "show"
    whole = replace(
        last,
        vacuous=(vacuous or None) if unread or any(part.vacuous is None for part in parts) else vacuous,
        unintended=(unintended or None) if unread or any(part.unintended is None for part in parts) else unintended,
        notes=_notes(parts),
        members=members,
        undecided=tuple(member for part in parts for member in part.undecided),
        advice=next((part.advice for part in parts if part.advice), None),
    )
    if last.verb == "show":
        whole = replace(whole, value=joined(part.value for part in parts), scope=answers.listed_scope(noun, members, 0))
        if not whole.value.members and (whole.undecided or not finished):
            whole = replace(whole, value=None)  # An empty table would say that there are no members.
        if not finished:
            done = sum(part.members or 0 for part in parts) - len(whole.undecided)
            why = f"{last.reason}, after {done:,} of {members:,} members"
            return replace(whole, status="unknown", reason=why, scope="", members=None)
        cut_off = next((part.reason for part in parts if part.status == "unknown" and not whole.undecided), None)
        status, reason = ("unknown", cut_off) if cut_off else judged(last.verb, whole, strict)
        return replace(whole, status=status, reason=reason)
    counted = finished and all(part.failures is not None for part in parts)
    failures = sum(part.failures or 0 for part in parts) if counted else None
    scope = answers.listed_scope(noun, members, failures)
    whole = replace(whole, value=not falsified, witness=falsified[0].witness if falsified else None, failures=failures)
    status, reason = judged(last.verb, whole, strict)
    return replace(whole, scope=scope, status=status, reason=reason)


def joined(tables: Iterable[Rows | None]) -> Rows:
    present = [rows for rows in tables if rows is not None]
    return Rows(
        tuple(number for rows in present for number in rows.numbers),
        tuple(member for rows in present for member in rows.members),
        tuple(values for rows in present for values in rows.values),
    )


def whole_verdicts(pieces: Iterable[Verdict]) -> Iterator[Verdict]:
    """Put each streamed table back together."""
    earlier: list[Rows] = []
    for piece in pieces:
        if piece.continues:
            earlier.append(piece.value)
        else:
            yield replace(piece, value=joined([*earlier, piece.value])) if earlier and not piece.errors else piece
            earlier = []


def _notes(parts: Sequence[Verdict]) -> tuple[str, ...]:
    notes = [note for part in parts for note in part.notes]
    counts: Counter[str] = Counter()
    for note in notes:
        if isinstance(note, Tally):
            counts[note.message] += note.total
    plain = dict.fromkeys(note for note in notes if not isinstance(note, Tally))
    return tuple(sorted([*plain, *(Tally(message, count) for message, count in counts.items())]))
