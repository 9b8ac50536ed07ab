"""The names that a spec declares, read from its syntax alone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cfcheck.runtime.errors import InputError
from cfcheck.spec.statements import QUERIES
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Node, Source

_NAMED = ("data", "classifier", "define", "function", "premises", "world", "group", "closeness", "explainee")


@dataclass(frozen=True)
class Declaration:
    name: Node
    statement: Node


def statements(tree: Node, seen: set[Path] | None = None) -> Iterator[Node]:
    """The spec's statements, each `include` followed by the declarations of its file, if that can be read."""
    seen = set() if seen is None else seen
    for statement in tree.children:
        yield statement
        if statement.kind == "include":
            with suppress(InputError, OSError, ValueError):
                path = tree.source.folder / statement.children[0].text
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    yield from (s for s in statements(parse(Source.read(path)), seen) if s.kind not in QUERIES)


def declarations(tree: Node) -> dict[str, Declaration]:
    found: dict[str, Declaration] = {}
    for statement in statements(tree):
        for name in declared_names(statement):
            found.setdefault(name.text, Declaration(name, statement))
    return found


def declared_names(statement: Node) -> tuple[Node, ...]:
    if statement.kind == "feature":
        return statement.children[0].children
    return statement.children[:1] if statement.kind in _NAMED else ()
