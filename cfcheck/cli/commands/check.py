"""`cfcheck check`."""

from __future__ import annotations

from typing import Any

import click

from cfcheck import report
from cfcheck.cli import options, running


@click.command("check")
@click.argument("files", nargs=-1, required=True, type=click.Path(), metavar="FILE...")
@click.option("-k", "--only", "patterns", multiple=True, metavar="TEXT", help="Run the queries whose label holds TEXT.")
@running.with_options
def command(files: tuple[str, ...], patterns: tuple[str, ...], **settings: Any) -> None:
    """Run the queries of specs. A folder stands for the specs under it.

    Exits with 2 on bad input, else 1 if a query failed, else 3 if one is unknown, else 0.
    """
    from cfcheck.run.tasks import Job
    from cfcheck.spec.statements import most_terms

    run, paths = running.RunOptions(**settings), options.spec_paths(files)
    options.protect_inputs(run.output, paths)
    terms = max(map(most_terms, paths)) if run.format == "csv" else 1
    jobs = [Job(path, str(path), run.trust, patterns) for path in paths]
    raise SystemExit(run.report(jobs, lambda verdicts: report.render(verdicts, run.format, terms)))
