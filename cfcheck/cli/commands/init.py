"""`cfcheck init`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from cfcheck.cli import terminal
from cfcheck.cli.sources import sources


@click.command("init")
@click.option(
    "-o", "--out", type=click.Path(allow_dash=True), help="The new spec, or - to print it. [default: MODEL.cf]"
)
@sources()
def command(out: str | None, **given: Any) -> None:
    """Write a commented starter spec for a model and a table. No file is overwritten."""
    from cfcheck.workbench.binding import bind
    from cfcheck.workbench.saving import create_text
    from cfcheck.workbench.sources import Sources
    from cfcheck.workbench.starter import starter

    asked = Sources(**given)
    path = Path(out or f"{asked.model.stem}.cf")
    with terminal.progress():
        text = starter(bind(asked, path.parent))
    if out == "-":
        click.echo(text, nl=False)
    else:
        create_text(path, text)
        written = f"./{path}" if str(path).startswith("-") else str(path)
        click.echo(f"wrote {path}\nnext: {shlex.join(['cfcheck', 'check', written, *['--trust'] * asked.trust])}")
