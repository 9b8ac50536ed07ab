"""`cfcheck lint`."""

from __future__ import annotations

import click

from cfcheck.cli import BAD_INPUT, options
from cfcheck.runtime.errors import InputError


@click.command("lint")
@click.argument("files", nargs=-1, required=True, type=click.Path(), metavar="FILE...")
def command(files: tuple[str, ...]) -> None:
    """Look for likely mistakes, without running a query or reading any model.

    Exits with 2 on an error, else 1 on a warning, else 0. Notes on what the tables suggest do not count.
    """
    from cfcheck.syntax.tree import Source
    from cfcheck.workbench.lint import table_notes
    from cfcheck.workbench.review import Review, review

    code = 0
    for path in options.spec_paths(files):
        try:
            found = review(Source.read(path), read_files=False)
        except InputError as error:
            found = Review(error.diagnostics)
        notes = tuple(note.diagnostic for note in table_notes(found.tree)) if found.tree else ()
        for severity, diagnostics in [("error", found.errors), ("warning", found.warnings), ("note", notes)]:
            for diagnostic in diagnostics:
                click.echo(diagnostic.render(severity))
        code = max(code, BAD_INPUT if found.errors else 1 if found.warnings else 0)
    raise SystemExit(code)
