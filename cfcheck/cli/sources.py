"""The options with which `init` and `audit` load a model and a table."""

from __future__ import annotations

import re
from pathlib import Path

import click

from cfcheck.cli import options

_CODES = "COLUMN=VALUE:CODE,..."
_CODE = re.compile(r"(.+?):\s*(-?[0-9]+(?:\.[0-9]+)?|missing)\s*(?:,\s*|$)")


def repeated(name: str, metavar: str, help: str, required: bool = False) -> options.Decorator:
    """An option that gives its distinct values or, if `metavar` has a `=`, a value for each key."""

    def distinct(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> object:
        if "=" not in metavar:
            return tuple(dict.fromkeys(given))
        if not all("=" in entry for entry in given):
            raise click.BadParameter(f"expected {metavar}")
        pairs = _once([(key, value) for key, _, value in (entry.partition("=") for entry in given)])
        return {key: _codes(value) for key, value in pairs.items()} if metavar == _CODES else pairs

    return click.option(*name.split(), multiple=True, required=required, metavar=metavar, help=help, callback=distinct)


def _codes(written: str) -> dict[str, str]:
    if not written or _CODE.sub("", written):
        raise click.BadParameter(f"expected {_CODES}, as in sex=f:0,m:1")
    return _once(_CODE.findall(written))


def _once(pairs: list[tuple[str, str]]) -> dict[str, str]:
    found = dict(pairs)
    for key, value in pairs:
        if found[key] != value:
            raise click.BadParameter(f"{key} is given as both {value} and {found[key]}")
    return found


def _names(name: str, help: str) -> options.Decorator:
    def split(_context: click.Context, _parameter: click.Parameter, written: str) -> tuple[str, ...]:
        return tuple(name.strip() for name in written.split(",")) if written else ()

    return click.option(name, default="", callback=split, metavar="A,B,...", help=help)


def sources(*, or_spec: bool = False) -> options.Decorator:
    """Gives the command one parameter for each field of `Sources`. `or_spec` lets the first stand alone."""
    return options.together(
        click.argument("model", type=click.Path(path_type=Path), metavar="SPEC|MODEL" if or_spec else None),
        click.argument("data", type=click.Path(path_type=Path), required=not or_spec),
        _names("--inputs", "The model's inputs in order, if it does not name them."),
        _names("--labels", "Names for the classes 0, 1, ..., or a function's labels."),
        repeated("--codes", _CODES, "The numbers that the model was given for a column, as in sex=f:0,m:1."),
        click.option("--recorded", metavar="COLUMN", help="Decisions or scores really given. The model must agree."),
        repeated("--load", "OPTION=VALUE", "Any other option of `load`, as in rounds=all."),
        repeated("--declare", "STATEMENT", "A feature, define or constraint, as a spec writes it."),
        repeated("--untied", "COLUMN", "Never take this column for part of a sum, difference, product or ratio."),
        options.trust,
    )
