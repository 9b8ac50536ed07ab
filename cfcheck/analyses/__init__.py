"""The analyses that are terms of the language. Each module lists its own in `ANALYSES`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

from cfcheck.evaluate.analysis import Analysis

_COMMONEST = "nearest"


def every_analysis() -> Iterator[Analysis]:
    """Modules are imported as they are reached, so that looking up a common analysis stays quick."""
    modules = sorted((module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: name != _COMMONEST)
    for name in modules:
        yield from importlib.import_module(f"{__name__}.{name}").ANALYSES


def find_analysis(name: str) -> Analysis | None:
    return next((analysis for analysis in every_analysis() if analysis.name == name), None)
