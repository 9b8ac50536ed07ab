"""From a `closeness` statement to a back end.

A back end is a module with `declare(node, context) -> Closeness`, where `node` is what follows the `=`. It may
also have `features(node)`, the domains of the features that it declares, and `CAUSAL = True` if it weighs the
worlds itself. Other packages add theirs under the entry point group `cfcheck.closeness`.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cfcheck.closeness.protocol import Closeness
from cfcheck.formula.domains import Domain
from cfcheck.formula.terms import Term
from cfcheck.runtime.errors import did_you_mean
from cfcheck.spec.backends import norms
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

BUILT_IN = {
    **dict.fromkeys([*norms.POWERS, "metric"], "norms"),
    **{name: name for name in ("spheres", "scm", "network", "diagram", "transport")},
}


def declare(statement: Node, context: Context) -> Closeness:
    closeness: Closeness = _backend(statement).declare(statement.children[1], context)
    return closeness


def features(statement: Node) -> Mapping[str, Domain]:
    backend = _backend(statement)
    return backend.features(statement.children[1]) if hasattr(backend, "features") else {}


def is_causal(statement: Node) -> bool:
    return bool(getattr(_backend(statement), "CAUSAL", False))


def may_have_worlds(statement: Node) -> bool:
    """Whether the closeness can redefine `all`. The others may be declared in terms of `all`."""
    return is_causal(statement) or statement.children[1].kind == "spheres"


def _backend(statement: Node) -> Any:
    node = statement.children[1]
    name = node.callee or node.kind
    if name in BUILT_IN:
        if node.kind == "call" and name in ("spheres", "scm"):
            raise node.error(f"write `{name} {{ … }}`")
        return importlib.import_module(f"{__name__}.{BUILT_IN[name]}")
    from importlib.metadata import entry_points

    others = entry_points(group="cfcheck.closeness")
    if name not in others.names:
        raise node.children[0].error(f"unknown closeness `{name}`", did_you_mean(name, [*BUILT_IN, *others.names]))
    return others[name].load()


def name_of(node: Node, context: Context) -> str:
    """That of the closeness whose statement has this right-hand side."""
    return next(name for name in context.of_kind("closeness") if context.nodes[name].children[1] is node)


def listed(context: Context) -> list[Term]:
    """The constraints that are part of a domain, such as `{1, 2, 5}`."""
    return [constraint for constraint, statement in context.constraints.items() if statement.kind == "feature"]
