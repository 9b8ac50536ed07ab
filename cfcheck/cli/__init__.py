"""The `cfcheck` command. Each module of `commands/` is a subcommand, loaded only when it is used."""

from __future__ import annotations

import gc
import importlib
import io
import pkgutil
import signal
import sys
import threading
from typing import Any

import click

from cfcheck.cli import commands
from cfcheck.runtime.errors import InputError, Undecided, did_you_mean

BAD_INPUT, UNKNOWN, INTERRUPTED = 2, 3, 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"no such command `{cmd_name}`; {did_you_mean(cmd_name, self.list_commands(ctx)) or 'see --help'}")
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(str(error), err=True)
            ctx.exit(BAD_INPUT)
        except Undecided as error:
            click.echo(f"unknown: {error.reason}", err=True)
            ctx.exit(UNKNOWN)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="cfcheck")
def main() -> None:
    """Check counterfactuals about rules and trained models, exactly."""
    # Most objects here live until exit, so frequent collections only cost time: a tenth of a small run.
    gc.set_threshold(100_000)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
