"""The options that several commands share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from importlib import resources
from pathlib import Path
from typing import Any

import click

from cfcheck.report import FORMATS
from cfcheck.runtime.errors import InputError

Decorator = Callable[[Callable[..., Any]], Any]


def together(*parameters: Decorator) -> Decorator:
    """One decorator for several parameters, which the help lists in this order."""
    return lambda command: reduce(lambda inner, parameter: parameter(inner), reversed(parameters), command)


def _seconds(_context: click.Context, _parameter: click.Parameter, value: float) -> float:
    if math.isnan(value) or value <= 0:
        raise click.BadParameter("must be above 0; `inf` means no limit")
    return value


timeout = click.option(
    "--timeout", default=60.0, show_default=True, callback=_seconds, metavar="SECONDS", help="Time limit per query."
)
trust = click.option("--trust", is_flag=True, help="Let the spec unpickle models and import Python files.")
strict = click.option("--strict", is_flag=True, help="Fail a pass that was vacuous at some member.")
format = click.option("--format", type=click.Choice(FORMATS), default="text", show_default=True)
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(0, 1024), default=1, metavar="N", help="Use N processes; 0 is one per core."
)
cluster = click.option("--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at ADDRESS.")
output = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report to this file, which appears only once it is complete.",
)


def protect_inputs(output: Path | None, specs: list[Path]) -> None:
    if output is None or not output.exists():
        return
    from cfcheck.spec.statements import input_files

    for spec in specs:
        if output.resolve() in input_files(spec):
            raise InputError(f"{output} is an input of {spec}, so the report cannot be written there")


def spec_path(written: str) -> Path:
    """A path, or if nothing is there and it starts with `specs/`, the bundled spec of that name."""
    path = Path(written)
    if path.parts[:1] == ("specs",) and not path.exists():
        bundled = Path(str(resources.files("cfcheck.specs"))).joinpath(*path.parts[1:])
        return bundled if bundled.exists() else path
    return path


def spec_paths(written: tuple[str, ...]) -> list[Path]:
    """Files, with each folder standing for the specs under it."""
    paths = map(spec_path, written)
    return [file for path in paths for file in ((sorted(path.rglob("*.cf")) or [path]) if path.is_dir() else [path])]
