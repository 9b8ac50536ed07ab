"""`cfcheck verify`."""

from __future__ import annotations

from pathlib import Path

import click

from cfcheck.cli import options, running
from cfcheck.syntax.quoting import printable

_MARKS = {"pass": ("", None), "fail": ("FAIL: ", "red"), "unknown": ("UNKNOWN: ", "yellow")}
_ENDINGS = {0: "verified", 1: "NOT verified: the record does not hold", 3: "NOT verified: a query was not decided"}
_OUTDATED = "NOT verified: the record is as it was made, but it no longer holds. Run the audit again."


@click.command("verify")
@click.argument("record", type=click.Path(path_type=Path))
@click.option("--rerun/--no-rerun", default=True, help="Run the queries again, for the claims that have no witness.")
@options.timeout
@options.trust
@options.jobs
@options.cluster
def command(record: Path, rerun: bool, timeout: float, trust: bool, jobs: int, cluster: str | None) -> None:
    """Check an audit's record, or its folder: the hashes, every witness, and a second run.

    Exits with 2 on bad input, else 1 if the record does not hold, else 3 if a query is unknown, else 0.
    """
    with running.scheduling(jobs, timeout, cluster=cluster) as (schedule, _):
        from cfcheck.audit.verification import verify
        from cfcheck.spec.verdict import exit_code

        lines = list(verify(record, schedule, trust=trust, rerun=rerun))
    for line in lines:
        mark, colour = _MARKS[line.status]
        click.secho(f"{line.step:10}{mark}{printable(line.text)}", fg=colour)
    code = exit_code({line.status for line in lines})
    outdated = code == 1 and all(line.outdated for line in lines if line.status == "fail")
    ending = _ENDINGS[code] + " in part: hashes and witnesses only" * (not code and not rerun)
    click.echo(_OUTDATED if outdated else ending)
    raise SystemExit(code)
