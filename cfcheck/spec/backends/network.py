"""`network("file.bif")`: a Bayesian network as an SCM in which one noise per variable picks its state.

The noise is a point of the unit interval, and each row of a table divides that interval among the states in
their order. That is the monotone assumption. Without it the same model stands in for every other with these
tables where they are sure to agree. Any other question is taken over all of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.closeness.partial.closeness import Network
from cfcheck.closeness.partial.districts import District
from cfcheck.closeness.partial.models import Models, skeleton
from cfcheck.closeness.partial.polynomials import Cell
from cfcheck.closeness.scm.bif import Row, Variable, read_network
from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, Categories, Domain, Grid, encode
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import FALSE, TRUE, Compare, Const, If, Term, Var, number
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
        noise, term = _mechanism(variable, len(named) + len(noises), named)
        noises.append(noise)
        certain = None if assumed else _by_row(variable, named, lambda row: TRUE if 1 in row else FALSE)
        equations.append(Equation(named[variable.name.text], term, variable.place, certain=certain))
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
            district.known |= {
                frozenset([(cell, c)]): p for c, p in zip(district.values[feature.index], row, strict=True)
            }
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


def _mechanism(variable: Variable, index: int, named: Mapping[str, Var]) -> tuple[Input, Term]:
    """The noise counts the stretches into which all the rows together cut the unit interval."""
    cuts = sorted({Fraction(0), *(cut for row in variable.rows.values() for cut in itertools.accumulate(row))})
    place = {cut: count for count, cut in enumerate(cuts)}
    noise = Var(index, f"noise of {variable.name.text}", Grid.counting(len(cuts) - 1))

    def end(count: int, row: Row) -> Term:
        return number(place[sum(row[:count], Fraction(0))])

    term: Term = _state(variable, variable.states[-1])
    for count in reversed(range(1, len(variable.states))):
        bound = _by_row(variable, named, partial(end, count))
        term = build.choice(Compare("<", noise, bound), _state(variable, variable.states[count - 1]), term)
    # A parent that changes no chance may still change what happens in one world, so the term must read it.
    for parent in variable.parents if any(1 not in row for row in variable.rows.values()) else ():
        if (feature := named[parent.name.text]).index not in term.reads:
            term = If(build.has_code(feature, 0), term, term)
    lengths = Rationals.of(high - low for low, high in itertools.pairwise(cuts))
    return Input(noise, np.arange(len(lengths)), lengths), term


def _by_row(
    variable: Variable, named: Mapping[str, Var], leaf: Callable[[Row], Term], key: tuple[str, ...] = ()
) -> Term:
    """A term that looks up the row for the parents' states, and is what `leaf` makes of it."""
    if len(key) == len(variable.parents):
        return leaf(variable.rows[key])
    parent = variable.parents[len(key)]
    *others, last = parent.states
    term = _by_row(variable, named, leaf, (*key, last))
    for state in reversed(others):
        test = Compare("=", named[parent.name.text], _state(parent, state))
        term = build.choice(test, _by_row(variable, named, leaf, (*key, state)), term)
    return term
