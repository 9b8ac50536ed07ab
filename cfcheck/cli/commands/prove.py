"""`cfcheck prove`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cfcheck import report
from cfcheck.cli import options, terminal
from cfcheck.prove.logics import LOGICS, NAMES, PROBABILITY, canonical
from cfcheck.runtime.errors import InputError
from cfcheck.runtime.files import writing
from cfcheck.syntax.quoting import printable

if TYPE_CHECKING:
    from cfcheck.spec.verdict import Verdict

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("prove")
@click.argument("formula")
@click.option("-l", "--logic", default="VC", show_default=True, metavar="LOGIC", help=f"One of {', '.join(NAMES)}.")
@click.option("-p", "--premise", "premises", multiple=True, metavar="FORMULA", help="Assume this. It may be repeated.")
@click.option("--spec", type=_FILE, help="Write a countermodel as a spec that can be run.")
@click.option("--svg", type=_FILE, help="Draw a countermodel as nested spheres.")
@options.format
@options.timeout
def command(
    formula: str,
    logic: str,
    premises: tuple[str, ...],
    spec: Path | None,
    svg: Path | None,
    format: str,
    timeout: float,
) -> None:
    """Decide whether a formula is valid in a logic, and show a countermodel if not.

    Premises may also come first, as in "a, a []-> b |= b". In the logic probability, "premises |= bounds(t)" gives
    the range of t. Exits with 0 if it is valid, 1 if not, 2 on bad input and 3 if it is unknown.
    """
    from cfcheck.spec.entailment import logic_query
    from cfcheck.spec.verdict import Witness, exit_code

    logic = canonical(logic)
    if svg and logic not in LOGICS:
        raise InputError("only a countermodel of a sphere logic can be drawn")
    if spec and logic == PROBABILITY:
        raise InputError("a countermodel of the logic `probability` cannot be written as a spec")
    with terminal.progress() as line:
        verdict = logic_query(formula, logic, premises).run(timeout)
        if format != "text":
            terminal.write(report.render([verdict], format), line)
        elif verdict.errors:
            raise InputError.of(verdict.errors)
        else:
            terminal.write([_text(verdict, logic)], line)
    witness = verdict.witness or Witness()
    for path, text in [(spec, witness.spec), (svg, witness.picture)]:
        if path and text is None:
            click.echo(f"there is no countermodel, so {path} was not written", err=True)
        elif path and text is not None:
            with writing(path):
                path.write_text(text, encoding="utf-8")
    raise SystemExit(exit_code({verdict.status}))


def _text(verdict: Verdict, logic: str) -> str:
    from cfcheck.formula.printer import value_text

    heading = {
        "pass": value_text(verdict.value) if verdict.verb == "show" else f"valid in {logic}",
        "fail": f"not valid: it is false {verdict.scope}",
        "unknown": f"unknown: {verdict.reason}",
    }[verdict.status]
    steps = ["  " * step.depth + step.text for step in verdict.witness.steps] if verdict.witness else []
    lines = [*steps, *(line for note in verdict.notes for line in note.split("\n"))]
    return "".join(printable(line) + "\n" for line in [heading, *(f"  {line}" for line in lines)])
