"""`scm { noise u ~ bernoulli(0.7)  a := u  b := 2 * x + residual  c := fit(a, b) }`."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.fitting import fitted, tabulated, without_residual
from cfcheck.closeness.scm.model import CausalModel, Equation
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, NUMBER, Domain, Grid, Value, encode
from cfcheck.formula.printer import value_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Compare, Const, If, Term, Var
from cfcheck.runtime import limits
from cfcheck.runtime.errors import did_you_mean
from cfcheck.spec import arguments, backends, literals
from cfcheck.spec.problems import each
from cfcheck.syntax.tree import Node
from cfcheck.weigh import normal
from cfcheck.weigh.circuit import Input
from cfcheck.weigh.tables import ANY_NUMBER

if TYPE_CHECKING:
    from cfcheck.spec.context import Context
    from cfcheck.spec.resolver import Resolver

CAUSAL = True


def declare(node: Node, context: Context) -> Causal:
    lines = {kind: [line for line in node.children if line.kind == kind] for kind in ("noise", "equation")}
    for kind, problem in (("noise", "is declared twice"), ("equation", "has two equations")):
        named: set[str] = set()
        for name in (line.children[0] for line in lines[kind]):
            if name.text in named:
                raise name.error(f"`{name.text}` {problem}")
            named.add(name.text)

    width = len(context.space.features)
    noises = each(enumerate(lines["noise"], width), lambda pair: _noise(*pair, context))
    local: dict[str, Term] = {noise.variable.name: noise.variable for noise in noises}
    residual = Var(width + len(noises), "residual", ANY_NUMBER)
    if residual.name not in context.space.named:
        local.setdefault(residual.name, residual)
    resolver = replace(context.resolver(), locals=local, calls={"fit": _misplaced_fit})
    equations = each(lines["equation"], lambda line: _equation(line, resolver, residual, noises))
    return Causal(
        CausalModel(backends.name_of(node, context), context.space, noises, equations, backends.listed(context))
    )


def _noise(index: int, line: Node, context: Context) -> Input:
    name, law = line.children
    if name.text in context.space.named or name.text in context.of_kind("define", "classifier"):
        raise name.error(f"`{name.text}` is already declared", "give the noise a name of its own")
    resolver = context.resolver()
    if law.kind == "record":
        keys = tuple(entry.children[0] for entry in law.children)
        chances = [_chance(entry.children[1], resolver) for entry in law.children]
        if sum(chances) != 1:
            raise law.error(
                f"the chances of `{name.text}` sum to {value_text(sum(chances))}, not to 1",
                "numbers are exact, so write a third as `1/3`",
            )
        return _table(index, name.text, replace(law, kind="set", children=keys), chances)

    kind, *given = law.children
    if kind.text == "normal":
        return _normal(index, name.text, law, resolver)
    if kind.text not in ("bernoulli", "uniform"):
        known = "write `bernoulli(p)`, `uniform(0..9)`, `normal(0, 1)` or a table such as `{1: 0.4, 2: 0.6}`"
        raise kind.error(
            f"unknown distribution `{kind.text}`", did_you_mean(kind.text, ["bernoulli", "uniform", "normal"]) or known
        )
    if len(given) != 1:
        raise law.error(f"`{kind.text}` takes one argument")
    (argument,) = given
    if kind.text == "bernoulli":
        chance = _chance(argument, resolver)
        return _weighted(Var(index, name.text, BOOL), {False: 1 - chance, True: chance})
    if argument.kind == "set" and argument.children:
        return _table(index, name.text, argument, [Fraction(1, len(argument.children))] * len(argument.children))
    if argument.kind != "range":
        raise argument.error("expected a range such as `0..9`, or a set of values")
    domain = literals.domain(argument)
    return Input(Var(index, name.text, domain), range(domain.size), each=Fraction(1, domain.size))


def _normal(index: int, name: str, law: Node, resolver: Resolver) -> Input:
    _, *given = law.children
    if len(given) not in (2, 3) or [part.kind == "range" for part in given] != [False, False, True][: len(given)]:
        raise law.error(
            "`normal` takes a mean, a standard deviation and perhaps a grid",
            "write `normal(0, 1)` or `normal(0, 1, -4..4 step 0.1)`",
        )
    mean, deviation = map(resolver.constant, given[:2])
    if deviation <= 0:
        raise given[1].error("a standard deviation is above 0")
    grid = literals.domain(given[2]) if given[2:] else literals.checked(normal.grid_for(mean, deviation), law)
    assert isinstance(grid, Grid)
    if grid.size > limits.NORMAL_VALUES:
        raise law.error(f"a normal noise has at most {limits.NORMAL_VALUES:,} values", "take coarser steps")
    return normal.discretised(Var(index, name, grid), grid, mean, deviation)


def _chance(node: Node, resolver: Resolver) -> Fraction:
    chance = resolver.constant(node)
    if not 0 <= chance <= 1:
        raise node.error("a probability is between 0 and 1", "for a percentage, write `%`")
    return chance


def _table(index: int, name: str, listed: Node, chances: list[Fraction]) -> Input:
    keys = listed.children
    domain: Domain
    values: list[Value]
    if all(key.kind == "truth" for key in keys):
        domain, values = BOOL, [key.text in ("true", "⊤") for key in keys]
    else:
        domain = literals.domain(listed)
        values = list(map(literals.number_in if domain.sort is NUMBER else literals.category_in, keys))
    table: dict[Value, Fraction] = {}
    for key, value, chance in zip(keys, values, chances, strict=True):
        if value in table:
            raise key.error(f"`{key.written}` is listed twice")
        table[value] = chance
    return _weighted(Var(index, name, domain), table)


def _weighted(variable: Var, chances: dict[Value, Fraction]) -> Input:
    codes = {encode(value, variable.sort): chance for value, chance in chances.items() if chance}
    positions = [variable.domain.between(code, code).start for code in sorted(codes)]
    return Input(variable, np.array(positions), Rationals.of(codes[code] for code in sorted(codes)))


def _equation(line: Node, resolver: Resolver, residual: Var, noises: list[Input]) -> Equation:
    """A fitted table adds a noise of its own."""
    name, body = line.children
    context = resolver.context
    feature = arguments.feature(name, context)
    is_fit = body.kind == "call" and body.children[0].text == "fit"
    is_added = body.kind == "sum" and any(resolver.locals.get(part.text) is residual for part in body.children)
    if feature.sort is not NUMBER and is_added:
        raise body.error(
            f"only a number has a residual, and `{feature.name}` is not one",
            "write its equation with a noise, or leave it as a root",
        )
    with body.blamed():
        if is_fit:
            return Equation(feature, _fit(body, feature, context, noises), line.place, residual=feature.sort is NUMBER)
        term = resolver.plain(body, "an equation", feature.sort)
        if residual.index not in term.reads:
            return Equation(feature, term, line.place)
        term = without_residual(term, residual)
    if max(term.reads, default=0) >= len(context.space.features):
        raise body.error("an equation with `residual` cannot also read a noise, since no world could tell them apart")
    return Equation(feature, term, line.place, residual=True)


def _fit(call: Node, feature: Var, context: Context, noises: list[Input]) -> Term:
    if not context.rows:
        raise call.error("`fit` needs data", 'declare it, as in `data people = "people.csv"`')
    data, given = next(iter(context.rows.values())), [node for node in call.children[1:] if node.kind != "option"]
    options = [node for node in call.children[1:] if node.kind == "option"]
    assumed = arguments.matched(call, options, [] if feature.sort is NUMBER else ["noise"]).get("noise")
    causes = each(given, lambda node: context.resolver().plain(node, "an argument of `fit`"))
    if not causes or any(feature.index in cause.reads for cause in causes):
        raise call.error(f"`fit` takes the causes of `{feature.name}`: at least one, and not `{feature.name}` itself")
    if feature.sort is NUMBER:
        return fitted(feature, causes, data)
    if assumed is None:
        raise call.error(
            f"only a number has a residual, and `{feature.name}` is not one: the data do not say how its noise acts",
            "name an assumption, as in `fit(…, noise: monotone)`, or use a `diagram` and ask for `bounds`",
        )
    arguments.choice(assumed, "monotone")
    noise, term = tabulated(feature, causes, data).mechanism(len(context.space.features) + len(noises))
    noises.append(noise)
    # An empty cause picks no row of the table.
    absent = build.disjunction(Compare("=", cause, Const(None, cause.sort)) for cause in causes)
    return If(absent, Const(None, feature.sort), term)


def _misplaced_fit(node: Node, _: Resolver) -> Term:
    raise node.error("`fit(…)` must be the whole right-hand side of its equation")
