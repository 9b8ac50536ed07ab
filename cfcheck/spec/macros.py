"""Quantifiers, definitions with parameters and named premises, which are written out before they are typed.

An argument is put in as syntax. So it can be a feature in `same(f)`, a category in `x = v` or a term in `old(t)`,
and it is read at whichever world the body reads it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from cfcheck.formula.domains import Grid, Sort
from cfcheck.formula.printer import Verbatim, literal_text
from cfcheck.formula.quantified import Quantified
from cfcheck.formula.terms import FALSE, TRUE, And, Or, Term
from cfcheck.runtime import clock, limits
from cfcheck.runtime.errors import InputError
from cfcheck.spec import literals
from cfcheck.spec.problems import each
from cfcheck.syntax.substitution import substituted
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.resolver import Resolver

# Declarations recognise these calls by their spelling, so a definition could not take their place.
_RESERVED = ("load", "fit", "counterparts")


@dataclass
class Expansion:
    """How large the outermost quantifier or call, `root`, has grown, and how many calls are open inside it."""

    root: Node
    size: int = 0
    depth: int = 0
    _sizes: dict[Node, int] = field(default_factory=dict)

    def add(self, node: Node) -> None:
        self.size += self._size_of(node)
        if self.size > limits.EXPANSION:
            raise self.root.error(
                f"written out, this has more than {limits.EXPANSION:,} parts", "split it among several queries"
            )

    def _size_of(self, node: Node) -> int:
        """With its quantifiers written out. Arguments are shared, so this takes far less time than writing them."""
        if node not in self._sizes:
            if node.kind == "quantified":
                *_, values, body = node.children
                count = len(values.children) if values.kind == "set" else literals.domain(values).size
                self._sizes[node] = 1 + self._size_of(values) + count * self._size_of(body)
            else:
                self._sizes[node] = 1 + sum([self._size_of(part) for part in node.children])
        return self._sizes[node]


def quantified(node: Node, resolver: Resolver) -> Term:
    quantifier, name, listed, body = node.children
    if resolver.expansion is None:
        resolver = replace(resolver, expansion=(expansion := Expansion(node)))
        expansion.add(node)
    values = listed.children if listed.kind == "set" else _numbers(listed)
    bindings = tuple(f"{name.written} = {value.one_line}" for value in values)
    instances = []
    for value, binding in zip(values, bindings, strict=True):
        clock.check()
        try:
            instances.append(resolver.formula(substituted(body, {name.text: value})))
        except InputError as error:
            raise _within(error, f"for {binding}", resolver) from None
    is_universal = quantifier.text in ("forall", "∀")
    if not instances:
        return TRUE if is_universal else FALSE
    text = Quantified(f"({node.one_line})")
    text.bindings = bindings
    return resolver.context.called((And if is_universal else Or)(tuple(instances)), text)


def call(node: Node, expected: Sort | None, resolver: Resolver) -> Term | None:
    """None if the spec does not define this function. A definition hides a built-in function of the same name."""
    head, *given = node.children
    definition = defined(node, resolver.context).get(head.text)
    if definition is None:
        return None
    _, parameters, body = definition.children
    names = [parameter.text for parameter in parameters.children]
    if len(given) != len(names):
        raise node.error(f"`{head.text}` takes {len(names)} argument{'s' * (len(names) != 1)}: {', '.join(names)}")
    instance = substituted(body, dict(zip(names, given, strict=True)))
    expansion = resolver.expansion or Expansion(node)
    expansion.add(instance)
    if expansion.depth >= limits.NESTING:
        raise expansion.root.error(f"definitions build on one another more than {limits.NESTING} deep")
    clock.check()
    expansion.depth += 1
    try:
        term = replace(resolver, expansion=expansion).term(instance, expected)
    except InputError as error:
        raise error if resolver.expansion else _within(error, f"in `{node.one_line}`", resolver) from None
    finally:
        expansion.depth -= 1
    return resolver.context.called(term, Verbatim(node.one_line))


def defined(user: Node, context: Context) -> Mapping[str, Node]:
    """The spec's definitions with parameters, by name. `user` is the node that asks."""
    return context.once(defined, user, lambda: _declared(context, "function"))


def definitions_behind(formulas: Sequence[Node], context: Context) -> list[Node]:
    """The definitions with parameters that the formulas call, directly or through others."""
    known = defined(formulas[0], context)
    pending, found = list(formulas) if known else [], dict[Node, None]()
    while pending:
        for part in pending.pop().walk():
            if part.callee and (definition := known.get(part.callee)) and definition not in found:
                found[definition] = None
                pending.append(definition)
    return list(found)


def premises(written: Sequence[Node], context: Context) -> list[Node]:
    """The formulas, with the members of a `premises` statement in place of its name. Each statement counts once."""
    named = named_premises(written[0], context) if written else {}
    pending, formulas, seen = list(reversed(written)), [], set()
    while pending:
        node = pending.pop()
        if node.kind != "name" or node.text not in named:
            formulas.append(node)
        elif node.text not in seen:
            seen.add(node.text)
            pending += reversed(named[node.text].children[1].children)
    return formulas


def named_premises(user: Node, context: Context) -> Mapping[str, Node]:
    return context.once(named_premises, user, lambda: _declared(context, "premises"))


def _declared(context: Context, kind: str) -> dict[str, Node]:
    """The statements of a kind by name. None may lead back to itself."""
    found: dict[str, Node] = {}

    def add(definition: Node) -> None:
        name = definition.children[0]
        if kind == "function" and name.text in _RESERVED:
            raise name.error(f"`{name.text}(…)` is part of the language", "choose another name")
        if (first := found.setdefault(name.text, definition)) is not definition:
            raise name.error(f"`{name.text}` is already declared, at {first.children[0].place}")
        seen: dict[str, Node] = {}
        for parameter in definition.children[1].children if kind == "function" else ():
            if seen.setdefault(parameter.text, parameter) is not parameter:
                raise parameter.error(f"`{parameter.text}` is listed twice")

    each([statement for statement in context.statements if statement.kind == kind], add)
    callers: TopologicalSorter[str] = TopologicalSorter()
    for name, definition in found.items():
        if kind == "function":
            used = [part.children[0] for part in definition.walk() if part.kind == "call"]
        else:
            used = [part for part in definition.children[1].children if part.kind == "name"]
        for other in used:
            callers.add(other.text, name)
    try:
        callers.prepare()
    except CycleError as error:
        cycle = error.args[1]
        message = f"`{cycle[0]}` is defined in terms of itself: {' → '.join(cycle)}"
        raise found[cycle[0]].children[0].error(message) from None
    return found


def _numbers(listed: Node) -> list[Node]:
    """The numbers of a range, as if each were written in its place."""
    grid = literals.domain(listed)
    assert isinstance(grid, Grid)
    texts = (literal_text(grid.first + index * grid.step) for index in range(grid.size))
    return [_RangeMember("number", (), text, listed.source, listed.start, listed.end) for text in texts]


class _RangeMember(Node):
    @property
    def written(self) -> str:
        return self.text


def _within(error: InputError, instance: str, resolver: Resolver) -> InputError:
    """The error, saying which instance has it. Passing a limit is a fault of the whole."""
    if resolver.expansion and resolver.expansion.size > limits.EXPANSION:
        return error
    return InputError.of(replace(found, message=f"{found.message}, {instance}") for found in error.diagnostics)
