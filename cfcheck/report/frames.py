"""Verdicts for notebooks: as data frames, and as HTML."""

from __future__ import annotations

import html
import importlib
from fractions import Fraction
from typing import Any

from cfcheck.evaluate.analysis import Finding
from cfcheck.explain.nearest import Nearest
from cfcheck.formula.rationals import nearest_float
from cfcheck.report.text import cell, describe
from cfcheck.runtime.errors import InputError
from cfcheck.spec.verdict import Rows, Verdict

_COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "unknown": "#9a6700", "error": "#cf222e"}
_SHOWN_LINES = 40


def frame(verdict: Verdict, library: str) -> Any:
    """A line per member of a table, per closest world, or per world of a witness."""
    value, witness = verdict.value, verdict.witness
    if isinstance(value, Rows):
        names, lines = ("row", "member", *verdict.columns), list(value.lines())
    elif isinstance(value, Nearest):
        names, lines = tuple(value.origin), [tuple(world.values()) for world in value.worlds]
    elif witness and witness.world is not None:
        names, lines = tuple(witness.world), [tuple(w.values()) for w in (witness.world, *witness.counterparts)]
    else:
        names, lines = verdict.columns, [value if isinstance(value, tuple) else (value,)]
    if library not in ("pandas", "polars"):
        raise InputError(f"expected pandas or polars, not {library!r}")
    columns = {name: _column([line[i] for line in lines]) for i, name in enumerate(names)}
    return importlib.import_module(library).DataFrame(columns)


def as_html(verdict: Verdict) -> str:
    lines = describe(verdict).split("\n")
    if len(lines) > _SHOWN_LINES:
        lines[_SHOWN_LINES:] = [f"      … {len(lines) - _SHOWN_LINES:,} more lines: see .to_frame()"]
    values = verdict.value if isinstance(verdict.value, tuple) else (verdict.value,)
    pictures = [value.svg() for value in values if isinstance(value, Finding)]
    pictures.append(verdict.witness.picture if verdict.witness else None)
    style = f"border-left: 4px solid {_COLOURS[verdict.status]}; padding-left: 8px; white-space: pre-wrap"
    text = html.escape("\n".join(lines))
    return f'<pre class="tex2jax_ignore" style="{style}">{text}</pre>' + "".join(filter(None, pictures))


def _column(values: list[Any]) -> list[Any]:
    numbers = [value for value in values if isinstance(value, Fraction | float)]
    whole = all(isinstance(n, Fraction) and n.denominator == 1 and abs(n) < 2**63 for n in numbers)
    convert: Any = int if whole else nearest_float
    return [convert(v) if isinstance(v, Fraction) else cell(v) if isinstance(v, Finding) else v for v in values]
