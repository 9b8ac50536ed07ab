"""`factor` statements, and the features that a spec protects."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cfcheck.explain.letters.declared import FactorGroup
from cfcheck.formula.terms import Var
from cfcheck.spec import arguments
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context


def declare(node: Node, context: Context) -> FactorGroup:
    name, record = node.children
    given = arguments.matched(record, record.children, ["features", "code", "wording"])
    members = given["features"].members if "features" in given else ()
    if not members:
        raise record.error("a factor needs its `features`, as in {features: {late30, late60}}")
    features = {feature: member for member in members for feature in _parts(member, context)}
    for other in context.statements[: context.statements.index(node)]:
        if other.kind == "factor":
            if (other_name := other.children[0]).text == name.text:
                raise name.error(f"the factor `{name.text}` is already declared, at {other_name.place}")
            for feature in context.factor(other).features:
                if feature in features:
                    raise features[feature].error(f"`{feature.name}` is already in the factor `{other_name.text}`")
    if (namesake := context.space.named.get(name.text)) and namesake not in features:
        raise name.error(f"`{name.text}` is a feature that this factor does not hold", "give the factor another name")
    ordered = tuple(sorted(features, key=lambda feature: feature.name))
    return FactorGroup(name.text, ordered, _text(given.get("code")), _text(given.get("wording")))


def protected(context: Context) -> frozenset[Var]:
    """The features that any explainee's protected factors read."""
    records = (context.nodes[name].children[1] for name in context.of_kind("explainee"))
    listed = (
        entry.children[1] for record in records for entry in record.children if entry.children[0].text == "protected"
    )
    terms = [context.resolver().term(member) for node in listed for member in node.members]
    return frozenset(context.space.features[index] for term in terms for index in term.reads)


def _parts(member: Node, context: Context) -> list[Var]:
    """A feature, or those that a `define` is computed from."""
    if member.kind == "name" and member.text in context.of_kind("define"):
        return [context.space.features[index] for index in context.resolver().plain(member, "a factor").reads]
    return [arguments.feature(member, context)]


def _text(node: Node | None) -> str | None:
    if node is not None and node.kind not in ("string", "name", "number"):
        raise node.error("expected text in quotes")
    return None if node is None else node.text
