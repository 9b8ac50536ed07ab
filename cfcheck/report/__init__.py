"""Verdicts as text, JSON, JUnit, CSV and HTML. A format is a module with `render`, which yields the text in pieces."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cfcheck.spec.verdict import Verdict

FORMATS = ("text", "json", "junit", "csv", "html")


def render(verdicts: Iterable[Verdict], format: str = "text", terms: int = 1) -> Iterator[str]:
    """`terms` is the most that any query shows, which CSV must know before its first line."""
    module = importlib.import_module(f"{__name__}.{format}")
    pieces: Iterator[str] = module.render(verdicts, terms) if format == "csv" else module.render(verdicts)
    return pieces
