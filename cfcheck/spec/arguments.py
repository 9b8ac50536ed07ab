"""Matching the arguments of a call with the parameters of an analysis or a closeness."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cfcheck.evaluate.analysis import REQUIRED, Kind, Parameter
from cfcheck.formula.domains import NUMBER
from cfcheck.formula.terms import Trait, Var
from cfcheck.runtime.errors import did_you_mean
from cfcheck.spec import literals
from cfcheck.spec.problems import each
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.resolver import Resolver


def matched(call: Node, given: Sequence[Node], names: Sequence[str]) -> dict[str, Node]:
    """Each given argument's node by its parameter's name. A record's entries count as options."""
    found: dict[str, Node] = {}
    for position, argument in enumerate(given):
        if argument.kind in ("option", "entry"):
            key, value = argument.children
            if key.text not in names:
                known = f"the options are {', '.join(names)}" if names else None
                raise key.error(f"unknown option `{key.written}`", did_you_mean(key.text, names) or known)
            name = key.text
        elif position < len(names):
            name, value = names[position], argument
        else:
            raise argument.error("this is one argument too many")
        if name in found:
            raise argument.error(f"`{name}` is given twice")
        found[name] = value
    return found


def bind(call: Node, given: Sequence[Node], parameters: Sequence[Parameter], resolver: Resolver) -> dict[str, Any]:
    nodes = matched(call, given, [parameter.name for parameter in parameters])

    def value(parameter: Parameter) -> tuple[str, Any]:
        node = nodes.get(parameter.name)
        if node is None:
            if parameter.default is REQUIRED:
                raise call.error(f"this needs `{parameter.name}`, {parameter.kind.value}")
            return parameter.name, parameter.default
        if not parameter.many:
            return parameter.name, _value(node, parameter, resolver)
        values = each(node.members, lambda member: _value(member, parameter, resolver))
        return parameter.name, tuple(dict.fromkeys(values) if parameter.kind is Kind.FEATURE else values)

    return dict(each(parameters, value))


def feature(node: Node, context: Context) -> Var:
    """A feature, also by the name of one of its one-hot columns."""
    name = context.dummies[node.text].feature if node.text in context.dummies else node.text
    found = context.space.named.get(name) if node.kind == "name" else None
    if found is None:
        hint = did_you_mean(node.text, context.space.named)
        raise node.error(f"`{node.text or node.written}` is not a feature", hint)
    return found


def choice(node: Node, *words: str) -> str:
    if node.kind not in ("name", "string") or node.text not in words:
        raise node.error(f"expected {' or '.join(words)}", did_you_mean(node.text, words))
    return node.text


def _value(node: Node, parameter: Parameter, resolver: Resolver) -> Any:
    context = resolver.context
    match parameter.kind:
        case Kind.GOAL:
            return resolver.antecedent(node, "a goal")
        case Kind.FORMULA | Kind.TERM:
            alone = replace(resolver, trail=(), drawing=False)
            term = alone.formula(node) if parameter.kind is Kind.FORMULA else alone.term(node)
            if term.has(Trait.PROBABILITY):
                raise node.error(f"`{parameter.name}` cannot hold a probability")
            return term
        case Kind.FIGURE:
            return replace(resolver, trail=(), drawing=False).typed(node, NUMBER)
        case Kind.FEATURE:
            return feature(node, context)
        case Kind.NUMBER:
            return resolver.constant(node)
        case Kind.FLAG:
            if node.kind != "truth":
                raise node.error("expected true or false")
            return node.text in ("true", "⊤")
        case Kind.WORD:
            return literals.category_in(node)
        case Kind.GROUP:
            if (node.kind, node.text) != ("name", "all"):
                context.lookup(node, "group", "data", "world", "closeness")
            context.group(node.text)
            return node.text
        case Kind.CLOSENESS:
            context.lookup(node, "closeness")
            return node.text
    record = node if node.kind == "record" else context.lookup(node, "explainee").children[1]
    return tuple(bind(record, record.children, parameter.fields, resolver).items())
