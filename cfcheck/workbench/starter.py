"""Write the spec that ties a model file to a table, and a first few questions about it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import cfcheck
from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.load import load_classifier
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Grid
from cfcheck.model.readers import EVERY_COLUMN, looks_like_identifier, read_table
from cfcheck.model.readers.cells import likeness
from cfcheck.model.readers.numerals import numeral
from cfcheck.model.table import Series, Table
from cfcheck.runtime import limits
from cfcheck.runtime.errors import Diagnostic, InputError, did_you_mean
from cfcheck.syntax.quoting import quote_category, quote_name, quote_string
from cfcheck.workbench.saving import written_path

_LINE = 110
_MOST_LABELS = 6


@dataclass(frozen=True)
class Declarations:
    """`text` declares the data group `group` and the classifier `classifier`, whose names no column has.

    The features are the model's `inputs` and the columns that were kept. The others are `excepted`.
    """

    text: str
    group: str
    classifier: str
    inputs: tuple[str, ...]
    excepted: tuple[str, ...]
    table: Table


def declarations(
    model: Path,
    data: Path,
    folder: Path,
    *,
    trust: bool = False,
    keep: Collection[str] = (),
    inputs: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Declarations:
    """For a spec saved in `folder`. `keep` are features whether or not the model reads them.

    `inputs` names the model's inputs in order, for a model that does not. `labels` name its classes in order.
    """
    table = read_table(data, lenient=EVERY_COLUMN)
    for name in keep:
        if name not in table.columns:
            raise InputError(f"{data} has no column `{name}`", hint=did_you_mean(name, table.columns))
    sorts = {name: series.sort for name, series in table.columns.items()}
    options = {"inputs": tuple(inputs)} if inputs else {}
    try:
        loaded = load_classifier(model, sorts, trust=trust, options=options, labels=tuple(labels) or None)
    except InputError as error:
        raise InputError.of(map(_without_a_spec, error.diagnostics)) from None
    features = {*loaded.inputs, *keep}
    excepted = tuple(name for name in table.columns if name not in features)
    taken = {*table.columns, *map(str, loaded.classes or ()), *labels}
    group, classifier = _free("rows", taken), _free("model", taken)

    lines = [line for name, series in table.columns.items() if name in features for line in _feature(name, series)]
    lines += _numbered_categories(loaded, table)
    exception = f" except {_listed(map(quote_name, excepted))}" if excepted else ""
    lines.append(f"data {group} = {written_path(data, folder)}{exception}")
    sort = f" : {_listed(map(quote_category, labels))}" if labels else ""
    named = f", inputs: {_listed(map(quote_category, inputs))}" if inputs else ""
    lines.append(f"classifier {classifier}{sort} = load({written_path(model, folder)}{named})")
    return Declarations("\n".join(lines) + "\n", group, classifier, loaded.inputs, excepted, table)


def _without_a_spec(found: Diagnostic) -> Diagnostic:
    """The hints of a model's reader speak of a spec, and there is none yet."""
    if "inputs: {" in (found.hint or ""):
        return replace(found, hint="list them in order, as in --inputs age,income,sex_male")
    if "opaque: true" in (found.hint or ""):
        return replace(found, hint=f"write a spec yourself, and {found.hint}")
    if "`define` it" in (found.hint or ""):
        return replace(found, hint="the table needs a column for it")
    return found


def starter(declared: Declarations, folder: Path, *, trust: bool = False) -> str:
    """A commented spec that passes as it is. Its checks are commented out, since only its user knows what must hold."""
    spec = cfcheck.loads(declared.text, name="<starter>", folder=folder, trust=trust)
    opening = ["# The data and the model. Paths are relative to this file."]
    if declared.excepted:
        opening.append("# The model does not read the columns under `except`. A formula can still read them at a row.")
    domains = [f"#   {quote_name(name)} : {domain}" for name, domain in spec.features.items()]
    sections = [
        [*opening, declared.text.rstrip()],
        ["# The features. Declare one, as in `feature age : 18..100`, to set its domain yourself.", *domains],
        *_questions(spec, declared.group, declared.classifier),
    ]
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _questions(spec: cfcheck.Spec, rows: str, model: str) -> Iterator[list[str]]:
    sort, features = spec.context.classifier(model).sort, spec.context.space.features
    first = spec.ask(model, at=0).value
    changed, same = f"{model} != old({model})", f"{model} = old({model})"
    if isinstance(sort, Categories):
        labels = [f"{model} = {_label(name, sort)}" for name in sort.names]
        overview = ", ".join(f"share({label})" for label in labels[:_MOST_LABELS])
        holds = f"{model} = {_label(str(first).lower() if sort == BOOL else first, sort)}"
        renaming = [f"# To name the classes 0 and 1, write `classifier {model} : {{denied, approved}} = load(…)`."]
        yield [*renaming * (sort.names == ("0", "1")), f'show "the decisions" at {rows}: {overview}']
        yield [
            "# One row, counted from 0: what decided it, and the least change that would alter the decision.",
            f'show "why" at {rows}[0]: reason({holds})',
            f'show "what would change it" at {rows}[0]: nearest({changed})',
        ]
        rises = f"{labels[-1]} -> whenever({{up}}, {labels[-1]})"
    else:
        yield [f'show "the predictions" at {rows}: mean({model}), median({model})']
        yield [f'show "what would raise it" at {rows}[0]: nearest({model} > old({model}))']
        rises = f"whenever({{up}}, {model} >= old({model}))"

    checks = ["# Properties to adapt. Without `at`, a check covers every possible input, not only the rows."]
    for feature in sorted((f for f in features if isinstance(f.domain, Categories)), key=lambda f: f.domain.size)[:1]:
        name = quote_name(feature.name)
        label = quote_string(f"{feature.name} never matters")
        checks.append(f"# check {label} at {rows}: whenever({name} != old({name}), {same})")
    for feature in [f for f in features if isinstance(f.domain, Grid)][:1]:
        name = quote_name(feature.name)
        label = quote_string(f"more {feature.name} never hurts")
        checks.append(f"# check {label}: {rises.replace('{up}', f'{name} > old({name})')}")
    yield checks


def _label(name: str, sort: Categories) -> str:
    return (
        name if sort.boolean or (name.isascii() and name.isdigit() and name == str(int(name))) else quote_string(name)
    )


def _feature(name: str, series: Series) -> Iterator[str]:
    """The declaration of a feature whose column would otherwise be refused as doubtful."""
    sort = series.sort
    if isinstance(sort, Categories):
        doubtful = any(map(numeral, sort.names)) or len(set(map(likeness, sort.names))) < sort.size
        if doubtful or looks_like_identifier(name, series):
            yield f"feature {quote_name(name)} : {_listed(map(quote_category, sort.names))}"
    elif looks_like_identifier(name, series):
        yield f"# The model reads {quote_name(name)}, which looks like an identifier."
        yield f"feature {quote_name(name)} : {np.nanmin(series.codes):.0f}..{np.nanmax(series.codes):.0f}"


def _numbered_categories(model: Classifier, table: Table) -> Iterator[str]:
    """Declarations for the columns of whole numbers between whose values the model has no answer."""
    row = np.array([[table.columns[name].codes[0] for name in model.inputs]])
    for position, name in enumerate(model.inputs):
        series = table.columns[name]
        values = np.unique(series.codes[~np.isnan(series.codes)])
        gaps = values[:-1][np.diff(values) > 1] + 1
        if series.sort is NUMBER and len(gaps) and len(values) <= limits.CATEGORIES and not (values % 1).any():
            between = row.copy()
            between[0, position] = gaps[0]
            if _answers(model, row) and not _answers(model, between):
                yield f"feature {quote_name(name)} : {_listed(f'{value:.0f}' for value in values)}"


def _answers(model: Classifier, row: Floats) -> bool:
    try:
        model.predict(row)
    except InputError:
        return False
    return True


def _free(name: str, taken: Collection[str]) -> str:
    return _free(f"the_{name}", taken) if name in taken else name


def _listed(items: Iterable[str]) -> str:
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LINE:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return "{" + "".join(lines) + "}" if len(lines) < 2 else "{\n  " + ",\n  ".join(lines) + "\n}"
