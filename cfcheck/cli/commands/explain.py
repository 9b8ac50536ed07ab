"""`cfcheck explain`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cfcheck import report
from cfcheck.cli import asking, options, running
from cfcheck.syntax.quoting import printable

if TYPE_CHECKING:
    from cfcheck.spec.verdict import Verdict


# The options that become arguments of `explanation(…)`.
_ARGUMENTS = ("decision", "goal", "allowed", "explainee", "protected", "within")


@click.command("explain")
@click.argument("file", type=click.Path())
@click.argument("group", required=False)
@click.option("--at", required=True, metavar="TARGET", help='A world, as in "eve", or "each people where denied".')
@asking.decision
@asking.goal
@click.option("--allowed", metavar="FORMULA", help='What recourse must respect, as in "only(income, savings)".')
@click.option("--protected", multiple=True, metavar="FACTOR", help='A feature, or a formula such as "race = white".')
@click.option("--within", metavar="DISTANCE", help="How far recourse may go.")
@click.option("--brief", is_flag=True, help="Only the factors and the advice, which are quick on a large model.")
@asking.explainee
@asking.using
@running.with_options
def command(file: str, group: str | None, at: str, using: str | None, brief: bool, **settings: Any) -> None:
    """Give a decision's principal factors and advice, then what guaranteed it and what would change it.

    With `--at each GROUP` there is an account for every member, and no time limit unless --timeout gives one.
    """
    from cfcheck.run.tasks import Asked

    if group is not None and at != "each":
        raise click.UsageError(f"Got unexpected extra argument ({group})")
    at = at if group is None else f"each {group}"
    untimed = click.get_current_context().get_parameter_source("timeout") is ParameterSource.DEFAULT
    single = at.split()[:1] != ["each"]
    if untimed and not single:
        settings["timeout"] = math.inf
    path, given = options.spec_path(file), {name: settings.pop(name) for name in _ARGUMENTS}
    run = running.RunOptions(**settings)
    given["decision"], given["explainee"] = asking.defaults(path, given["decision"], given["explainee"])
    given["protected"], given["brief"] = asking.as_set(given["protected"]), "true" if brief else None
    term = asking.call("explanation", **given, listed="0" if run.format == "csv" else None)

    def render(_: Verdict, pieces: Iterator[Verdict]) -> Iterator[str]:
        if run.format == "csv":
            return _table(pieces, brief)
        return _screens(pieces, single) if run.format == "text" else report.render(pieces, run.format)

    raise SystemExit(run.answer(path, Asked(term, at, using), render))


def _accounts(verdict: Verdict) -> list[tuple[int | None, str, Any]]:
    """Each is an `Account` or, with `--brief`, a `Letter`."""
    from cfcheck.spec.verdict import Rows

    if isinstance(rows := verdict.value, Rows):
        return list(rows.lines())
    return [(None, verdict.scope, verdict.value)] if verdict else []


def _screens(pieces: Iterator[Verdict], single: bool) -> Iterator[str]:
    from cfcheck.report import findings, text

    gap = ""
    for piece in pieces:
        for _, member, account in _accounts(piece):
            heading, *lines = map(printable, findings.lines(account))
            yield "\n".join([gap + click.style(f"{heading}, at {printable(member)}", bold=True), *lines, ""])
            gap = "\n"
        if not piece.continues and not (piece and gap):
            # A time-out leaves the letter of the one member that was asked about.
            yield gap + text.describe(piece if piece or single else replace(piece, value=None), colour=True) + "\n"


def _table(pieces: Iterator[Verdict], brief: bool) -> Iterator[str]:
    from cfcheck.report import csv
    from cfcheck.report.findings.decisions import ACCOUNT_COLUMNS, LETTER_COLUMNS, account_cells, letter_cells
    from cfcheck.spec.verdict import Rows

    columns, cells = (LETTER_COLUMNS, letter_cells) if brief else (ACCOUNT_COLUMNS, account_cells)

    def spread(piece: Verdict) -> Verdict:
        listed = _accounts(piece)
        numbers, members, accounts = zip(*listed, strict=True) if listed else ((), (), ())
        return replace(piece, value=Rows(numbers, members, tuple(map(cells, accounts))), columns=columns)

    return csv.members(map(spread, pieces))
