"""What `explain` and `play` share: making a term of their options, whose defaults come from the spec."""

from __future__ import annotations

from pathlib import Path

import click

from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import quote_name

decision = click.option("--decision", metavar="TERM", help="What was decided.  [default: the first classifier]")
goal = click.option("--goal", metavar="FORMULA", help="The outcome that is wanted.  [default: any other]")
explainee = click.option("--explainee", metavar="NAME", help="Who is asking.  [default: the first that is declared]")
using = click.option("--using", metavar="CLOSENESS", help="A norm or metric that the spec declares.")


def defaults(path: Path, decision: str | None, explainee: str | None) -> tuple[str, str | None]:
    from cfcheck.spec.statements import statements
    from cfcheck.syntax.tree import Source

    first = {node.kind: quote_name(node.children[0].text) for node in reversed(statements(Source.read(path)))}
    decision = decision or first.get("classifier")
    if decision is None:
        raise InputError(f"{path} declares no classifier", hint="say what was decided with --decision")
    return decision, explainee or first.get("explainee")


def call(name: str, **arguments: str | None) -> str:
    """Each argument must be one whole term, so that none can spill into another."""
    from cfcheck.syntax.parser import one_term
    from cfcheck.syntax.tree import Source

    given = {key: Source(f"<{key}>", text) for key, text in arguments.items() if text is not None}
    terms = (f"{key}: {one_term(source, 'expected one term here').written}" for key, source in given.items())
    return f"{name}({', '.join(terms)})"


def as_set(listed: tuple[str, ...]) -> str | None:
    return "{" + ", ".join(listed) + "}" if listed else None
