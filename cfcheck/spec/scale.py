"""Refusing a table that is plainly not on its model's scale, as when a notebook scaled the inputs outside the model.

A narrow slice of real data can lie far from all that a model was trained on too. So distance alone is never enough:
one side must also have the marks of standardised numbers, or of numbers scaled to 0..1.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.classifiers.network import Dense
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.terms import Predict, Var
from cfcheck.model.space import is_quantity
from cfcheck.runtime.errors import InputError

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

_SAMPLED = 1024
# Standardised values stay within this size, also in a long tail. So do the log-odds of a model that is fed them.
_STANDARD = 30
# Two scales are plainly different if one's values are this many times the other's.
_APART = 4
# With this many thresholds, one column is proof enough.
_MANY = 8


def check(prediction: Predict, context: Context) -> None:
    """Only inferred features are judged, so a declaration settles any doubt."""
    if not context.rows:
        return
    reading = context.readings[prediction.name]
    rows = np.concatenate([own.points.codes[:: 1 + len(own) // _SAMPLED] for own in context.rows.values()])
    columns = {}
    for name, term in zip(reading.model.inputs, prediction.inputs, strict=True):
        if isinstance(term, Var) and name in context.inferred and term.sort is NUMBER:
            numbers = rows[is_quantity(term, rows[:, term.index]), term.index]
            if reading.known[name].categories is None and len(np.unique(numbers)) > 2:
                columns[name] = numbers

    cuts = {name: reading.known[name].thresholds for name in columns if len(reading.known[name].thresholds)}
    off = [
        name for name, own in cuts.items() if _unscaled(np.unique(columns[name]), own) or _scaled(columns[name], own)
    ]
    if off and (len(cuts[name := max(off, key=lambda name: len(cuts[name]))]) >= _MANY or 2 * len(off) > len(cuts)):
        raise _error(name, f"the model splits it only from {cuts[name][0]:.3g} to {cuts[name][-1]:.3g}", context)

    features = [term.index for term in prediction.inputs if isinstance(term, Var)]
    if isinstance(model := reading.model, Dense) and model.classes and columns and len(features) == len(model.inputs):
        inputs = rows[:, features]
        if _saturates(model, inputs[~np.isnan(inputs).any(axis=1)], columns):
            name = max(columns, key=lambda name: columns[name].std())
            raise _error(name, "the model tells the rows apart only once they are standardised", context)


def _error(name: str, but: str, context: Context) -> InputError:
    numbers = context.evidence[name].numbers
    return InputError(
        f"the table is not on the model's scale: `{name}` runs from {numbers.min():g} to {numbers.max():g}, but {but}",
        hint="save the scaler and the model as one pipeline, or `define` the values that the model was given; "
        f"if the table is right, declare the range of `{name}`",
    )


def _saturates(model: Dense, inputs: Floats, columns: dict[str, Floats]) -> bool:
    """Whether all rows get one class with absurd certainty, and ordinary answers once the columns are standardised."""
    standardised = inputs.copy()
    for name, numbers in columns.items():
        position = model.inputs.index(name)
        standardised[:, position] = (inputs[:, position] - numbers.mean()) / numbers.std()

    def answers(rows: Floats) -> tuple[int, Floats]:
        raw = model.raw(rows)
        return len(np.unique(model.head.decide(raw))), np.abs(raw).max(axis=1)

    with suppress(InputError):  # A row that the model refuses is for the query that needs it to report.
        classes, odds = answers(inputs) if len(inputs) else (0, np.empty(0))
        if classes == 1 and np.quantile(odds, 0.25) > _APART * _STANDARD:
            classes, odds = answers(standardised)
            return classes > 1 and 0.25 < float(np.median(odds)) < _STANDARD
    return False


def _unscaled(values: Floats, cuts: Floats) -> bool:
    """Whether the thresholds are those of scaled numbers, and the column's distinct values are far too large.

    Thresholds on the column's own scale would not be small fractions below 0 or within 0..1, and between whole numbers
    they would lie at halves or wholes.
    """
    reach = np.abs(cuts).max()
    if reach > _STANDARD or np.abs(values[len(values) // 4]) < _APART * max(reach, 1) or values[0] < 0:
        return False
    odd = cuts[np.abs(2 * cuts - np.rint(2 * cuts)) > 1e-3]
    is_whole = bool((np.rint(values) == values).all())
    return bool(len(odd) and (odd[0] < -0.1 or (reach <= 1.001 and (is_whole or len(odd) >= _MANY))))


def _scaled(numbers: Floats, cuts: Floats) -> bool:
    """Whether the column is standardised or scaled to 0..1, and every threshold is far outside it."""
    low, high = numbers.min(), numbers.max()
    looks_scaled = (abs(numbers.mean()) < 0.25 and 0.75 < numbers.std() < 1.25) or (low, high) == (0, 1)
    return bool(looks_scaled and (np.rint(numbers) != numbers).any() and np.abs(cuts).min() > _APART * max(-low, high))
