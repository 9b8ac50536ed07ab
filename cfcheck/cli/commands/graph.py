"""`cfcheck graph`."""

from __future__ import annotations

from pathlib import Path

import click

import cfcheck
from cfcheck.cli import options
from cfcheck.runtime.errors import InputError
from cfcheck.runtime.files import writing


@click.command("graph")
@click.argument("file", type=click.Path())
@click.argument("intervention", default="")
@click.option("--at", required=True, metavar="WORLD", help='The actual world, as in "eve" or "people[3]".')
@click.option("--using", metavar="CLOSENESS", help="An SCM that the spec declares.")
@click.option("--svg", type=click.Path(dir_okay=False, path_type=Path), help="Write the picture to this file.")
@options.timeout
@options.trust
def command(
    file: str, intervention: str, at: str, using: str | None, svg: Path | None, timeout: float, trust: bool
) -> None:
    """Draw an SCM's graph, with actual and counterfactual values side by side."""
    from cfcheck.explain.causal.graph import Graph

    spec = cfcheck.load(options.spec_path(file), trust=trust)
    verdict = spec.ask(f"graph({intervention})", at, using=using, timeout=timeout)
    if verdict.status == "unknown":
        click.echo(verdict, err=True)
        raise SystemExit(3)
    if not isinstance(verdict.value, Graph):
        raise InputError("a graph is drawn at one world, for one intervention")
    click.echo("\n".join([str(verdict.value), *verdict.notes]))
    if svg:
        from cfcheck.report.pictures.graph import draw

        with writing(svg):
            svg.write_text(draw(verdict.value), encoding="utf-8")
