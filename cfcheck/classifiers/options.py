"""The options of `load("file", key: value)`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TypeGuard

from cfcheck.runtime.errors import InputError, did_you_mean

_KNOWN = {
    "inputs": "any model",
    "codes": "any model",
    "recorded": "any model",
    "threshold": "a model with probabilities",
    "opaque": "an estimator in a joblib, pickle or skops file",
    "function": "a Python file",
    "output": "optbinning's `Scorecard`",
    "steps": "a pipeline that is not `opaque`",
    "batch": "a Python function",
    "rounds": "an XGBoost file",
    "missing": "an XGBoost file",
}


def _are_names(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, tuple | list) and bool(value) and all(isinstance(name, str) for name in value)


class Options:
    """Hands each option to the reader that asks for it, and remembers the ones that no reader did."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self._given = given
        self._unused = dict(given)

    def names(self, key: str) -> Sequence[str] | None:
        value = self._take(key)
        if value is None or _are_names(value):
            return value
        raise InputError(f"`{key}` takes a list of names, as in `{key}: {{age, income}}`")

    def lists(self, key: str) -> Mapping[str, Sequence[str]] | None:
        value = self._take(key)
        if value is None or (isinstance(value, Mapping) and all(map(_are_names, value.values()))):
            return value
        raise InputError(f"`{key}` takes a list of names for each, as in `{key}: {{ratios: {{income, debt, ratio}}}}`")

    def text(self, key: str, choices: Sequence[str] = ()) -> str | None:
        value = self._take(key)
        if value is None or (isinstance(value, str) and (not choices or value in choices)):
            return value
        raise InputError(f"`{key}` takes " + (" or ".join(f'"{choice}"' for choice in choices) or "a string"))

    def number(self, key: str) -> float | None:
        value = self._take(key)
        if isinstance(value, Fraction | int | float) and not isinstance(value, bool):
            return float(value)
        if value is not None:
            raise InputError(f"`{key}` takes a number")
        return None

    def flag(self, key: str) -> bool:
        value = self._take(key)
        if value is None or isinstance(value, bool):
            return bool(value)
        raise InputError(f"`{key}` takes `true` or `false`")

    def take_all(self) -> Mapping[str, object]:
        self._unused.clear()
        return self._given

    def reject_unknown(self) -> None:
        for key in self._unused:
            if key not in _KNOWN:
                hint = did_you_mean(key, _KNOWN) or f"the options are {', '.join(_KNOWN)}"
                raise InputError(f"`load` has no option `{key}`", hint=hint)

    def reject_unused(self) -> None:
        self.reject_unknown()
        for key in self._unused:
            raise InputError(f"the option `{key}` is only for {_KNOWN[key]}")

    def _take(self, key: str) -> object:
        self._unused.pop(key, None)
        return self._given.get(key)
