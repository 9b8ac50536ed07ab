"""What a bare name or a literal means."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.formula.domains import BOOL, NUMBER, Categories, Sort
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import TRUE, Column, Compare, Const, Had, Noise, Term, Var, number
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.spec import classifiers, groups, literals, macros
from cfcheck.spec.literals import described
from cfcheck.syntax.quoting import quote_name
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.resolver import Resolver


def leaf(node: Node, expected: Sort | None, resolver: Resolver) -> Term:
    named = expected if isinstance(expected, Categories) and not expected.boolean else None
    if node.kind == "truth":
        return Const(node.text in ("true", "⊤"), BOOL)
    if (value := literals.number_in(node)) is not None:
        text = literal_text(value)
        if named and text not in named.positions:
            raise node.error(f"{text} is not one of {described(named)}")
        return Const(text, named) if named else number(value)
    if named and node.text in named.positions:
        return Const(node.text, named)
    if node.kind == "string":
        if named:
            raise node.error(f"`{node.text}` is not one of {described(named)}", did_you_mean(node.text, named.names))
        return Const(node.text, Categories((node.text,)))
    if resolver.letters is not None:
        return resolver.letters.setdefault(node.text, Var(len(resolver.letters), node.text, BOOL))
    return _meaning(node, expected, resolver)


def is_loose(node: Node, resolver: Resolver) -> bool:
    """Whether the node takes its sort from what it is compared with, as a category's name or a literal does."""
    if node.kind in ("bracket", "choice"):
        return all(is_loose(part, resolver) for part in node.children[-2:])
    if node.kind != "name":
        return node.kind == "string" or literals.number_in(node) is not None
    if resolver.letters is not None:
        sorts = (letter.sort for letter in resolver.letters.values() if letter.sort != BOOL)
        is_value = (isinstance(sort, Categories) and node.text in sort.positions for sort in sorts)
        return node.text not in resolver.letters and any(is_value)
    context = resolver.context
    declared = node.text in context.nodes and context.nodes[node.text].kind in ("define", "classifier")
    known = declared or node.text in resolver.locals or node.text in context.space.named
    known = known or node.text in context.dummies or _names_noise(node, resolver)
    return not (known or context.column(node.text))


def sort_of_strings(*nodes: Node) -> Categories | None:
    """The categories that the branches of an `if` spell out in quotes."""
    strings: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node.kind in ("bracket", "choice"):
            pending += node.children[-2:]
        elif node.kind == "string":
            strings.add(node.text)
    return Categories(tuple(sorted(strings))) if strings else None


def _meaning(node: Node, expected: Sort | None, resolver: Resolver) -> Term:
    context, name = resolver.context, node.text
    if name in resolver.locals:
        return resolver.locals[name]
    declaration = context.nodes.get(name)
    kind = declaration.kind if declaration else None
    meanings: dict[str, Term] = {}
    if name in context.space.named:
        meanings["a feature"] = context.space.named[name]
    elif name in context.dummies:
        meanings["a feature"] = context.dummy(name)
    if declaration and kind == "define":
        meanings["a definition"] = resolver.define(declaration)
    elif kind == "classifier":
        meanings["a classifier"] = context.classifier(name)
    elif declaration and expected in (None, BOOL) and _names_members(declaration, context):
        meanings["a group"] = groups.membership(declaration, context)
    if kind != "define" and (name != "row" or not meanings) and (column := context.column(name)):
        meanings["a column"] = column
    if expected in (None, BOOL):
        for owner in classifiers.owners_of(name, context, settled=bool(meanings)):
            term = context.classifier(owner)
            meanings[f"a label of `{owner}`"] = label = Compare("=", term, Const(name, term.sort))
            context.names.setdefault(label, name)
    fitting = {what: term for what, term in meanings.items() if term.sort == expected} or meanings
    if len(fitting) > 1:
        owners = classifiers.owners_of(name, context, settled=True)
        hint = f"write `{quote_name(owners[0])} = {quote_name(name)}`" if owners else "rename one of them"
        raise node.error(f"`{name}` is ambiguous: it is {' and '.join(fitting)}", hint)
    if fitting:
        (meant,) = fitting.values()
        if isinstance(meant, Column) and resolver.trail:
            context.judge.columns.add(meant)
        return meant
    if name == "missing":
        return Const(None, expected or NUMBER)
    if _names_noise(node, resolver):
        return _noise(node, resolver)
    raise _unknown(node, expected, resolver)


def _names_noise(node: Node, resolver: Resolver) -> bool:
    statement = resolver.context.nodes.get(resolver.closeness)
    lines = statement.children[1].children if statement else ()
    return any(line.kind == "noise" and line.children[0].text == node.text for line in lines)


def _noise(node: Node, resolver: Resolver) -> Term:
    if not resolver.drawing:
        raise node.error(f"`{node.text}` is a noise, which has a value only inside `P`", f"write `P({node.written})`")
    from cfcheck.closeness.scm.closeness import Causal

    context = resolver.context
    scm = context.closeness(resolver.closeness)
    assert isinstance(scm, Causal)
    (noise,) = (own.variable for own in scm.model.noises.values() if own.variable.name == node.text)
    drawn = Had(TRUE, Noise(noise.index, noise.name, noise.sort, resolver.closeness), resolver.closeness)
    return context.called(drawn, noise.name)


def _names_members(declaration: Node, context: Context) -> bool:
    """Whether the name means membership. A world's or an SCM's gives way to a column or a label."""
    name = declaration.children[0].text
    if declaration.kind not in ("world", "closeness"):
        return declaration.kind in ("group", "data")
    return not (name in context.space.named or context.column(name) or classifiers.owners_of(name, context, True))


def _unknown(node: Node, expected: Sort | None, resolver: Resolver) -> InputError:
    context, name = resolver.context, node.text
    if isinstance(expected, Categories) and not expected.boolean:
        return node.error(f"`{name}` is not one of {described(expected)}", did_you_mean(name, expected.names))
    if name in context.nodes:
        return node.error(f"`{name}` is a {context.nodes[name].kind}, which is not a term here")
    if name in macros.defined(node, context):
        return node.error(f"`{name}` has parameters", f"write `{quote_name(name)}(…)`")
    if name in macros.named_premises(node, context):
        return node.error(f"`{name}` names premises, which only a query `in` a logic can assume")
    for feature in context.space.features:
        if isinstance(feature.sort, Categories) and name in feature.sort.positions:
            return node.error(f"`{name}` is a value, not a term", f"write `{quote_name(feature.name)} = {name}`")
    columns = [*context.space.named, *context.dummies]
    dashed = [known for known in columns if known.startswith((f"{name}-", f"{name} ", f"{name}."))]
    if dashed:
        return node.error(f"unknown name `{name}`", f"put the whole name in backticks: {quote_name(dashed[0])}")
    apart = [column for data in context.data.values() for column in data.apart]
    known = [*columns, *context.nodes, *resolver.locals, *apart, *classifiers.known_labels(context)]
    return node.error(f"unknown name `{name}`", did_you_mean(name, [*known, "true", "false", "missing"]))
