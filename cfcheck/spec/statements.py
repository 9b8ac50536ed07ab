"""A spec's statements, with the declarations of the files that it includes."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Node, Source

QUERIES = ("query", "logic_query")


def statements(source: Source) -> list[Node]:
    """In order. A file is included once, however often it is named, and its queries are left out."""
    return list(_statements(source, {Path(source.name).resolve()}, 0))


def input_files(path: Path) -> list[Path]:
    """The spec and every file that its declarations name, as far as they exist."""
    from cfcheck.model.readers import file_and_part

    source = Source.read(path)
    seen = {path.resolve()}
    named = []
    for statement in list(_statements(source, seen, 0)):
        if statement.kind in ("data", "classifier", "closeness"):
            body = statement.children[-1]
            string = statement.children[1] if statement.kind == "data" else next(iter(body.children[1:2]), body)
            if string.kind == "string" and (statement.kind == "data" or body.kind == "call"):
                named.append(file_and_part(path_of(string))[0])
    return list(dict.fromkeys([path.resolve(), *sorted(seen), *(file.resolve() for file in named if file.is_file())]))


def most_terms(path: Path) -> int:
    """The most terms that one of the spec's queries shows. A spec that cannot be read reports that when it is run."""
    try:
        return max(len(s.children[-1].children) if s.kind == "query" else 1 for s in parse(Source.read(path)).children)
    except (InputError, ValueError):
        return 1


def path_of(string: Node) -> Path:
    if not string.text or "\0" in string.text:
        raise string.error("this is not the name of a file")
    return string.source.folder / string.text


def _statements(source: Source, seen: set[Path], depth: int) -> Iterator[Node]:
    for statement in parse(source).children:
        if statement.kind == "include":
            (name,) = statement.children
            if depth >= limits.INCLUDE_DEPTH:
                raise name.error(f"includes are nested more than {limits.INCLUDE_DEPTH} deep")
            path = path_of(name)
            with name.blamed():
                included = Source.read(path)
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield from _statements(included, seen, depth + 1)
        elif depth == 0 or statement.kind not in QUERIES:
            yield statement
