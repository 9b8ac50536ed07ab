"""`cfcheck audit`."""

from __future__ import annotations

import textwrap
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from cfcheck.audit.request import OUTPUTS, Request
from cfcheck.cli import options, running
from cfcheck.cli.sources import repeated, sources
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import printable
from cfcheck.workbench.sources import Sources

_COLOURS = {"FOUND": "red", "PROVED": "green", "MEASURED": "cyan", "SKIPPED": "yellow", "UNKNOWN": "yellow"}


@click.command("audit")
@repeated("--protected", "COLUMN", "A protected column. The model need not read it.", required=True)
@repeated(
    "--favourable --favorable favourable", "CLASS", 'A good outcome, as 1 or ">= 0.5". With a spec, a formula.', True
)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the four files go.")
@click.option("--force", is_flag=True, help="Replace the files of an earlier audit there.")
@click.option("--threshold", metavar="SCORE", help="The least score for the favourable class, if you set your own.")
@repeated("--reference", "COLUMN=VALUE", "The group that the others are compared with. [default: the largest]")
@repeated("--cut cuts", "COLUMN=NUMBER", "Where to cut a protected number in two. [default: its median]")
@repeated("--fixed", "COLUMN", "A feature that a person cannot change.")
@repeated("--changeable", "COLUMN", "A feature that a person can change. All others are then fixed.")
@repeated("--only-up", "COLUMN", "A number that a person can only raise.")
@repeated("--only-down", "COLUMN", "A number that a person can only lower.")
@click.option("--allowed", metavar="FORMULA", help='What a person can change, as in "only(debt) and debt < old(debt)".')
@click.option("--outcome", metavar="FORMULA", help="True of the rows that merited a good outcome, as in repaid=yes.")
@click.option("--against", metavar="MODEL", help="Another model's file. With a spec, also a formula for its decision.")
@sources(or_spec=True)
@options.timeout
@options.jobs
@options.cluster
def command(out: Path, force: bool, jobs: int, cluster: str | None, **asked: Any) -> None:
    """Audit a spec, or a model on a table. Options that name a column or a class can be repeated.

    Writes the spec that it ran, an HTML report, a CSV of reasons, and a record for `cfcheck verify`.
    Exits with 2 on bad input, else 1 if a protected column alone can change a decision or a check of the spec
    fails, else 3 if a finding is unknown, else 0.
    """
    loading = {field.name: asked.pop(field.name) for field in fields(Sources)}
    request = Request(sources=_sources(loading, asked["threshold"]), trust=loading["trust"], **asked)
    with running.scheduling(jobs, request.timeout, cluster=cluster) as (schedule, _):
        from cfcheck.audit import conduct, page

        results = conduct.audit(request, out, schedule, force=force)
    for chapter in page.chapters(results):
        click.secho(chapter.question, bold=True)
        for standing, sentence in chapter.answers:
            word = click.style(standing.name.lower().ljust(10), fg=_COLOURS.get(standing.name))
            click.echo(f"  {word}" + f"\n{' ' * 12}".join(textwrap.wrap(printable(sentence), 100)))
    click.echo(f"\n{page.DISCLAIMER}\nwrote {', '.join(OUTPUTS)} in {printable(str(out))}")
    if errors := dict.fromkeys(error for verdict in results.verdicts.values() for error in verdict.errors):
        raise InputError.of(errors)
    raise SystemExit(results.exit_code)


def _sources(given: dict[str, Any], threshold: str | None) -> Sources | Path:
    path: Path = given["model"]
    if path.suffix.lower() != ".cf":
        if given["data"] is None:
            raise click.UsageError("give a spec that ends in .cf, or a model and then its table")
        return Sources(**given)
    if given["data"] is not None:
        raise click.UsageError("a spec names its own table, so give no other")
    for name, value in {**given, "threshold": threshold}.items():
        if value and name not in ("model", "trust"):
            raise click.UsageError(f"--{name} goes with a model and a table. With a spec, declare that in the spec.")
    return path
