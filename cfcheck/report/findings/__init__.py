"""Findings in words and as JSON.

Each topic of `explain` has a module here, and `decisions` serves the modules at its top. A function is found by the
name of the class that it renders, so that showing one finding does not import all the others: `fair_explanation`
gives the lines of a `FairExplanation`, and `fair_explanation_json`, if there is one, gives its JSON.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from importlib import import_module
from typing import Any


def lines(finding: object) -> list[str]:
    """The finding in plain words, the most important line first."""
    write = _renderer(finding.__module__, type(finding).__name__, "")
    assert write is not None, f"{type(finding).__name__} has no wording"
    return list(write(finding))


def record(found: Any) -> Any:
    """A finding or a part of one, laid out for JSON. By default that is its fields."""
    return (_renderer(found.__module__, type(found).__name__, "_json") or vars)(found)


def fields(found: object, *names: str) -> dict[str, object]:
    """The attributes that JSON gives under their own names."""
    return {name: getattr(found, name) for name in names}


@cache
def _renderer(home: str, kind: str, suffix: str) -> Callable[[Any], Any] | None:
    topic, *inside = home.removeprefix("cfcheck.explain.").split(".")
    module = import_module(f"{__name__}.{topic if inside else 'decisions'}")
    return getattr(module, re.sub(r"\B(?=[A-Z])", "_", kind).lower() + suffix, None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(value: Fraction | float) -> str:
    """A percentage that never rounds to none or all."""
    text = f"{float(value):.1%}"
    if text in ("0.0%", "100.0%") and 1e-9 < value < 1 - 1e-9:
        return "under 0.1%" if value < 0.5 else "over 99.9%"
    return text.replace(".0%", "%")
