"""`cfcheck audit`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import click

from cfcheck.audit.request import OUTPUTS, Request
from cfcheck.cli import options, running
from cfcheck.cli.sources import repeated, sources
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import printable

_COLOURS = {"FOUND": "red", "PROVED": "green", "MEASURED": "cyan", "NOTED": None, "UNKNOWN": "yellow"}


@click.command("audit")
@repeated("--protected", "COLUMN", "A protected column. The model need not read it.", required=True)
@repeated("--favourable --favorable favourable", "CLASS", 'A good outcome. For a number, as in ">= 0.5".', True)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the four files go.")
@click.option("--force", is_flag=True, help="Replace the files of an earlier audit there.")
@click.option("--threshold", metavar="SCORE", help="The least score for the favourable class, if you set your own.")
@repeated("--reference", "COLUMN=VALUE", "The group that the others are compared with. [default: the largest]")
@repeated("--cut cuts", "COLUMN=NUMBER", "Where to cut a protected number in two. [default: its median]")
@repeated("--fixed", "COLUMN", "A feature that a person cannot change.")
@repeated("--changeable", "COLUMN", "A feature that a person can change. All others are then fixed.")
@repeated("--only-up", "COLUMN", "A number that a person can only raise.")
@repeated("--only-down", "COLUMN", "A number that a person can only lower.")
@sources
@options.timeout
@options.jobs
def command(out: Path, force: bool, jobs: int, **asked: Any) -> None:
    """Audit a model on a table, with no spec. Options that name a column or a class can be repeated.

    Writes the spec that it ran, an HTML report, a CSV of reasons, and a record for `cfcheck verify`.
    Exits with 2 on bad input, else 1 if a protected column alone can change a decision, else 3 if a finding is
    unknown, else 0.
    """
    request = Request(**asked)
    with running.scheduling(jobs, request.timeout) as (schedule, _):
        from cfcheck.audit import conduct, page

        results = conduct.audit(request, out, schedule, replace=force)
    for chapter in page.chapters(results):
        click.secho(chapter.question, bold=True)
        for standing, sentence in chapter.answers:
            word = click.style(standing.name.lower().ljust(10), fg=_COLOURS[standing.name])
            click.echo(f"  {word}" + f"\n{' ' * 12}".join(textwrap.wrap(printable(sentence), 100)))
    click.echo(f"\n{page.DISCLAIMER}\nwrote {', '.join(OUTPUTS)} in {printable(str(out))}")
    if errors := dict.fromkeys(error for verdict in results.verdicts.values() for error in verdict.errors):
        raise InputError.of(errors)
    raise SystemExit(results.exit_code)
