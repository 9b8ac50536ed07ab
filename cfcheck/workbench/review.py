"""What can be said about a spec without running its queries."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cfcheck.runtime.errors import Diagnostic, InputError, Undecided
from cfcheck.spec.statements import QUERIES
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Node, Source
from cfcheck.workbench.lint import lint
from cfcheck.workbench.outline import statements

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.queries import Query


@dataclass(frozen=True)
class Review:
    """`tree` is there if the spec parses, and `context` if it loads."""

    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    tree: Node | None = None
    context: Context | None = None


def review(source: Source, *, read_files: bool) -> Review:
    """Names and types are checked too, in a spec that needs no table or model, or with `read_files` in any.

    No pickle or Python file is ever trusted.
    """
    try:
        tree = parse(source)
    except InputError as error:
        return Review(error.diagnostics)
    warnings = tuple(finding.diagnostic for finding in lint(tree))
    # A file without queries may lean on the declarations of the file that includes it.
    complete = any(statement.kind in QUERIES for statement in tree.children)
    if not read_files and (not complete or any(map(_names_a_file, statements(tree)))):
        return Review((), warnings, tree)

    import cfcheck

    try:
        spec = cfcheck.loads(source.text, name=source.name, folder=source.folder, confirm=False)
    except InputError as error:
        return Review(error.diagnostics, warnings, tree)
    errors = dict.fromkeys(error for query in spec.queries for error in _errors(query))
    return Review(tuple(errors), warnings, tree, spec.context)


def _names_a_file(statement: Node) -> bool:
    return statement.kind == "data" or any(node.callee in ("load", "network") for node in statement.walk())


def _errors(query: Query) -> tuple[Diagnostic, ...]:
    try:
        _ = query.entailment() if query.logic else query.terms
        # A call in a target is a search, which is the query's own work.
        if isinstance(query.at, Node) and query.at.children[0].kind != "call":
            _ = query.group
    except InputError as error:
        return error.at(query.node.place).diagnostics
    except Undecided:
        pass
    return ()
