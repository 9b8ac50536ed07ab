"""`diagram(GROUP, {z -> x, x -> y, x <-> y}, assume: {…})`: every SCM with this graph and this distribution."""

from __future__ import annotations

import itertools
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.closeness.partial.closeness import Diagram, districts, observe
from cfcheck.closeness.partial.models import Models
from cfcheck.closeness.partial.polynomials import Condition, Polynomial, Ratio
from cfcheck.closeness.partial.region import Region
from cfcheck.closeness.scm.skeleton import skeleton
from cfcheck.explain.causal.probabilities import as_chance
from cfcheck.formula import build
from cfcheck.formula.arrays import distinct_rows
from cfcheck.formula.domains import NUMBER, decode
from cfcheck.formula.points import Points
from cfcheck.formula.printer import literal_text
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import TRUE, Chance, Compare, Const, Math, Not, Term, Trait, Var, number
from cfcheck.model.groups import Sample
from cfcheck.runtime import limits
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.spec import arguments, backends
from cfcheck.spec.problems import each
from cfcheck.syntax.quoting import quote_name
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context

CAUSAL = True


def declare(node: Node, context: Context) -> Diagram:
    options = arguments.matched(node, node.children[1:], ["group", "graph", "assume"])
    if "group" not in options or "graph" not in options or options["graph"].kind != "set":
        raise node.error("this needs a group and a graph, as in `diagram(trial, {z -> x, x -> y, x <-> y})`")
    parents, confounded = _graph(options["graph"], context)
    values = {feature.index: _values(feature, options["graph"], context) for feature in parents}
    places = dict.fromkeys(parents, options["graph"].place)
    model = skeleton(backends.name_of(node, context), context.space, parents, backends.listed(context), places)
    diagram = Diagram(Models(model, parents, districts(values, confounded)), _worlds(options["group"], values, context))
    observe(diagram.models, diagram.chances)
    _require_model(diagram, node, "no model has this graph and this distribution")
    if assumed := options.get("assume"):
        for premise in assumed.members:
            for condition in _conditions(premise, diagram, context):
                diagram.models.assume(condition)
            _require_model(diagram, premise, "no model has the graph, the distribution and the premises so far")
    return diagram


def _graph(edges: Node, context: Context) -> tuple[dict[Var, list[Var]], list[tuple[int, int]]]:
    parents: dict[Var, list[Var]] = {}
    confounded = []
    for edge in edges.children:
        ends = edge.children if edge.kind in ("implies", "iff") else (edge,)
        if any(end.kind != "name" for end in ends):
            raise edge.error("expected `a -> b`, `a <-> b` or the name of a feature")
        features = each(ends, lambda end: arguments.feature(end, context))
        parents |= {feature: [] for feature in features if feature not in parents}
        for cause, effect in itertools.pairwise(features):
            if cause is effect:
                raise edge.error("an edge joins two different features")
            if edge.kind == "iff":
                confounded.append((cause.index, effect.index))
            elif cause not in parents[effect]:
                parents[effect].append(cause)
    if lacking := [f"`{feature.name}`" for feature in context.space.features if feature not in parents]:
        raise edges.error(
            f"the graph lacks {', '.join(lacking[:8])}{' and more' * (len(lacking) > 8)}",
            "give every feature its edges, name one that has none alone, or leave a column out with `except`",
        )
    return parents, confounded


def _values(feature: Var, graph: Node, context: Context) -> list[float]:
    if feature.name in context.listed:
        return sorted(map(float, context.listed[feature.name]))
    if feature.index in context.space.real or feature.domain.size > limits.DIAGRAM_VALUES:
        raise graph.error(
            f"`{feature.name}` has more than the {limits.DIAGRAM_VALUES} values that a feature of a diagram may have",
            f"group them in the table, or declare them, as in `feature {quote_name(feature.name)} : 0..3`",
        )
    return feature.domain.at(np.arange(feature.domain.size)).tolist()  # type: ignore[no-any-return]


def _worlds(name: Node, values: dict[int, list[float]], context: Context) -> Sample:
    """The group's distinct worlds of positive weight."""
    if (name.kind, name.text) != ("name", "all"):
        context.lookup(name, "group", "data", "closeness")
    elif not any(statement.kind == "measure" for statement in context.statements):
        raise name.error("`all` has no distribution here", "name a data group, or declare `measure by …`")
    group = context.everything if name.text == "all" else context.group(name.text)
    group.require_weights()
    sample = group.sample(None, context.judge)
    sample = sample.take(np.flatnonzero(sample.weights.num))
    if not len(sample):
        raise name.error(f"`{name.text}` has no member of positive weight")
    first, kind = distinct_rows(sample.points.codes)
    codes = sample.points.codes[first]
    for index, own in values.items():
        if len(odd := np.setdiff1d(codes[:, index], own)):
            feature = context.space.features[index]
            raise name.error(
                f"a member has {literal_text(decode(odd[0], feature.sort))} for `{feature.name}`, and a diagram takes "
                "only the steps of a domain",
                "leave such members out with a `group … where`",
            )
    return Sample(Points(codes), sample.weights.totals(kind, len(first)))


def _conditions(premise: Node, diagram: Diagram, context: Context) -> list[Condition]:
    """A formula without probabilities is assumed of every individual. `P(φ | χ) = c` is `P(φ and χ) = c * P(χ)`."""
    models, resolver = diagram.models, context.resolver(diagram.model.name)

    def linear(term: Term) -> Ratio:
        match simplify(term) if not term.has(Trait.MODAL) else as_chance(term) or term:
            case Const(Fraction() as value):
                return Ratio(Polynomial.number(value))
            case Chance(body, given):
                above, below = models.total(build.conjunction([given, body])), models.settled(models.total(given))
                return Ratio(above * Polynomial.number(1 / below.constant)) if below.constant else Ratio(above, below)
            case Math("+" | "-" | "*" as operation, terms):
                return reduce({"+": Ratio.plus, "-": Ratio.minus, "*": Ratio.times}[operation], map(linear, terms))
        raise premise.error("a premise compares sums of probabilities, as in `P(x □→ y) = 0.49`")

    formula, conditions = resolver.formula(premise), []
    try:
        if not formula.has(Trait.PROBABILITY):
            formula = Compare("=", Chance(Not(replace(resolver, drawing=True).formula(premise)), TRUE), number(0))
        for part in build.conjuncts(formula):
            if not (isinstance(part, Compare) and part.left.sort is NUMBER and part.relation in ("=", "<=", ">=")):
                raise premise.error("a premise compares probabilities by `=`, `<=` or `>=`")
            gap = linear(part.left).minus(linear(part.right)).above
            conditions.append(Condition(-gap if part.relation == "<=" else gap, "=" if part.relation == "=" else ">="))
    except Declined as error:
        raise premise.error(f"this cannot be a premise: {error.reason}") from None
    return [Condition(models.settled(left) if len(left.districts) > 1 else left, sign) for left, sign in conditions]


def _require_model(diagram: Diagram, node: Node, problem: str) -> None:
    models = diagram.models
    try:
        is_possible = all(district.is_possible() for district in models.districts)
        if not is_possible or (models.premises and Region(models, ()).some() is None):
            raise InputError(problem, node.place)
        if not all(district.shared for district in models.districts):
            raise Declined("its hidden causes form a chain")
    except Declined as error:
        diagram.caveat = f"it is not proved that `{diagram.model.name}` has any model: {error.reason}"
