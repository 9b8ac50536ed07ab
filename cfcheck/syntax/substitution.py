"""Putting syntax trees for names, as a quantifier or a definition with parameters does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from cfcheck.syntax.tree import Node

_ATOMS = ("name", "number", "string", "truth", "call", "row", "set", "record", "bracket")
# The kinds of node whose parts are set off by punctuation, and so need no brackets.
_LISTS = ("call", "set", "bracket", "option", "entry", "given")


@dataclass(frozen=True, eq=False)
class _Argument(Node):
    """What was put for a name. Its own names were bound where it was written, so no later substitution enters it."""

    original: Node

    @property
    def written(self) -> str:
        return self.original.written


@dataclass(frozen=True, eq=False)
class _Instance(Node):
    """A node with an argument somewhere inside it. Errors point at the template, and messages quote the instance."""

    template: Node

    @cached_property
    def written(self) -> str:
        pieces, done = [], self.start
        for slot, part in zip(self.template.children, self.children, strict=True):
            if part is not slot:
                is_bare = not isinstance(part, _Argument) or part.kind in _ATOMS or self.kind in _LISTS
                pieces += [self.source.text[done : slot.start], part.written if is_bare else f"({part.written})"]
                done = slot.end
        return "".join([*pieces, self.source.text[done : self.end]])


def substituted(node: Node, arguments: Mapping[str, Node]) -> Node:
    if isinstance(node, _Argument):
        return node
    if node.kind == "name" and (given := arguments.get(node.text)):
        return _Argument(given.kind, given.children, given.text, given.source, given.start, given.end, given)
    if node.kind == "quantified":
        quantifier, name, values, body = node.children
        outer = {other: value for other, value in arguments.items() if other != name.text}
        parts: tuple[Node, ...] = (quantifier, name, substituted(values, arguments), substituted(body, outer))
    else:
        # The name of a function or of an option is not a term.
        kept = node.kind in ("call", "option")
        parts = (*node.children[:kept], *[substituted(part, arguments) for part in node.children[kept:]])
    if parts == node.children:
        return node
    template = node.template if isinstance(node, _Instance) else node
    return _Instance(node.kind, parts, node.text, node.source, node.start, node.end, template)
