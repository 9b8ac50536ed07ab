"""`classifier` statements: rules, and the labels of every kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.formula.domains import Categories
from cfcheck.formula.terms import Rule, Term
from cfcheck.spec import literals
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context


def declare(node: Node, context: Context) -> Term:
    name, labels, body = node.children
    if is_trained(node):
        from cfcheck.spec import trained

        return trained.declare(name.text, labels, body, context)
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


def is_trained(statement: Node) -> bool:
    return statement.kind == "classifier" and statement.children[-1].callee == "load"


def option(statement: Node, key: str) -> Node | None:
    """An option of a trained classifier's `load`."""
    given = (part.children for part in statement.children[2].children if part.kind == "option")
    return next((value for name, value in given if name.text == key), None)
