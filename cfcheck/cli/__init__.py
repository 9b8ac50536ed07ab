"""The `cfcheck` command. Each module of `commands/` is a subcommand, loaded only when it is used."""

from __future__ import annotations

import errno
import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from cfcheck.cli import commands
from cfcheck.runtime.errors import InputError, Undecided, did_you_mean

BAD_INPUT, UNKNOWN, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141
_CANNOT_WRITE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF}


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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_codes(ctx):  # For --help and --version.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes(ctx):
            return super().invoke(ctx)


@contextmanager
def _exit_codes(ctx: click.Context) -> Iterator[None]:
    """Python and click end with 1 on a fault, which here would say that a query failed."""
    try:
        yield
        return
    except InputError as error:
        code, message = BAD_INPUT, str(error)
    except Undecided as error:
        code, message = UNKNOWN, f"unknown: {error.reason}"
    except MemoryError:
        code, message = UNKNOWN, "unknown: the memory ran out"
    except KeyboardInterrupt:
        code, message = INTERRUPTED, "\ninterrupted"
    except BrokenPipeError:
        code, message = PIPE_CLOSED, ""  # The reader, such as `head`, has all that it wants.
    except OSError as error:
        subject = "cannot write the output" if error.errno in _CANNOT_WRITE else "a system call failed"
        code, message = BAD_INPUT, f"error: {error.filename or subject}: {error.strerror or error}"
    with suppress(OSError):
        click.echo(message, err=True, nl=bool(message))
    _drop_unwritable_output()
    ctx.exit(code)


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, and then change the exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="cfcheck")
def main() -> None:
    """Check counterfactuals about rules and trained models, exactly."""
    # Most objects here live until exit, so frequent collections only cost time: a tenth of a small run.
    gc.set_threshold(100_000)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed, as by `2>&-`.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
