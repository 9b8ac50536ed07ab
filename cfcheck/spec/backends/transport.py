"""`transport(POPULATION, cost: NORM, from: χ)`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from cfcheck.closeness.transport.closeness import Transport
from cfcheck.formula.terms import Term, Trait
from cfcheck.search.cost import Cost
from cfcheck.spec import arguments
from cfcheck.spec.backends import norms
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context


def declare(node: Node, context: Context) -> Transport:
    options = arguments.matched(node, node.children[1:], ["population", "cost", "from"])
    if "population" not in options:
        raise node.error("transport needs a population, as in transport(people)")
    population = options["population"]
    if (population.kind, population.text) != ("name", "all"):
        context.lookup(population, "group", "data", "closeness")
    cost = _cost(options["cost"], context) if "cost" in options else None
    start = _start(options["from"], context) if "from" in options else None
    # The group is looked up later, since its own declaration may use the default closeness, which may be this one.
    return Transport(context.space, partial(context.group, population.text), cost, start)


def _cost(node: Node, context: Context) -> Cost:
    cost = None
    if node.kind == "name":
        context.lookup(node, "closeness")
        cost = context.closeness(node.text).cost
    elif node.kind == "call" and node.children[0].text in (*norms.POWERS, "metric"):
        cost = norms.declare(node, context).cost
    if cost is None:
        raise node.error("expected a norm: l0(), l1(), l2(), linf(), metric(…) or the name of one")
    return cost


def _start(node: Node, context: Context) -> Term:
    start = context.resolver().formula(node)
    if start.has(Trait.ARROW | Trait.PROBABILITY):
        raise node.error("`from` cannot hold arrows or probabilities")
    return start
