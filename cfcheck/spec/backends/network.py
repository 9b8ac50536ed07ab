"""`network("file.bif")`: a Bayesian network as an SCM in which one noise per variable picks its state.

That is the monotone assumption. Without it the same model stands in for every other with these tables where they are
sure to agree. Any other question is taken over all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from cfcheck.closeness.partial.closeness import Network
from cfcheck.closeness.scm.bif import Variable, read_network
from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.network import Bayesian
from cfcheck.closeness.scm.skeleton import skeleton
from cfcheck.closeness.scm.tables import ConditionalTable
from cfcheck.formula.domains import BOOL, Categories, Domain
from cfcheck.formula.terms import Const, Var
from cfcheck.runtime import limits
from cfcheck.spec import arguments, backends
from cfcheck.spec.statements import path_of
from cfcheck.syntax.tree import Node, Source

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

CAUSAL = True


def features(node: Node) -> Mapping[str, Domain]:
    return {variable.name.text: _domain(variable) for variable in _variables(node)}


def declare(node: Node, context: Context) -> Causal:
    assumed = _options(node).get("noise")
    if assumed is not None:
        arguments.choice(assumed, "monotone")
    named, variables = context.space.named, _variables(node)
    parents = {named[v.name.text]: [named[parent.name.text] for parent in v.parents] for v in variables}
    places = {named[variable.name.text]: variable.place for variable in variables}
    graph = skeleton(backends.name_of(node, context), context.space, parents, backends.listed(context), places)
    tables = [_table(variable, named) for variable in variables]
    return Bayesian(graph, tables, monotone=True) if assumed else Network(graph, tables, monotone=False)


def _options(node: Node) -> dict[str, Node]:
    options = arguments.matched(node, node.children[1:], ["file", "noise"])
    if "file" not in options or options["file"].kind != "string":
        raise node.error('this needs the name of a file, as in `network("asia.bif")`')
    return options


@lru_cache(maxsize=4)
def _variables(node: Node) -> list[Variable]:
    file = _options(node)["file"]
    with file.blamed():
        return read_network(Source.read(path_of(file), limits.NETWORK_BYTES))


def _domain(variable: Variable) -> Categories:
    return BOOL if sorted(map(str.lower, variable.states)) == list(BOOL.names) else Categories(variable.states)


def _state(variable: Variable, state: str) -> Const:
    domain = _domain(variable)
    return Const(state.lower() == "true" if domain is BOOL else state, domain)


def _table(variable: Variable, named: Mapping[str, Var]) -> ConditionalTable:
    def states(own: Variable) -> list[Const]:
        return [_state(own, state) for state in own.states]

    causes = [(named[parent.name.text], states(parent)) for parent in variable.parents]
    keys = itertools.product(*(range(len(parent.states)) for parent in variable.parents))
    return ConditionalTable(
        named[variable.name.text], states(variable), causes, dict(zip(keys, variable.rows.values(), strict=True))
    )
