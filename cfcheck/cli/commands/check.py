"""`cfcheck check`."""

from __future__ import annotations

from collections.abc import Iterator

import click

import cfcheck
from cfcheck import report
from cfcheck.cli import options, terminal
from cfcheck.runtime.errors import InputError


@click.command("check")
@click.argument("files", nargs=-1, required=True, type=click.Path(), metavar="FILE...")
@options.format
@click.option("-k", "--only", "patterns", multiple=True, metavar="TEXT", help="Run the queries whose label holds TEXT.")
@options.timeout
@options.strict
@options.trust
def command(
    files: tuple[str, ...], format: str, patterns: tuple[str, ...], timeout: float, strict: bool, trust: bool
) -> None:
    """Run the queries of specs. A folder stands for the specs under it.

    Exits with 2 on bad input, else 1 if a query failed, else 3 if one is unknown, else 0.
    """
    from cfcheck.spec.verdict import Status, Verdict, exit_code

    statuses: set[Status] = set()

    def verdicts() -> Iterator[Verdict]:
        for path in options.spec_paths(files):
            try:
                queries = cfcheck.load(path, trust=trust).select(patterns)
            except InputError as error:
                statuses.add("error")
                yield Verdict.unreadable(str(path), error)
                continue
            for query in queries:
                line.start(query.label or query.columns[0])
                verdict = query.run(timeout, strict)
                statuses.add(verdict.status)
                yield verdict

    with terminal.progress() as line:
        terminal.write(report.render(verdicts(), format), line)
    if not statuses:
        raise InputError("no query matches the filter" if patterns else "there is no query to run")
    raise SystemExit(exit_code(statuses))
