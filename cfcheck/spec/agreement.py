"""Holding a trained model against the rest of a spec: its codes, its steps, its scale and its recorded answers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.formula.arrays import Floats, Mask
from cfcheck.formula.domains import NUMBER, Categories, Grid, decode
from cfcheck.formula.points import Frame
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Predict
from cfcheck.runtime.errors import Diagnostic, InputError, did_you_mean
from cfcheck.spec import claims, classifiers, literals, scale
from cfcheck.spec.data import Data
from cfcheck.spec.trained import Domains
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

_SHOWN = 10
# How far a recorded score may be off, beyond its own rounding. Libraries that work in float32 keep about 7 digits.
_TOLERANCE = 1e-5


def check(name: str, context: Context) -> None:
    node, prediction, reading = context.nodes[name], context.classifier(name), context.readings[name]
    assert isinstance(prediction, Predict)
    with node.children[2].blamed():
        _check_codes(name, context)
        if reading.model.claim:
            claims.hold(reading.model.claim, Domains(context).term, context)
        if column := classifiers.option(node, "recorded"):
            _check_recorded(column, prediction, context)
        elif not context.supplies.infer:
            scale.check(prediction, context)


def _check_codes(name: str, context: Context) -> None:
    """Every possible number of a column that has `codes` needs one. Categories are checked as the model is read."""
    for column, codes in context.readings[name].codes.items():
        feature = context.space.named.get(column)
        if feature and isinstance(grid := feature.domain, Grid):
            if grid.real:
                raise InputError(f"`{column}` takes every real number, so `codes` cannot list its values")
            steps = grid.at(np.arange(min(grid.size, len(codes) + 1))).tolist()
            for code in [*map(float, context.listed.get(column, steps)), *grid.special]:
                if code not in codes:
                    value = literal_text(decode(code, NUMBER))
                    raise InputError(f"`codes` gives no number for the value {value} of `{column}`")


def _check_recorded(column: Node, prediction: Predict, context: Context) -> None:
    name = literals.category_in(column)
    tables = [data for data in context.data.values() if name in data.table.columns]
    if not tables:
        known = [other for data in context.data.values() for other in data.table.columns]
        raise column.error(f"no table has a column `{name}`", did_you_mean(name, known))
    if all(np.isnan(data.series(name).codes).all() for data in tables):
        raise column.error(f"the column `{name}` is empty, so it records nothing")
    for data in tables:
        series = data.series(name)
        rows = np.flatnonzero(~np.isnan(series.codes))
        inputs = context.judge.matrix(prediction.inputs, Frame(context.rows[data.name].points.take(rows)))
        wrong, answers = _compared(column, data, series.codes[rows], prediction, inputs)
        if wrong.any():
            differing = [
                Diagnostic(
                    f"`{name}` is {literal_text(decode(float(series.codes[row]), series.sort))} here, "
                    f"but the model gives {answer}",
                    data.table.place(int(row)),
                )
                for row, answer in zip(rows[wrong][:_SHOWN], answers, strict=False)
            ]
            empty = int(np.isnan(inputs[wrong]).any(axis=1).sum())
            hint = "the model was given other values than the table holds, or another model or cut-off was used"
            hint += f"; {empty:,} of these rows have an empty input, which may have been filled" if empty else ""
            count = f"{int(wrong.sum()):,} of {len(rows):,} rows"
            raise InputError(
                f"the model does not give what `{name}` records, at {count}", column.place, hint, differing
            )


def _compared(
    column: Node, data: Data, recorded: Floats, prediction: Predict, inputs: Floats
) -> tuple[Mask, Iterator[str]]:
    """The rows where the model differs from a column of decisions, scores or values, and what it gives at those."""
    model, labels, sort = prediction.model, prediction.labels, data.series(column.text).sort
    is_score = sort is NUMBER and (np.rint(recorded) != recorded).any()
    if isinstance(labels, Categories) and not is_score:
        classes = [_spelling(own) for own in getattr(model, "classes", ())]
        positions = {own: i for names in (classes, map(_spelling, labels.names)) for i, own in enumerate(names)}
        if sort is NUMBER:  # Labels that are numbers themselves give way to the model's classes.
            positions |= {own: i for i, own in enumerate(classes)}
        codes, kind = np.unique(recorded, return_inverse=True)
        texts = [_spelling(decode(code, sort)) for code in codes.tolist()]
        for text in (text for text in texts if text not in positions):
            raise column.error(
                f"`{column.text}` holds `{text}`, which is not one of the labels {literals.described(labels)}",
                "name the model's classes as the column does",
            )
        decided = model.predict(inputs)
        wrong = decided != np.array([positions[text] for text in texts])[kind]
        return wrong, (literal_text(decode(code, labels)) for code in decided[wrong].tolist())
    if sort is not NUMBER or (isinstance(labels, Categories) and labels.size != 2):
        wanted = "numbers" if labels is NUMBER else "decisions, since the model has more than two classes"
        raise column.error(f"`{column.text}` must hold {wanted}")
    digits = next((digits for digits in range(9) if (np.round(recorded, digits) == recorded).all()), 9)
    # A score may be that of either class.
    options = [model.predict(inputs)] if labels is NUMBER else list(model.scores(inputs).T[::-1])
    gaps = [~(np.abs(own - recorded) <= 10.0**-digits / 2 + _TOLERANCE * np.maximum(1, np.abs(own))) for own in options]
    wrong, values = min(zip(gaps, options, strict=True), key=lambda pair: int(pair[0].sum()))
    return wrong, (f"{value:.6g}" for value in values[wrong].tolist())


def _spelling(value: object) -> str:
    return str(int(value)) if isinstance(value, bool) else {"true": "1", "false": "0"}.get(str(value), str(value))
