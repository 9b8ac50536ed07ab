"""`cfcheck eval`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from cfcheck import report
from cfcheck.cli import options, running

if TYPE_CHECKING:
    from cfcheck.spec.verdict import Verdict


@click.command("eval")
@click.argument("file", type=click.Path())
@click.argument("formula")
@click.option("--at", metavar="TARGET", help='A world or a group, as in "eve" or "each people where denied".')
@click.option("--using", metavar="CLOSENESS", help="A closeness that the spec declares.")
@running.with_options
def command(file: str, formula: str, at: str | None, using: str | None, **settings: Any) -> None:
    """Check one formula, or show other terms, against a spec's declarations."""
    from cfcheck.report import csv, text
    from cfcheck.run.tasks import Asked
    from cfcheck.spec.verdict import Rows

    run = running.RunOptions(**settings)

    def render(first: Verdict, pieces: Iterator[Verdict]) -> Iterator[str]:
        if run.format == "csv" and isinstance(first.value, Rows):
            return csv.members(pieces)
        return text.described(pieces) if run.format == "text" else report.render(pieces, run.format, len(first.columns))

    raise SystemExit(run.answer(options.spec_path(file), Asked(formula, at, using), render))
