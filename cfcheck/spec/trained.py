"""`load(…)`: a trained model, tied to the spec's features and given its labels."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.knowledge import Known, knowledge
from cfcheck.classifiers.load import load_classifier, with_threshold
from cfcheck.classifiers.names import Inputs
from cfcheck.classifiers.opaque import Opaque
from cfcheck.classifiers.provenance import Provenance
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Grid, Sort, Value
from cfcheck.formula.lines import line
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rewrite import simplify, subterms
from cfcheck.formula.terms import Math, Predict, Term, Trait, Var
from cfcheck.model.table import Guessed
from cfcheck.runtime.errors import did_you_mean
from cfcheck.spec import literals
from cfcheck.spec.statements import path_of
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

Codes = dict[str | float | None, float]


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model as it was read while its inputs had these `domains`, which what it knows may then have changed."""

    model: Classifier
    provenance: Provenance
    domains: Mapping[str, Domain | Sort]
    known: Mapping[str, Known]
    codes: Mapping[str, Codes]

    def holds_for(self, domains: Mapping[str, Domain | Sort]) -> bool:
        def holds(name: str, old: Domain | Sort, new: Domain | Sort) -> bool:
            if not (isinstance(old, Grid) and isinstance(new, Grid)):
                return old == new
            return not self.known[name].bounded or old.extent[0] <= new.extent[0] <= new.extent[1] <= old.extent[1]

        return all(holds(name, domain, domains[name]) for name, domain in self.domains.items())


class Domains(Mapping[str, Domain | Sort]):
    """What a model's inputs can be tied to. A define is resolved only if a reader asks for it."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.names = dict.fromkeys([*context.space.named, *context.dummies, *context.of_kind("define")])

    def term(self, name: str) -> Term:
        if name in self.context.space.named:
            return self.context.space.named[name]
        if name in self.context.dummies:
            return self.context.dummy(name)
        node = self.context.nodes[name]
        term = self.context.resolver().define(node)
        if term.has(Trait.MODAL | Trait.ROW):
            raise node.error(f"`{name}` is a model's input, so it must be a plain term over the features")
        return term

    def __getitem__(self, name: str) -> Domain | Sort:
        if name not in self.names:
            raise KeyError(name)
        if name in self.context.dummies:
            return BOOL if self.context.dummies[name].boolean else Grid.counting(2)
        feature = self.context.space.named.get(name)
        return feature.domain if feature and feature.sort is NUMBER else self.term(name).sort

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def declare(name: str, labels: Node, call: Node, context: Context) -> Predict:
    _, *given = call.children
    if not given or given[0].kind != "string" or any(part.kind != "option" for part in given[1:]):
        raise call.error('expected a file name and then options, as in load("model.json", threshold: {yes: 0.7})')
    options = {part.children[0].text: part.children[1] for part in given[1:]}
    threshold = options.pop("threshold", None)
    options.pop("recorded", None)
    domains = Domains(context)
    if name not in context.readings or not context.readings[name].holds_for(domains):
        context.readings[name] = _read(given[0], labels, options, domains)
        for column, known in context.readings[name].known.items():
            context.known = [*context.known, *_of_features(domains.term(column), known)]
    model = context.readings[name].model
    sort = _labels(labels, model)
    if threshold is not None:
        model = with_threshold(model, *_cutoff(threshold, sort, context))
    return Predict(name, model, tuple(map(domains.term, model.inputs)), sort)


def _read(file: Node, labels: Node, options: dict[str, Node], domains: Domains) -> LoadedModel:
    context, supplies, provenance = domains.context, domains.context.supplies, Provenance()
    coding = options.pop("codes", None)
    codes = {} if coding is None else _codes(coding, domains)
    live = supplies.objects.get(file.text)
    with file.blamed():
        model = load_classifier(
            path_of(file) if live is None else live,
            inputs := _inputs(domains, codes),
            trust=supplies.trust,
            options={key: _plain(value) for key, value in options.items()},
            labels=_declared_classes(labels),
            coded=frozenset(codes),
            confirm=supplies.confirm,
            fallback=supplies.fallback,
            provenance=provenance,
        )
    for column in (entry.children[0] for entry in coding.children) if coding else ():
        if column.text not in model.inputs or column.text not in inputs.sources:
            raise column.error(f"the model does not read `{column.text}`, so it has no codes for it")
    if isinstance(model, Opaque):  # Nothing shows which categories it knows.
        for index in sorted({index for column in model.inputs for index in domains.term(column).reads}):
            if isinstance((feature := context.space.features[index]).domain, Guessed) and feature.name not in codes:
                feature.domain.require_confirmed(feature.name, feature.domain.names)
    read_with = {column: domains[column] for column in model.inputs}
    return LoadedModel(model, provenance, read_with, knowledge(model, inputs.sources), codes)


def _inputs(domains: Domains, codes: Mapping[str, Codes]) -> Inputs:
    context = domains.context
    tables = context.data.values()

    def spelled(value: Value) -> str:
        return "nan" if value is None else str(float(value) if isinstance(value, Fraction) else value)

    dummies = {name: (dummy.feature, spelled(dummy.value)) for name, dummy in context.dummies.items()}
    parsed = {name for data in tables if data.table.lines is not None for name in data.columns}
    return Inputs(
        domains,
        dummies,
        apart={name for data in tables for name in data.apart},
        codes=codes,
        verbatim={name for data in tables for name in data.columns} - parsed,
        has_two_values=lambda name: name in context.evidence and len(np.unique(context.evidence[name].numbers)) == 2,
    )


def _codes(node: Node, domains: Domains) -> dict[str, Codes]:
    if node.kind != "record" or any(entry.children[1].kind != "record" for entry in node.children):
        raise node.error("`codes` gives the number for each value of a column, as in `codes: {sex: {f: 0, m: 1}}`")
    codes: dict[str, Codes] = {}
    for column, record in (entry.children for entry in node.children):
        name = literals.category_in(column)
        if name not in domains or name in domains.context.dummies:
            raise column.error(
                f"`{name}` is not a feature or a define", did_you_mean(name, domains.context.space.named)
            )
        if name in codes:
            raise column.error(f"`{name}` is given twice")
        domain, codes[name] = domains[name], {}
        if domain is NUMBER:
            raise column.error(f"`{name}` is defined as a number, so it takes no codes", "define the code itself")
        for key, code in (entry.children for entry in record.children):
            if (value := _coded_value(key, domain)) in codes[name]:
                raise key.error(f"`{key.written}` is given twice")
            is_missing = (code.kind, code.text) == ("name", "missing")
            codes[name][value] = math.nan if is_missing else float(literals.required_number(code))
    return codes


def _coded_value(key: Node, domain: Domain | Sort) -> str | float | None:
    named = domain.positions if isinstance(domain, Categories) else {}
    if (key.kind, key.text) == ("name", "missing") and key.text not in named:
        return None
    if not named:
        return float(literals.required_number(key))
    return str(_plain(key)).lower() if key.kind == "truth" else literals.category_in(key)


def _of_features(term: Term, known: Known) -> Iterator[tuple[str, Known]]:
    """What a model knows of the features, by what it knows of an input that is this term."""
    if isinstance(term, Var):
        yield term.name, known
        return
    if len(term.reads) == 1 and term.sort is NUMBER and (scaled := line(simplify(term))) and scaled.slope:
        feature = next(part for part in subterms(term) if isinstance(part, Var))
        yield feature.name, known.before(float(scaled.slope), float(scaled.offset))
    pending, seen = [term] if known.refuses_missing else [], set()
    while pending:  # A missing value spreads through arithmetic.
        if isinstance(part := pending.pop(), Var):
            yield part.name, Known(np.empty(0), refuses_missing=True)
        elif isinstance(part, Math) and part not in seen:
            seen.add(part)
            pending += part.terms


def _plain(node: Node) -> object:
    if node.kind == "record":
        return {literals.category_in(entry.children[0]): _plain(entry.children[1]) for entry in node.children}
    if node.kind == "set":
        return tuple(map(_plain, node.children))
    if node.kind == "truth":
        return node.text in ("true", "⊤")
    value = literals.number_in(node)
    return literals.category_in(node) if value is None else value


def _class(node: Node) -> Label:
    value = _plain(node)
    if isinstance(value, Fraction) and value.denominator == 1:
        return int(value)
    if not isinstance(value, str | bool):
        raise node.error("a class is a string, a whole number, true or false")
    return value


def _declared_classes(labels: Node) -> tuple[Label, ...] | None:
    if labels.kind == "record":
        return tuple(_class(entry.children[1]) for entry in labels.children)
    return (False, True) if labels.kind == "name" else literals.categories(labels).names if labels else None


def _labels(node: Node, model: Classifier) -> Sort:
    """The classifier's sort, whose values are in the order of the model's classes."""
    classes = model.classes
    if classes is None:
        if node:
            raise node.error("this model is a regressor, which has no labels")
        return NUMBER
    own = tuple(map(str, classes))
    written = ", ".join(literal_text(c) if isinstance(c, bool) else repr(c).replace("'", '"') for c in classes)
    if node.kind == "name" or not node:
        two_valued = classes == (False, True) and (bool(node) or isinstance(classes[0], bool))
        if node and not (two_valued and literals.domain(node) == BOOL):
            raise node.error(f"the model's classes are {written}, which are not false and true")
        return BOOL if two_valued else Categories(own)
    if node.kind == "record":
        mapping = {_class(entry.children[1]): literals.category_in(entry.children[0]) for entry in node.children}
        if set(mapping) != set(classes) or len(set(mapping.values())) != len(node.children):
            raise node.error(f"give one label to each of the model's classes, which are {written}")
        return Categories(tuple(mapping[known] for known in classes))
    listed = literals.categories(node)
    if listed.size != len(classes):
        raise node.error(f"the model has {len(classes)} classes, which are {written}")
    if set(listed.names) == set(own) and (not listed.ordered or listed.names == own):
        return Categories(own, listed.ordered)
    if classes != tuple(range(len(classes))):
        example = ", ".join(f"{literal_text(n)}: …" for n in listed.names)
        raise node.error(f"the model's classes are {written}, so say which is which", f"write a map: {{{example}}}")
    return listed


def _cutoff(node: Node, sort: Sort, context: Context) -> tuple[int, Fraction]:
    if node.kind != "record" or len(node.children) != 1 or not isinstance(sort, Categories):
        raise node.error("a threshold names one label of a classifier, as in {approved: 0.7}")
    label, value = node.children[0].children
    cutoff = context.resolver().constant(value)
    if label.text not in sort.positions:
        raise label.error(f"`{label.written}` is not a label", did_you_mean(label.text, sort.names))
    if not 0 <= cutoff <= 1:
        raise value.error("a threshold is between 0 and 1")
    return sort.positions[label.text], cutoff
