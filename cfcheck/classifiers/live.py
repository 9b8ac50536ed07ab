"""Asking a model's own library, and holding our reading against it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import is_blank
from cfcheck.classifiers.encoder import Encoder, require_tied
from cfcheck.classifiers.floats import above
from cfcheck.classifiers.forms import Classifier, Label, TreeEnsemble
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.opaque import Opaque
from cfcheck.classifiers.parts import parts
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.scikit.common import classes_of, names_of
from cfcheck.classifiers.thresholds import has_scores
from cfcheck.classifiers.wires import Source, Wire
from cfcheck.formula.arrays import Array, Floats
from cfcheck.formula.domains import BOOL, Categories, Grid
from cfcheck.runtime.errors import InputError

_PROBES = 512
# Libraries reject numbers that do not fit in a float32.
_HUGE = 1e30
_OTHER_RELEASE = (
    "install the release that saved the file, or save the model with joblib and load it with `opaque: true`"
)


def library(
    model: Any, columns: Columns, inputs: tuple[str, ...], classes: tuple[Label, ...] | None, typed: bool = False
) -> Opaque:
    """The object's own `predict` and `predict_proba`, on rows of codes for `inputs`."""
    wires, names, kind = columns.tied, columns.names, type(model)

    def table(codes: Floats) -> Any:
        rows = frame(wires, names, inputs, codes, typed)
        if kind.__module__.startswith("xgboost") and kind.__name__ == "Booster":
            import xgboost

            return xgboost.DMatrix(rows, feature_names=model.feature_names, enable_categorical=True)
        return rows

    def predict(codes: Floats) -> Any:
        answers = model.predict(table(codes))
        # With `multi:softprob` and two classes, XGBoost's wrapper answers with a row of indicators.
        return answers.argmax(axis=1) if classes and kind.__name__.startswith("XGB") and answers.ndim == 2 else answers

    name = f"`{kind.__name__}.predict`"
    if classes is None or kind.__name__ not in ("Booster", "CatBoost"):
        chances = (lambda codes: model.predict_proba(table(codes))) if hasattr(model, "predict_proba") else None
        return Opaque(inputs, classes, name, predict, chances)

    def from_booster(codes: Floats) -> Array:
        """A bare booster predicts chances, or under some objectives the classes themselves."""
        if kind.__name__ == "CatBoost":
            return np.asarray(model.predict(table(codes), prediction_type="Class"))
        answers = np.asarray(model.predict(table(codes)))
        return answers.argmax(axis=1) if answers.ndim == 2 else answers > 0.5 if len(classes) == 2 else answers

    return Opaque(inputs, classes, name, from_booster)


def release(model: Any) -> str:
    """The name and version of the library that an object is from."""
    name = type(model).__module__.partition(".")[0]
    version = getattr(sys.modules.get(name), "__version__", "")
    return f"{'scikit-learn' if name == 'sklearn' else name} {version}".strip()


def unread(model: Any, columns: Columns, labels: tuple[Label, ...] | None) -> Opaque:
    """An estimator that we only ask."""
    names = names_of(model)
    if names is None and not hasattr(model, "n_features_in_") and (names := columns.given) is None:
        hint = 'list them in order, as in `load("file", inputs: {age, income, sex})`'
        raise InputError("the model does not say what its inputs are", hint=hint)
    count = getattr(model, "n_features_in_", 0) if names is None else len(names)
    wires = columns.wires(None if names is None else [str(name) for name in names], count)
    return library(model, columns, require_tied(wires), classes_of(model) or labels, typed=True)


def confirmed(ours: Classifier, theirs: Classifier) -> Classifier:
    """Our reading, if it agrees with the library on worlds chosen to sit on its thresholds."""
    require_agreement(ours, theirs, probes(ours))
    return replace(ours, library=theirs) if isinstance(ours, Headed) and ours.inexact else ours


def probes(model: Classifier) -> Floats:
    own, sources, random = parts(model), _sources(model), np.random.default_rng(0)
    return np.column_stack([_probes(sources[name], own, random) for name in model.inputs])


def require_agreement(ours: Classifier, theirs: Classifier, rows: Floats, file: bool = False) -> None:
    """A `file` may be from another release of the library, which rounds its sums in another order.

    `rows` are the inputs of `theirs`, which begin with ours.
    """
    own, probes = parts(ours), rows[:, : len(ours.inputs)]
    # Only an inexact model's arithmetic differs from its library's by more than the last digits of the final step.
    drift = max((2 * part.head.error.max() for part in own if file or part.inexact), default=0.0)
    tolerance = drift + (1e-6 if any(part.single for part in own) else 1e-9)
    hint = _OTHER_RELEASE if file else "load it with `opaque: true` to use the library's own answers"

    mine, expected = ours.predict(probes), theirs.predict(rows)
    if ours.classes is None:
        wrong = ~np.isclose(mine, expected, rtol=tolerance - drift, atol=tolerance)
        if file and isinstance(ours, Headed):
            low, high = (ours.head.decide(ours.raw(probes) + side * drift) for side in (-1, 1))
            wrong &= ~((low <= expected) & (expected <= high))
    else:
        wrong, exact = mine != expected, not drift
        if has_scores(ours) and has_scores(theirs):
            scores, given = ours.scores(probes), theirs.scores(rows)
            exact = exact and np.array_equal(scores, given)
            off = ~np.isclose(scores, given, rtol=0, atol=tolerance).all(axis=1)
            if off.any():
                raise _disagreement(ours, probes[off][0], scores[off][0], given[off][0], hint=hint)
        # A forest that adds on several threads breaks its ties in no fixed way.
        if not exact and isinstance(ours, Headed):
            wrong &= ~ours.close_calls(ours.raw(probes), mine)
    if wrong.any():
        answers = (a[wrong][0] if ours.classes is None else ours.classes[int(a[wrong][0])] for a in (mine, expected))
        raise _disagreement(ours, probes[wrong][0], *answers, hint=hint)


def _disagreement(model: Classifier, row: Floats, ours: Any, theirs: Any, *, hint: str) -> InputError:
    sources = _sources(model)
    world = ", ".join(f"{n}: {sources[n].show(code)}" for n, code in zip(model.inputs[:30], row.tolist(), strict=False))
    return Unsupported(
        f"cfcheck reads this model differently from its own library, so it will not check it: at {{{world}}} "
        f"the library gives {theirs} and cfcheck gives {ours}",
        hint=hint,
    )


def encoders(model: Classifier) -> list[Encoder]:
    return [part.encoder for part in parts(model) if part.encoder]


def _sources(model: Classifier) -> dict[str, Source]:
    return {source.name: source for encoder in encoders(model) for source in encoder.sources}


def _probes(source: Source, parts: Sequence[Headed], random: np.random.Generator) -> Floats:
    """Values from the domain, from both sides of the model's cuts, and `missing`, as far as the library takes them."""
    domain = source.domain
    if isinstance(domain, Categories | Grid):
        ordinary = domain.at(random.integers(0, domain.size, _PROBES))
    else:
        ordinary = np.rint(random.normal(size=_PROBES) * 10.0 ** random.integers(0, 5, _PROBES)).astype(np.float64)
    users = [(p, p.encoder, p.inputs.index(source.name)) for p in parts if p.encoder and source.name in p.inputs]
    cuts = [np.empty(0)]
    for part, encoder, column in users if not isinstance(domain, Categories) else ():
        cuts += [wire.cuts for wire in encoder.wires if wire.source is source]
        if isinstance(part, TreeEnsemble):
            cuts.append(part.trees.threshold[part.trees.column == column])
    edges = np.concatenate(cuts)
    edges = edges[np.abs(edges) < _HUGE]
    edges = random.choice(edges, _PROBES // 2) if len(edges) else edges
    special = np.repeat(domain.special if isinstance(domain, Grid) else (), _PROBES // 32)
    codes = np.concatenate([ordinary, edges, above(edges), special, np.full(_PROBES // 16, np.nan)])
    for _, encoder, column in users:
        codes = encoder.admitted(column, codes)
        for wire in (wire for wire in encoder.wires if wire.source is source and wire.curve):
            codes = codes[~(np.abs(wire(codes)) > _HUGE)]
        if not len(codes):
            raise InputError(f"the model takes none of the values of `{source.name}`")
    return random.choice(codes, _PROBES)


def spelled(wires: Sequence[Wire], inputs: tuple[str, ...], codes: Floats) -> list[Array]:
    """Each wire's values as the model was trained on them. An input that it drops is filled with zeros."""
    position = {name: i for i, name in enumerate(inputs)}
    return [
        _spelled(wire.source, wire(codes[:, position[wire.source.name]]))
        if wire.source.name in position
        else np.zeros(len(codes))
        for wire in wires
    ]


def frame(
    wires: Sequence[Wire], names: Sequence[str] | None, inputs: tuple[str, ...], codes: Floats, typed: bool
) -> Any:
    """The rows as the model was trained on them.

    Code that we have not read may tell 1 from 1.0 and True, so if `typed` it gets what pandas would read from a file.
    """
    columns = spelled(wires, inputs, codes)
    columns = list(map(natural, wires, columns)) if typed else columns
    if names is None and not any(wire.source.native for wire in wires):
        return np.column_stack(columns)
    try:
        import pandas as pd
    except ImportError:
        import polars as pl

        lists = ([None if is_blank(v) else v for v in c] if c.dtype == object else c for c in columns)
        return pl.DataFrame(dict(zip(names or map(str, range(len(columns))), lists, strict=True)))

    def series(source: Source, column: Array) -> Any:
        if source.native:
            return pd.Categorical.from_codes(pd.Index(source.native, dtype=object).get_indexer(column), source.native)
        return pd.Series(column, dtype=object) if column.dtype == object else column

    rows = pd.DataFrame({i: series(wire.source, columns[i]) for i, wire in enumerate(wires)})
    return rows if names is None else rows.set_axis(list(names), axis=1)


def natural(wire: Wire, values: Array) -> Array:
    domain = wire.source.domain
    if values.dtype == object or not (np.abs(values) < 2**53).all() or (values % 1).any():
        return values
    if domain == BOOL:
        return values.astype(np.bool_)
    whole = isinstance(domain, Grid) and not domain.real and domain.scaled[2] == 1
    return values.astype(np.int64) if whole else values


def _spelled(source: Source, values: Array) -> Array:
    spelling = source.spelling
    textual = any(isinstance(value, str) for value in spelling.values())
    if values.dtype != object and not (textual or source.native or source.boxed):
        return values
    blank, other = spelling.get(None, np.nan), str if textual else lambda value: value
    return np.array([blank if is_blank(v) else spelling.get(v, other(v)) for v in values.tolist()], object)
