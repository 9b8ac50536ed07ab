"""`classifier` statements: rules, and trained models with their labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Sort
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Predict, Rule, Term, Trait
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec import literals
from cfcheck.spec.statements import path_of
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context


def declare(node: Node, context: Context) -> Term:
    name, labels, body = node.children
    if _is_load(body):
        return _trained(name.text, labels, body, context)
    if labels.kind == "record":
        raise labels.error("only a trained model has classes to map", "list the labels, as in {denied, approved}")
    sort = literals.domain(labels).sort if labels else None
    return Rule(name.text, context.resolver().plain(body, "a rule", sort))


def owners_of(label: str, context: Context, settled: bool) -> list[str]:
    """The classifiers that have this label. Those that do not list their labels are asked only if the name is
    not `settled` otherwise, since their own inputs may be what is being resolved."""
    owners = []
    for name in context.of_kind("classifier"):
        labels = context.nodes[name].children[1]
        if labels:
            known = _written_labels(labels)
        else:
            sort = None if settled or context.is_resolving(name) else context.classifier(name).sort
            known = list(sort.names) if isinstance(sort, Categories) and not sort.boolean else []
        owners += [name] if label in known else []
    return owners


def known_labels(context: Context) -> list[str]:
    return [
        label for name in context.of_kind("classifier") for label in _written_labels(context.nodes[name].children[1])
    ]


def _written_labels(labels: Node) -> list[str]:
    listed = labels.children[0] if labels.kind == "ordered" else labels
    return [(member.children[0] if member.kind == "entry" else member).text for member in listed.children]


def _is_load(body: Node) -> bool:
    return body.kind == "call" and body.children[0].text == "load"


class _Inputs(Mapping[str, Domain | Sort]):
    """What a model's inputs can be tied to. A define is resolved only if a reader asks for it."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.names = dict.fromkeys([*context.space.named, *context.of_kind("define")])

    def term(self, name: str) -> Term:
        if name in self.context.space.named:
            return self.context.space.named[name]
        node = self.context.nodes[name]
        term = self.context.resolver().define(node)
        if term.has(Trait.MODAL | Trait.ROW):
            raise node.error(f"`{name}` is a model's input, so it must be a plain term over the features")
        return term

    def __getitem__(self, name: str) -> Domain | Sort:
        if name not in self.names:
            raise KeyError(name)
        feature = self.context.space.named.get(name)
        return feature.domain if feature and feature.sort is NUMBER else self.term(name).sort

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _trained(name: str, labels: Node, call: Node, context: Context) -> Predict:
    from cfcheck.classifiers.load import load_classifier, with_threshold

    _, *given = call.children
    if not given or given[0].kind != "string" or any(part.kind != "option" for part in given[1:]):
        raise call.error('expected a file name and then options, as in load("model.json", threshold: {yes: 0.7})')
    options = {part.children[0].text: part.children[1] for part in given[1:]}
    threshold = options.pop("threshold", None)
    inputs = _Inputs(context)
    live = context.supplies.objects.get(given[0].text)
    try:
        model = load_classifier(
            path_of(given[0]) if live is None else live,
            inputs,
            trust=context.supplies.trust,
            options={key: _plain(value) for key, value in options.items()},
            labels=_declared_classes(labels),
        )
    except InputError as error:
        raise error.at(given[0].place) from None
    sort = _labels(labels, model)
    if threshold is not None:
        model = with_threshold(model, *_cutoff(threshold, sort, context))
    return Predict(name, model, tuple(inputs.term(column) for column in model.inputs), sort)


def _plain(node: Node) -> object:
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
