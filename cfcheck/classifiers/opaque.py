"""Classifiers that can only be asked: Python functions, libraries' own objects, and blends of other models."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import is_blank
from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.heads import cut_off, no_scores
from cfcheck.formula.arrays import Floats, distinct_rows
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided

Call = Callable[[Floats], Any]

_ROWS_PER_CALL = 4096


@dataclass(frozen=True, eq=False)
class Opaque(Classifier):
    """`answer` and `chances` take rows of codes and run the user's code. `answer` gives classes, not positions."""

    name: str
    answer: Call
    chances: Call | None = None

    def predict(self, inputs: Floats) -> Floats:
        return self._ask(self.answer, inputs, self._positions, ())

    def scores(self, inputs: Floats) -> Floats:
        if not self.chances or not self.classes:
            return no_scores(inputs)
        return self._ask(self.chances, inputs, lambda rows: np.asarray(rows, np.float64), (len(self.classes),))

    def run(self, inputs: Floats) -> None:
        """Call the user's code once, on these very rows."""
        with self._guarded():
            self.answer(inputs)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (InputError, Undecided):
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"{self.name} failed with {describe(error)}") from error

    def _ask(self, call: Call, inputs: Floats, read: Callable[[Any], Floats], shape: tuple[int, ...]) -> Floats:
        first, kind = distinct_rows(inputs)
        results = np.empty((len(first), *shape))
        for start in range(0, len(first), _ROWS_PER_CALL):
            clock.check()
            rows = inputs[first[start : start + _ROWS_PER_CALL]]
            with self._guarded():
                part = read(call(rows))
            if part.shape != (len(rows), *shape):
                raise InputError(f"{self.name} gave answers of shape {part.shape} for {len(rows)} rows")
            results[start : start + len(rows)] = part
        return results[kind]

    def _positions(self, answers: Any) -> Floats:
        values = np.asarray(answers, object).ravel().tolist()
        if self.classes is None:
            if odd := [value for value in values if isinstance(value, str | bool | np.bool_)]:
                raise InputError(
                    f"{self.name} returned {odd[0]!r}, and the classifier has no classes",
                    hint="declare them, as in `classifier c : {no, yes} = load(…)`",
                )
            return np.array([np.nan if is_blank(value) else value for value in values], np.float64)
        position: dict[Any, int] = {label: i for i, label in enumerate(self.classes)}
        if all(isinstance(label, str) and not label.isdigit() for label in self.classes):
            # A plain list of labels also names the classes 0, 1, … in order.
            position |= {i: i for i in range(len(self.classes))}
        found = [position.get(value, position.get(str(value))) for value in values]
        if None in found:
            classes = ", ".join(map(repr, self.classes))
            raise InputError(f"{self.name} returned {values[found.index(None)]!r}, which is not one of {classes}")
        return np.array(found, np.float64)


@dataclass(frozen=True, eq=False)
class Thresholded(Classifier):
    """A cut-off on the scores of a model that has no head."""

    inner: Classifier
    label: int
    cutoff: float

    def predict(self, inputs: Floats) -> Floats:
        return cut_off(self.scores(inputs), self.label, self.cutoff)

    def scores(self, inputs: Floats) -> Floats:
        return self.inner.scores(inputs)


@dataclass(frozen=True, eq=False)
class Mean(Classifier):
    """The likeliest class by the mean of several models' scores."""

    members: Sequence[Classifier]

    @classmethod
    def of(cls, members: Sequence[Classifier], classes: tuple[Label, ...] | None) -> Mean:
        return cls(tuple({name: None for member in members for name in member.inputs}), classes, members)

    def predict(self, inputs: Floats) -> Floats:
        return np.asarray(self.scores(inputs).argmax(axis=1), np.float64)

    def scores(self, inputs: Floats) -> Floats:
        parts = (m.scores(inputs[:, [self.inputs.index(name) for name in m.inputs]]) for m in self.members)
        return np.asarray(sum(parts) / len(self.members))


def describe(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return type(error).__name__ + (f": {text[:200]}" if text else "")
