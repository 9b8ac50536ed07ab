"""`cfcheck lsp`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec

import click

from cfcheck.runtime.errors import InputError


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False, help="Some editors always pass this.")
def command() -> None:
    """Serve an editor over standard input and output. It never unpickles a file or imports a module."""
    if not find_spec("pygls"):
        raise InputError("the language server needs pygls", hint="run `pip install 'cfcheck[workbench]'`")
    from cfcheck.workbench.server import server

    # A library that prints must not corrupt the protocol.
    channel = sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        server.start_io(sys.stdin.buffer, channel)
