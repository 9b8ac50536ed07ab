"""`cfcheck repl`."""

from __future__ import annotations

import sys

import click

from cfcheck.cli import options, terminal
from cfcheck.runtime.errors import InputError, Undecided


@click.command("repl")
@click.argument("file", required=False, type=click.Path())
@options.timeout
@options.strict
@options.trust
def command(file: str | None, timeout: float, strict: bool, trust: bool) -> None:
    """Ask formulas at a movable focal point. With piped input, exits as `check` does."""
    from cfcheck.report.text import describe
    from cfcheck.spec.verdict import Status, exit_code
    from cfcheck.syntax.quoting import printable
    from cfcheck.workbench import repl
    from cfcheck.workbench.session import Session

    with terminal.progress():
        session = Session(options.spec_path(file) if file else None, trust=trust, timeout=timeout, strict=strict)
    typed = sys.stdin.isatty()
    if typed:
        click.echo("Enter a formula or a statement. Tab completes names, and :help lists the commands.")
    statuses: set[Status] = {"pass"}
    for entry in repl.typed_entries(session) if typed else repl.piped_entries():
        try:
            with terminal.progress() as line:
                for reply in session.enter(entry):
                    line.clear()
                    click.echo(printable(reply) if isinstance(reply, str) else describe(reply, colour=True))
                    statuses.add("pass" if isinstance(reply, str) else reply.status)
        except InputError as error:
            statuses.add("error")
            click.echo(str(error), err=True)
        except Undecided as error:
            statuses.add("unknown")
            click.echo(f"unknown: {error.reason}", err=True)
        except KeyboardInterrupt:
            if not typed:
                raise
            click.echo("\ninterrupted", err=True)
        if session.ended:
            break
    raise SystemExit(0 if typed else exit_code(statuses))
