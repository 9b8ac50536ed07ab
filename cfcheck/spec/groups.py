"""Worlds and groups, as declarations and as the targets of queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.evaluate import derived
from cfcheck.evaluate.analysis import Gathering
from cfcheck.formula import build
from cfcheck.formula import values as ops
from cfcheck.formula.arrays import Floats, distinct_rows
from cfcheck.formula.domains import Grid, Value, encode
from cfcheck.formula.estimates import TooClose
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import literal_text, term_text, world_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import simplify
from cfcheck.formula.terms import Compare, Const, Member, Term, Var, number
from cfcheck.model.groups import NAME_TAG, Listed, Population, Sample
from cfcheck.runtime.errors import InputError
from cfcheck.spec import arguments, dummies, functions, literals
from cfcheck.spec.literals import described
from cfcheck.spec.problems import Problems, each
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.resolver import Resolver


def named_world(node: Node, context: Context) -> Points:
    name, body = node.children
    points = world(body, context)
    return Points(points.codes, {**points.tags, NAME_TAG: np.array([context.of_kind("world").index(name.text)])})


def world(node: Node, context: Context) -> Points:
    if node.kind == "row":
        table, index = node.children
        context.lookup(table, "data")
        position = literals.required_number(index)
        with index.blamed():
            return row(context, table.text, int(position) if position.denominator == 1 else -1)
    if node.kind not in ("record", "variant"):
        context.lookup(node, "world")
        return context.world(node.text)
    base, record = node.children if node.kind == "variant" else (None, node)
    values: dict[str, float] = {}

    def assign(entry: Node) -> None:
        name, feature = entry.children[0].text, arguments.feature(entry.children[0], context)
        if name in values:
            raise entry.error(f"`{name}` is given twice")
        sort = context.dummies[name].sort if name in context.dummies else feature.sort
        value = simplify(context.resolver().typed(entry.children[1], sort))
        if not isinstance(value, Const):
            raise entry.children[1].error("expected a fixed value")
        with entry.children[1].blamed():
            values[name] = code_of(value.value, name, context)

    each(record.children, assign)
    with record.blamed():
        return with_values(world(base, context).codes[0] if base else None, values, context)


def row(context: Context, table: str, index: int) -> Points:
    points = context.rows[table].points
    if not 0 <= index < len(points):
        raise InputError(f"the rows of `{table}` are numbered from 0 to {len(points) - 1}")
    return points.take(slice(index, index + 1))


def code_of(value: Value, name: str, context: Context) -> float:
    """The code of a feature's value, or of a one-hot column's."""
    if name in context.dummies:
        if value not in (0, 1):
            raise InputError(f"`{name}` is a one-hot column, so it cannot be {literal_text(value)}")
        return float(value == 1)
    feature = context.space.named[name]
    domain = feature.domain
    is_number = isinstance(domain, Grid) and isinstance(value, Fraction) and float(value) not in domain.special
    if is_number and not domain.low <= value <= domain.high:  # type: ignore[operator, union-attr]
        raise InputError(f"{literal_text(value)} is outside the range of `{feature.name}`, {described(domain)}")
    return encode(value, feature.sort)


def with_values(base: Floats | None, given: Mapping[str, float], context: Context) -> Points:
    """The world with these codes for features and one-hot columns, and otherwise those of `base`."""
    features, named = context.space.features, context.space.named
    values = {named[name]: code for name, code in given.items() if name in named}
    flags: dict[Var, dict[dummies.Dummy, bool]] = defaultdict(dict)
    for name, dummy in context.dummies.items():
        if name in given:
            flags[named[dummy.feature]][dummy] = given[name] == 1
    for feature, own in flags.items():
        if feature not in values:
            start = None if base is None else float(base[feature.index])
            values[feature] = dummies.code_from(own, feature, start, len(context.columns_of(feature.name)))
        elif not dummies.fits(own, feature, values[feature]):
            raise InputError(f"`{feature.name}` does not agree with its one-hot columns")
    if base is None and (lacking := [f"`{feature.name}`" for feature in features if feature not in values]):
        raise InputError(
            f"this world lacks {', '.join(lacking[:8])}{' and more' * (len(lacking) > 8)}",
            hint="give every feature; for partial knowledge write `group g = all where …`",
        )
    codes = np.empty(len(features)) if base is None else base.copy()
    codes[[feature.index for feature in values]] = list(values.values())
    return Points(codes[None, :])


def lawful(points: Points, context: Context) -> Points:
    for constraint in context.space.constraints:
        if not context.judge.truth(constraint, Frame(points)).all():
            raise InputError(f"this world breaks the constraint `{term_text(constraint, context.names)}`")
    return points


def alone_in_group(points: Points) -> Listed:
    return Listed.of("world", Sample.evenly(points))


def declared(node: Node, context: Context) -> Population:
    name = node.children[0]
    match node.kind:
        case "world":
            return alone_in_group(context.world(name.text))
        case "data":
            return Listed.of("row", context.rows[name.text])
        case "group":
            _, written, using = node.children
            if using:
                context.lookup(using, "closeness")
            return target(written, context.resolver(using.text if using else None))
    population = context.closeness(name.text).population
    if population is None:
        raise InputError(f"`{name.text}` is not a group: a closeness is one only if it says which worlds can occur")
    return population


def target(node: Node, resolver: Resolver) -> Population:
    base, condition = node.children
    group = _base(base, resolver)
    if not condition:
        return group
    formula = functions.of_one_world(resolver.formula(condition), condition, "where")
    return derived.where(group, formula, resolver.context.judge)


def membership(node: Node, context: Context) -> Term:
    name = node.children[0].text
    if node.kind == "world":
        codes = context.world(name).codes[0].tolist()
        term = build.conjunction(build.has_code(feature, codes[feature.index]) for feature in context.space.features)
        return context.called(term, name) if len(codes) > 1 else term
    group, conditions = derived.unfiltered(context.group(name))
    if group is context.everything:
        return context.called(build.conjunction(map(derived.alone, conditions)), name)
    return Member(name, context.space.features)


def weights_in(population: Population, points: Points, context: Context) -> Rationals:
    """The weight that a described population gives to each of these worlds."""
    first, kind = distinct_rows(points.codes)
    features = context.space.features
    descriptions = [build.conjunction(build.has_code(f, r[f.index]) for f in features) for r in points.codes[first]]
    weights = ops.concatenate([population.weight(description, context.judge) for description in descriptions])
    if not isinstance(weights, Rationals):
        raise TooClose
    return weights.take(kind)


def check_worlds(context: Context, problems: Problems) -> None:
    """Hold the named worlds, the rows and the measure against the rest of the spec."""
    judge = context.judge
    for name in context.of_kind("world"):
        with problems.at(context.nodes[name].children[0]):
            lawful(context.world(name), context)
    for name, sample in context.rows.items():
        for constraint, node in context.constraints.items():
            with problems.at(node):
                if (broken := ~judge.truth(constraint, Frame(sample.points))).any():
                    place = context.data[name].table.place(int(broken.argmax()))
                    raise InputError(f"this row breaks the constraint `{term_text(constraint, context.names)}`", place)
    for node in [statement for statement in context.statements if statement.kind == "measure"][:1]:
        with problems.at(node):
            _check_measure(context)


def _check_measure(context: Context) -> None:
    if context.all is not context.everything and not isinstance(context.all, Listed):
        raise InputError(f"`{context.default_closeness}` already weighs the worlds, so there can be no measure")
    if (measure := context.space.measure) is None:
        return
    steps, judge = context.everything.steps, context.judge
    if (wrong := steps.find(build.negation(Compare(">=", measure, number(0))), judge)) is not None:
        raise InputError(f"the measure is negative at {world_text(context.space.world(wrong.codes[0]))}")
    if steps.find(Compare(">", measure, number(0)), judge) is None:
        raise InputError("the measure is 0 at every world")


def _base(node: Node, resolver: Resolver) -> Population:
    context = resolver.context
    if node.kind == "name":
        if node.text != "all":
            context.lookup(node, "world", "group", "data", "closeness")
        with node.blamed():
            return context.group(node.text)
    if node.kind != "call":
        return alone_in_group(lawful(world(node, context), context))
    head, *given = node.children
    if not given or (head.text == "counterparts" and len(given) != 2):
        raise node.error("expected a world or a group and then a formula, as in counterparts(eve, income = 100)")
    base = _base(given[0], resolver)
    if head.text == "counterparts":
        antecedent = resolver.antecedent(given[1])
        context.check_antecedent(antecedent, resolver.closeness, given[1])
        return derived.counterparts(base, antecedent, resolver.closeness, context.judge)
    call = functions.analysis(node, given[1:], resolver)

    def gathered(_: object) -> Sample:
        focus = base.sample(None, context.judge).points
        if len(focus) != 1:
            raise given[0].error(f"`{head.text}` is taken at one world")
        (finding,) = ops.items(context.judge.values(call, Frame(focus)), call.sort)
        if not isinstance(finding, Gathering):
            raise head.error(f"`{head.text}` does not give a group")
        return finding.members(context.judge)

    return Listed("world", gathered)
