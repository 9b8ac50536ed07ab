"""Any Python function as a classifier."""

from __future__ import annotations

import inspect
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers.encoder import require_tied
from cfcheck.classifiers.forms import Label
from cfcheck.classifiers.live import frame, natural
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.opaque import Opaque, describe
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, Grid
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, did_you_mean


def find(path: Path, name: str | None) -> Any:
    """Run a Python file, and take what it calls `name`, or else its only public function."""
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        names = runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        raise InputError(f"running it failed with {describe(error)}") from error
    finally:
        sys.path.remove(folder)
    own = [key for key, value in names.items() if getattr(value, "__module__", None) == path.stem and key[0] != "_"]
    if name is None and len(own) != 1:
        raise InputError("say which of its functions to use", hint=f'add `function: "{own[0] if own else "name"}"`')
    if (name := name or own[0]) not in names:
        raise InputError(f"it defines no `{name}`", hint=did_you_mean(name, own or names))
    return names[name]


def read(function: Callable[..., Any], columns: Columns, labels: tuple[Label, ...] | None, batch: bool) -> Opaque:
    """The function takes a parameter per input, or one parameter for them all. With `batch` it takes many rows."""
    name = f"`{getattr(function, '__name__', type(function).__name__)}`"
    parameters = [
        p
        for p in inspect.signature(function).parameters.values()
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and (p.default is p.empty or p.name in columns)
    ]
    together = len(parameters) == 1 and parameters[0].name not in columns
    if (together or not parameters) and not columns.given:
        raise InputError(
            f"it is not clear which columns {name} reads",
            hint="name its parameters after them, or list them with `inputs: {…}`",
        )
    keys = list(columns.given or ()) if together or not parameters else [p.name for p in parameters]
    wires = columns.wires(keys, len(keys))
    inputs = require_tied(wires)
    positional = sum(p.kind == p.POSITIONAL_ONLY for p in parameters)

    def call(values: Sequence[Any]) -> Any:
        clock.check()
        if together:
            return function(dict(zip(keys, values, strict=True)))
        return function(*values[:positional], **dict(zip(keys[positional:], values[positional:], strict=True)))

    def answer(codes: Floats) -> Any:
        if batch and together:
            return function(frame(wires, keys, inputs, codes, typed=True))
        values = [wire(codes[:, inputs.index(wire.source.name)]) for wire in wires]
        if batch:
            return call(list(map(natural, wires, values)))
        return [call(row) for row in zip(*map(_plain, wires, values), strict=True)]

    return Opaque(inputs, labels, name, answer)


def _plain(wire: Wire, values: np.ndarray) -> list[Any]:
    """Python's own values: a bool, a string, an int in a column of whole numbers, a float, or None."""
    domain = wire.source.domain
    whole = wire.is_stepped or not isinstance(domain, Grid) or (domain.scaled[2] == 1 and not domain.real)

    def plain(value: Any) -> Any:
        if value != value:
            return None
        if domain == BOOL:
            return bool(value)
        return int(value) if whole and isinstance(value, float) and value.is_integer() else value

    return [plain(value) for value in values.tolist()]
