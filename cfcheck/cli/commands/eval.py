"""`cfcheck eval`."""

from __future__ import annotations

import click

import cfcheck
from cfcheck import report
from cfcheck.cli import options, terminal


@click.command("eval")
@click.argument("file", type=click.Path())
@click.argument("formula")
@click.option("--at", metavar="TARGET", help='A world or a group, as in "eve" or "each people where denied".')
@click.option("--using", metavar="CLOSENESS", help="A closeness that the spec declares.")
@options.format
@options.timeout
@options.strict
@options.trust
def command(
    file: str, formula: str, at: str | None, using: str | None, format: str, timeout: float, strict: bool, trust: bool
) -> None:
    """Check one formula, or show other terms, against a spec's declarations."""
    from cfcheck.report import csv, text
    from cfcheck.spec.verdict import Rows, exit_code

    with terminal.progress() as line:
        verdict = (
            cfcheck.load(options.spec_path(file), trust=trust).query(formula, at, using=using).run(timeout, strict)
        )
        if format == "text":
            pieces = iter([text.describe(verdict, colour=True) + "\n"])
        elif format == "csv" and verdict and isinstance(verdict.value, Rows):
            pieces = csv.members(verdict)
        else:
            pieces = report.render([verdict], format)
        terminal.write(pieces, line)
    raise SystemExit(exit_code({verdict.status}))
