"""An exact model checker for counterfactuals: `load` a spec, `ask` a formula, and get a `Verdict`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cfcheck.api import Spec, Verdict, from_model, load, loads
    from cfcheck.runtime.errors import InputError

__all__ = ["InputError", "Spec", "Verdict", "from_model", "load", "loads"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the pytest plugin and `--help` do not wait for numpy.
    if name not in __all__:
        raise AttributeError(f"module 'cfcheck' has no attribute {name!r}")
    return globals().setdefault(name, getattr(importlib.import_module("cfcheck.api"), name))
