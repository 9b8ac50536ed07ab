"""Verdicts as text, JSON, JUnit and CSV. A format is a module with `render`, which yields the text in pieces."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cfcheck.spec.verdict import Verdict

FORMATS = ("text", "json", "junit", "csv")


def render(verdicts: Iterable[Verdict], format: str = "text") -> Iterator[str]:
    pieces: Iterator[str] = importlib.import_module(f"{__name__}.{format}").render(verdicts)
    return pieces
