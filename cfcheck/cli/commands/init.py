"""`cfcheck init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from cfcheck.cli import options, terminal


@click.command("init")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o", "--out", type=click.Path(allow_dash=True), help="The new spec, or - to print it. [default: MODEL.cf]"
)
@click.option("--inputs", default="", metavar="A,B,...", help="The model's inputs in order, if it does not name them.")
@click.option(
    "--labels", default="", metavar="A,B,...", help="Names for the classes 0, 1, ..., or a function's labels."
)
@options.trust
def command(model: Path, data: Path, out: str | None, inputs: str, labels: str, trust: bool) -> None:
    """Write a commented starter spec for a model and a table. No file is overwritten."""
    from cfcheck.workbench.saving import create_text
    from cfcheck.workbench.starter import declarations, starter

    path = Path(out or f"{model.stem}.cf")
    with terminal.progress():
        declared = declarations(model, data, path.parent, trust=trust, inputs=_names(inputs), labels=_names(labels))
        text = starter(declared, path.parent, trust=trust)
    if out == "-":
        click.echo(text, nl=False)
    else:
        create_text(path, text)
        written = f"./{path}" if str(path).startswith("-") else str(path)
        click.echo(f"wrote {path}\nnext: {shlex.join(['cfcheck', 'check', written, *['--trust'] * trust])}")


def _names(written: str) -> list[str]:
    return [name.strip() for name in written.split(",")] if written else []
