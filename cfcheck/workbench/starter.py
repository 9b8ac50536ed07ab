"""A first spec for a model file and a table."""

from __future__ import annotations

from collections.abc import Iterator

import cfcheck
from cfcheck.formula.domains import BOOL, Categories, Grid
from cfcheck.syntax.quoting import printable, quote_name, quote_string
from cfcheck.workbench.binding import Binding
from cfcheck.workbench.suggestions import suggestions

_MOST_LABELS = 6


def starter(binding: Binding) -> str:
    """A commented spec that passes as it is. Its checks are commented out, since only its user knows what must hold."""
    spec = binding.spec
    opening = ["# The data and the model. Paths are relative to this file."]
    if spec.context.data[binding.group].apart:
        opening.append("# The model does not read the columns under `except`. A formula can still read them at a row.")
    features = [
        "# The features, with their possible values. To set those yourself, declare one, as in",
        "# `feature age : 18..100`, `feature rate : real 0..1 or missing` or `feature late : 0..90 special {-7}`.",
        *(f"#   {quote_name(name)} : {domain}" for name, domain in spec.features.items()),
    ]
    distance = [
        "# A change counts by its share of the feature's usual spread, so that no outlier makes a feature cheap.",
        f"closeness {_unused('usual', spec)} = l1(scale: percentile)",
    ]
    sections = [
        [*opening, binding.text.rstrip(), *(f"# {printable(remark)}" for remark in _remarks(binding))],
        features,
        *_suggested(spec),
        distance,
        *_questions(spec, binding.group, binding.classifier, binding.opaque),
    ]
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _unused(name: str, spec: cfcheck.Spec) -> str:
    while name in spec.context.nodes or name in spec.features:
        name += "_"
    return name


def _suggested(spec: cfcheck.Spec) -> Iterator[list[str]]:
    if found := list(suggestions(spec.context)):
        lines = (line for one in found for line in (f"# {printable(one.message)}:", f"#   {one.declaration}"))
        yield ["# The table suggests these declarations. Uncomment those that are right.", *lines]


def _remarks(binding: Binding) -> Iterator[str]:
    provenance = binding.provenance
    for relation, reason in binding.loose:
        yield f"{relation.column} looks like {relation}, but {reason}. So it is a feature of its own."
    if provenance.fallback:
        yield f"The model is opaque, because {provenance.fallback}."
        yield "It can only be asked, so a question about more inputs than can be tried is unknown."
    elif provenance.unconfirmed:
        yield f"The model was not held against its library: {provenance.unconfirmed}."


def _questions(spec: cfcheck.Spec, rows: str, model: str, opaque: bool) -> Iterator[list[str]]:
    sort, features = spec.context.classifier(model).sort, spec.context.space.features
    first = spec.ask(model, at=0).value
    # A search may not end on an opaque model.
    show = "# show" if opaque else "show"
    changed, same = f"{model} != old({model})", f"{model} = old({model})"
    if isinstance(sort, Categories):
        labels = [f"{model} = {_label(name, sort)}" for name in sort.names]
        overview = ", ".join(f"share({label})" for label in labels[:_MOST_LABELS])
        holds = f"{model} = {_label(str(first).lower() if sort == BOOL else first, sort)}"
        renaming = [f"# To name the classes 0 and 1, write `classifier {model} : {{denied, approved}} = load(…)`."]
        yield [*renaming * (sort.names == ("0", "1")), f'show "the decisions" at {rows}: {overview}']
        yield [
            "# One row, counted from 0: what decided it, and the least change that would alter the decision.",
            f'{show} "why" at {rows}[0]: reason({holds})',
            f'{show} "what would change it" at {rows}[0]: nearest({changed})',
        ]
        rises = f"{labels[-1]} -> whenever({{up}}, {labels[-1]})"
    else:
        yield [f'show "the predictions" at {rows}: mean({model}), median({model})']
        yield [f'{show} "what would raise it" at {rows}[0]: nearest({model} > old({model}))']
        rises = f"whenever({{up}}, {model} >= old({model}))"

    checks = ["# Properties to adapt. Without `at`, a check covers the possible values above, not only the rows."]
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
