"""`cfcheck fmt`."""

from __future__ import annotations

import difflib
import io
import sys
from pathlib import Path

import click

from cfcheck.cli import BAD_INPUT
from cfcheck.runtime.errors import InputError


@click.command("fmt")
@click.argument("files", nargs=-1, required=True, type=click.Path(allow_dash=True), metavar="FILE...")
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
@click.option("--diff", is_flag=True, help="Like --check, and print the changes.")
@click.option("--ascii", is_flag=True, help="Write operators in ASCII, as in `not a []-> b`.")
@click.option("--unicode", is_flag=True, help="Write operators as symbols, as in `¬a □→ b`.")
def command(files: tuple[str, ...], check: bool, diff: bool, ascii: bool, unicode: bool) -> None:
    """Format specs in place. A folder stands for the specs under it, and - for standard input."""
    from cfcheck.syntax.tree import Source
    from cfcheck.workbench.formatter import format_spec
    from cfcheck.workbench.saving import replace_text

    if ascii and unicode:
        raise click.UsageError("choose one of --ascii and --unicode")
    code = 0
    for path in _paths(files):
        piped = path == Path("-")
        try:
            source = Source("<stdin>", _standard_input()) if piped else Source.read(path)
            text = format_spec(source, "ascii" if ascii else "unicode" if unicode else "keep")
            if piped and not (check or diff):
                click.echo(text, nl=False)
            elif text != source.text and (check or diff):
                code = max(code, 1)
                click.echo(_diff(source.name, source.text, text) if diff else f"would reformat {source.name}")
            elif text != source.text:
                replace_text(path, text)
                click.echo(f"reformatted {path}")
        except InputError as error:
            code = BAD_INPUT
            click.echo(str(error), err=True)
    raise SystemExit(code)


def _paths(files: tuple[str, ...]) -> list[Path]:
    """Unlike other commands, this one never lets a bundled spec stand in for a file, since it would rewrite it."""
    return [file for path in map(Path, files) for file in (sorted(path.rglob("*.cf")) if path.is_dir() else [path])]


def _diff(name: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(io.StringIO(before).readlines(), io.StringIO(after).readlines(), name, name)
    return "\n".join(line[:-1] if line.endswith("\n") else f"{line}\n\\ No newline at end of file" for line in lines)


def _standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise InputError("standard input is not UTF-8 text") from None
