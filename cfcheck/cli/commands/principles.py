"""`cfcheck principles`."""

from __future__ import annotations

import click

import cfcheck
from cfcheck.cli import options, terminal
from cfcheck.prove.logics import PROBABILITY, canonical


@click.command("principles")
@click.argument("spec", required=False, type=click.Path())
@click.option("-k", "--only", "names", multiple=True, metavar="NAME", help="Only this principle. It may be repeated.")
@click.option("-l", "--logic", "logics", multiple=True, metavar="LOGIC", help="Only this logic. It may be repeated.")
@click.option("--using", "closenesses", multiple=True, metavar="CLOSENESS", help="Only this closeness of the spec.")
@click.option("--at", metavar="TARGET", help="Try the instances at this world or group of the spec.")
@click.option("--atom", "atoms", multiple=True, metavar="FORMULA", help="Put these formulas for the letters.")
@click.option("--format", type=click.Choice(["text", "json", "csv"]), default="text", show_default=True)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=5.0,
    show_default=True,
    metavar="SECONDS",
    help="Time limit for one principle under one closeness.",
)
@options.trust
def command(
    spec: str | None,
    names: tuple[str, ...],
    logics: tuple[str, ...],
    closenesses: tuple[str, ...],
    at: str | None,
    atoms: tuple[str, ...],
    format: str,
    timeout: float,
    trust: bool,
) -> None:
    """Tabulate the named principles of conditional logic: in each logic, or under each closeness of SPEC."""
    from cfcheck.report import principles as tables
    from cfcheck.spec.principles import COLUMNS, in_logic, principles, under_closenesses

    chosen = principles(names)
    if spec is None:
        if closenesses or at or atoms:
            raise click.UsageError("--using, --at and --atom need a spec")
        columns = list(dict.fromkeys(map(canonical, logics or COLUMNS)))
        if PROBABILITY in columns:
            raise click.UsageError("the principles are not formulas of the logic `probability`")
        cells = {principle: [in_logic(principle, logic) for logic in columns] for principle in chosen}
        click.echo(tables.of_logics(columns, cells, format), nl=False)
        return
    if logics:
        raise click.UsageError("--logic cannot be given with a spec")
    with terminal.progress():
        loaded = cfcheck.load(options.spec_path(spec), trust=trust)
        group = None if at is None else loaded.target(at)
        surveys = list(under_closenesses(loaded.context, chosen, closenesses, at=group, atoms=atoms, timeout=timeout))
    click.echo(tables.of_surveys(surveys, format), nl=False)
