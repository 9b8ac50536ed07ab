"""Parsing a list of premises once, however many queries write it out.

A belief base is often repeated in front of each of its queries, and parsing it then costs more than deciding them. So
each repeat is blanked out before the parser sees it, and the tree of its first copy is put in its place afterwards.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property

from cfcheck.runtime import tuning
from cfcheck.syntax.tree import Node

# This only guesses, since it may match in a comment or a string. The parsed tree confirms each guess.
_HEADING_OR_TURNSTILE = re.compile(r"\bin\s+\w+\s*:\s*|(\|=|⊨)")


class Repeats:
    """True if the text seems to repeat some premises."""

    def __init__(self, text: str) -> None:
        self._text = text
        # For each repeat, where it starts: where its first copy starts, and their length.
        self._copies: dict[int, tuple[int, int]] = {}
        first: dict[str, int] = {}
        start = None
        for found in _HEADING_OR_TURNSTILE.finditer(text) if "|=" in text or "⊨" in text else ():
            premises = text[start : found.start()].rstrip() if found[1] and start is not None else ""
            if (
                start is not None
                and len(premises) >= tuning.PREMISES_PARSED_ONCE
                and first.setdefault(premises, start) != start
            ):
                self._copies[start] = first[premises], len(premises)
            start = None if found[1] else found.end()

    def __bool__(self) -> bool:
        return bool(self._copies)

    @property
    def shortened(self) -> str:
        """The text with one long name in place of each repeat, so that all positions stay as they are."""
        pieces, done = [], 0
        for start, (_, length) in self._copies.items():
            pieces += [self._text[done:start], "_" * length]
            done = start + length
        return "".join([*pieces, self._text[done:]])

    def restored(self, spec: Node) -> Node | None:
        """The tree of the whole text, from that of the shortened one. None if some guess was wrong."""
        queries = [statement for statement in spec.children if statement.kind == "logic_query"]
        lists = {(listed.start, listed.end): listed for query in queries if (listed := query.children[-1].children[0])}
        grafts: dict[Node, Node] = {}
        for start, (first, length) in self._copies.items():
            stand_in, original = lists.get((start, start + length)), lists.get((first, first + length))
            if not (stand_in and original):
                return None
            grafts[stand_in] = _Repeat(original, start - first)

        def grafted(statement: Node) -> Node:
            if statement.kind != "logic_query":
                return statement
            *heading, body = statement.children
            listed, conclusion = body.children
            return replace(
                statement, children=(*heading, replace(body, children=(grafts.get(listed, listed), conclusion)))
            )

        return replace(spec, children=tuple(map(grafted, spec.children)))


class _Repeat(Node):
    """A node further on in the text. Its children are made only if they are asked for, which a query seldom does."""

    _original: Node

    def __init__(self, original: Node, offset: int) -> None:
        place = {"source": original.source, "start": original.start + offset, "end": original.end + offset}
        vars(self).update(place, kind=original.kind, text=original.text, _original=original)

    @cached_property
    def children(self) -> tuple[Node, ...]:
        return tuple([_shifted(child, self.start - self._original.start) for child in self._original.children])


def _shifted(node: Node, offset: int) -> Node:
    if not node:
        return node
    children = tuple([_shifted(child, offset) for child in node.children])
    return Node(node.kind, children, node.text, node.source, node.start + offset, node.end + offset)
