"""`network("file.bif")`: a Bayesian network as an SCM in which one noise per variable picks its state.

That is the monotone assumption. Without it the same model stands in for every other with these tables where they are
sure to agree. Any other question is taken over all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from cfcheck.closeness.partial.closeness import Network
from cfcheck.closeness.partial.districts import District
from cfcheck.closeness.partial.models import Models, skeleton
from cfcheck.closeness.partial.polynomials import Cell
from cfcheck.closeness.scm.bif import Variable, read_network
from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.closeness.scm.tables import Table
from cfcheck.formula.domains import BOOL, Categories, Domain, encode
from cfcheck.formula.terms import Const, Var
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.spec import arguments, backends
from cfcheck.spec.statements import path_of
from cfcheck.syntax.tree import Node, Source
from cfcheck.weigh.circuit import Input

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

CAUSAL = True


def features(node: Node) -> Mapping[str, Domain]:
    return {variable.name.text: _domain(variable) for variable in _variables(node)}


def declare(node: Node, context: Context) -> Causal:
    assumed = _options(node).get("noise")
    if assumed is not None:
        arguments.choice(assumed, "monotone")
    named = context.space.named
    noises: list[Input] = []
    equations = []
    for variable in _variables(node):
        table = _table(variable, named)
        noise, term = table.mechanism(len(named) + len(noises))
        noises.append(noise)
        equations.append(Equation(table.feature, term, variable.place, certain=None if assumed else table.certain()))
    model = CausalModel(backends.name_of(node, context), context.space, noises, equations, backends.listed(context))
    return Causal(model) if assumed else Network(model, partial(_models, model, _variables(node)))


def _models(model: CausalModel, variables: list[Variable]) -> Models:
    """Each variable is a district, of which each row of its table gives one response's chances."""
    named, districts = model.space.named, []
    if not model.generates_worlds:
        raise Declined("where tables leave the model open, the network must have every feature")
    for place, variable in enumerate(variables):
        feature = named[variable.name.text]
        district = District({feature.index: [_code(variable, state) for state in variable.states]})
        for key, row in variable.rows.items():
            cell = Cell(place, feature.index, tuple(map(_code, variable.parents, key)))
            for code, chance in zip(district.values[feature.index], row, strict=True):
                district.known[frozenset([(cell, code)])] = chance
        districts.append(district)
    parents = {named[v.name.text]: [named[parent.name.text] for parent in v.parents] for v in variables}
    return Models(skeleton(model.name, model.space, parents, list(model.listed.values()), None), parents, districts)


def _code(variable: Variable, state: str) -> float:
    constant = _state(variable, state)
    return encode(constant.value, constant.sort)


def _options(node: Node) -> dict[str, Node]:
    options = arguments.matched(node, node.children[1:], ["file", "noise"])
    if "file" not in options or options["file"].kind != "string":
        raise node.error('this needs the name of a file, as in `network("asia.bif")`')
    return options


@lru_cache(maxsize=4)
def _variables(node: Node) -> list[Variable]:
    file = _options(node)["file"]
    try:
        return read_network(Source.read(path_of(file)))
    except InputError as error:
        raise error.at(file.place) from None


def _domain(variable: Variable) -> Categories:
    return BOOL if sorted(map(str.lower, variable.states)) == list(BOOL.names) else Categories(variable.states)


def _state(variable: Variable, state: str) -> Const:
    domain = _domain(variable)
    return Const(state.lower() == "true" if domain is BOOL else state, domain)


def _table(variable: Variable, named: Mapping[str, Var]) -> Table:
    def states(own: Variable) -> list[Const]:
        return [_state(own, state) for state in own.states]

    causes = [(named[parent.name.text], states(parent)) for parent in variable.parents]
    keys = itertools.product(*(range(len(parent.states)) for parent in variable.parents))
    return Table(
        named[variable.name.text], states(variable), causes, dict(zip(keys, variable.rows.values(), strict=True))
    )
