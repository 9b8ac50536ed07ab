"""Verdicts for a person at a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from cfcheck.evaluate.analysis import Finding
from cfcheck.formula.printer import value_text, world_text
from cfcheck.report import findings
from cfcheck.spec.verdict import Rows, Verdict, Witness
from cfcheck.syntax.quoting import printable

_BADGES = {
    "pass": ("pass", "green"),
    "refuted": ("refuted", "yellow"),
    "show": ("show", "cyan"),
    "fail": ("FAIL", "red"),
    "unknown": ("UNKNOWN", "yellow"),
    "error": ("ERROR", "red"),
}
_TOTALS = {"pass": "passed", "fail": "failed", "unknown": "unknown", "error": "in error"}
_INDENT = " " * 6


def render(verdicts: Iterable[Verdict]) -> Iterator[str]:
    totals: Counter[str] = Counter()
    for position, (file, in_file) in enumerate(groupby(verdicts, lambda verdict: verdict.file)):
        yield "\n" * bool(position) + click.style(printable(file), bold=True) + "\n"
        yield from described(in_file, totals)
    if totals:
        yield "\n" + ", ".join(f"{totals[status]} {word}" for status, word in _TOTALS.items() if totals[status]) + "\n"


def described(pieces: Iterable[Verdict], totals: Counter[str] | None = None) -> Iterator[str]:
    """Each verdict in turn. The pieces of a long table come first, and its heading last, once it is known."""
    for piece in pieces:
        if piece.continues:
            yield "".join(f"{_INDENT}{printable(line)}\n" for line in _table(piece.value, piece.columns))
            continue
        if totals is not None:
            totals[piece.status] += 1
        yield describe(piece, colour=True) + "\n"


def describe(verdict: Verdict, colour: bool = False) -> str:
    word, shade = _BADGES[outcome_word(verdict)]
    badge = click.style(word, fg=shade, bold=True) if colour else word
    remarks = [] if verdict or verdict.file.startswith("<") or verdict.errors else [f"line {verdict.line}"]
    if verdict.scope and verdict:
        remarks.append(coverage(verdict))
    heading = f"{badge}  {printable(verdict.title)}" + (f"  ({printable(', '.join(remarks))})" if remarks else "")
    return "\n".join([heading, *(_INDENT + printable(line) for line in details(verdict))])


def outcome_word(verdict: Verdict) -> str:
    """The status, except that a claim which was refuted as asked must not read as one that passed."""
    return {"show": "show", "refute": "refuted"}.get(verdict.verb, "pass") if verdict else verdict.status


def details(verdict: Verdict) -> Iterator[str]:
    """What follows a verdict's heading."""
    for diagnostic in verdict.errors:
        yield from diagnostic.render().split("\n")
    if verdict.reason:
        yield verdict.reason
    yield from verdict.advice.split("\n") if verdict.advice else ()
    if verdict.verb == "show":
        yield from _shown(verdict) if verdict.value is not None or verdict else ()
    elif verdict.status == "fail" and verdict.scope:
        yield coverage(verdict)
    if verdict.witness:
        yield from _witnessed(verdict.witness, verdict.scope)
    if verdict.vacuous and not (verdict.witness and verdict.unintended is False):
        members = findings.counted(verdict.vacuous, "member")
        vacuous = f"vacuous at {members}: an antecedent has no counterpart there"
        yield f"no counterpart at {members}" if verdict.unintended is False else vacuous
    elif verdict.vacuous is None:
        yield "it is not known whether an antecedent lacks a counterpart at some member"
    for note in verdict.notes:
        yield from note.split("\n")


def cell(value: object) -> str:
    """A value on one line."""
    if isinstance(value, Finding):
        return "; ".join(line.strip() for line in findings.lines(value)).replace(":; ", ": ")
    return value if isinstance(value, str) else value_text(value)


def coverage(verdict: Verdict) -> str:
    where = verdict.scope if verdict.scope.startswith("in ") else f"at {verdict.scope}"
    return where if verdict.verb == "show" else f"{'true' if verdict.value else 'false'} {where}"


def _witnessed(witness: Witness, scope: str) -> Iterator[str]:
    if witness.world is not None and witness.member is not None and witness.member != scope:
        yield f"for example {witness.member}{' = ' * bool(witness.member)}{world_text(witness.world)}"
    if witness.failed:
        yield f"`{witness.failed}` is false"
    for step in witness.steps:
        yield "  " * step.depth + step.text


def _shown(verdict: Verdict) -> Iterator[str]:
    value = verdict.value
    if isinstance(value, Rows):
        yield from _table(value, verdict.columns)
        return
    values = value if isinstance(value, tuple) else (value,)
    for column, found in zip(verdict.columns, values, strict=False):
        first, *rest = (findings.lines(found) or [""]) if isinstance(found, Finding) else [value_text(found)]
        yield f"{column}: {first}" if len(verdict.columns) > 1 else first
        yield from (f"  {line}" for line in rest)


def _table(rows: Rows, columns: tuple[str, ...]) -> Iterator[str]:
    lines = [("member", *columns), *((m, *map(cell, row)) for m, row in zip(rows.members, rows.values, strict=True))]
    widths = [min(60, max(map(len, column))) for column in zip(*lines, strict=True)]
    for line in lines if rows.members else [("no members",)]:
        yield "  ".join(text.ljust(width) for text, width in zip(line, widths, strict=False)).rstrip()
