"""Calls: the built-in functions, the probability operators, and analyses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from cfcheck.evaluate.derived import alone
from cfcheck.evaluate.drawing import drawing_only_values, drawn_arrows
from cfcheck.evaluate.extremes import SIGNS, is_extreme
from cfcheck.evaluate.statistics import is_statistic
from cfcheck.explain import HOMES, find_analysis
from cfcheck.formula import build
from cfcheck.formula import terms as t
from cfcheck.formula.domains import BOOL, FINDING, NUMBER, Categories, Sort
from cfcheck.formula.operators import OPERATORS
from cfcheck.formula.printer import Verbatim
from cfcheck.formula.rewrite import mentioned, subterms
from cfcheck.formula.terms import Term, Trait
from cfcheck.runtime.errors import did_you_mean
from cfcheck.spec import arguments, macros
from cfcheck.spec.problems import each
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.spec.resolver import Resolver

# Each built-in function: its arguments, and what it is. One in brackets is optional, and `…` stands for any more.
BUILT_IN: dict[str, tuple[str, str]] = {
    "old": ("term", "The value at the point that the innermost arrow left from."),
    "same": ("feature, …", "These features keep their old values."),
    "only": ("[feature], …", "All other features keep their old values."),
    "changes": ("", "How many features have changed."),
    "whenever": ("formula, formula", "The second holds wherever the first does, changing only what the first names."),
    "had": ("formula, term", "The term's value at the counterpart for the formula."),
    "P": ("formula", "The chance of a formula, when a member is drawn and each antecedent draws a counterpart."),
    "share": ("formula", "The weight of the members at which a formula is true."),
    "mean": ("number", "The weighted mean of a number."),
    "median": ("number", "The weighted median of a number."),
    "count": ("finding", "The size of what an analysis found."),
    "score": ("classifier, label", "A trained model's probability of a label."),
    **{name: (operator.arguments, operator.summary) for name, operator in OPERATORS.items() if operator.summary},
}


def call(node: Node, expected: Sort | None, resolver: Resolver) -> Term:
    head, *given = node.children
    name, context = head.text, resolver.context
    if name in resolver.calls:
        return resolver.calls[name](node, resolver)
    if name not in BUILT_IN:
        found = analysis(node, given, resolver)
        return _drawn(found, node, resolver) if resolver.drawing and name in ("cause", "responsibility") else found
    declared = BUILT_IN[name][0].split()
    fewest, open_ended = sum(word[0].isalpha() for word in declared), "…" in declared
    if len(given) < fewest or (len(given) > len(declared) and not open_ended):
        wanted = f"{'at least ' * open_ended}{fewest} argument{'s' * (fewest != 1)}"
        raise node.error(f"`{name}` takes {wanted}")
    if name in ("old", "same", "only", "changes") and (not resolver.trail or resolver.letters is not None):
        raise head.error(
            f"`{name}` has no world to compare with here", "use it in an arrow, `whenever`, a goal or a metric"
        )

    match name:
        case "old":
            body = replace(resolver, trail=resolver.trail[:-1], drawing=False).term(given[0], expected)
            if resolver.drawing and body.has(Trait.ARROW):
                raise node.error("inside P, `old` cannot hold an arrow")
            return t.Old(body)
        case "same" | "only":
            listed = dict.fromkeys(each(given, lambda part: arguments.feature(part, context)))
            kept = [feature for feature in context.space.features if (feature in listed) == (name == "same")]
            return t.Keep(tuple(kept), frozenset(feature.index for feature in listed))
        case "changes":
            return t.Changes(context.space.features)
        case "whenever":
            antecedent = resolver.antecedent(given[0])
            consequent = of_one_world(resolver.inside().formula(given[1]), given[1], name)
            return t.Whenever(antecedent, consequent, mentioned(antecedent))
        case "had":
            return _had(node, given[0], given[1], expected, resolver)
        case "P" | "share" | "mean" | "median":
            return _statistic(name, node, given[0], resolver)
        case "count":
            return t.Count(resolver.typed(given[0], FINDING))
        case "score":
            return _score(given[0], given[1], resolver)
        case "rank":
            ranked = resolver.term(given[0])
            if not (isinstance(ranked.sort, Categories) and ranked.sort.ordered):
                raise given[0].error("only an ordered value has a rank")
            return t.Math(name, (ranked,))
    return t.Math(name, tuple(each(given, lambda part: resolver.typed(part, NUMBER))))


def chance(node: Node, resolver: Resolver, body: Callable[[Resolver], Term], given: Callable[[Resolver], Term]) -> Term:
    if resolver.drawing:
        raise node.error("a probability is not allowed inside P")
    inner = replace(_at_one_member(resolver), drawing=True)
    outcome, condition = body(inner), given(inner)
    if outcome.has(Trait.PROBABILITY) or condition.has(Trait.PROBABILITY):
        raise node.error("a probability is not allowed inside P")
    return _lifted_chance(resolver, outcome, condition)


def of_one_world(formula: Term, node: Node, place: str) -> Term:
    """The formula, unless it has a statistic that draws nothing, and so must have been meant of a group."""
    for part in subterms(formula, lambda term: term.leaves_point or isinstance(term, t.Old) or is_statistic(term)):
        is_unchanged = is_extreme(part) and len(part.children) == 1
        if is_unchanged or (isinstance(part, t.Chance | t.Average) and not drawn_arrows(part.children[0])):
            raise node.error(
                f"`{place}` reads each member alone, so this would not be a figure of the group",
                "compare it outside, as in `x > mean(x) -> …`, or write `old(mean(x))` in a consequent",
            )
    return formula


def analysis(node: Node, given: list[Node], resolver: Resolver) -> t.Call:
    head = node.children[0]
    found = find_analysis(head.text) if resolver.letters is None else None
    if found is None:
        known = [*BUILT_IN, *resolver.calls, *macros.defined(node, resolver.context), *HOMES]
        raise head.error(f"unknown function `{head.text}`", did_you_mean(head.text, known))
    if found.of_group and resolver.trail and resolver.trail[-1].antecedent is not None:
        raise node.error(f"`{found.name}` is about the query's group, so it cannot follow an arrow")
    if found.name in SIGNS:
        values = _of_extreme(node, given, resolver)
    else:
        values = arguments.bind(node, given, found.parameters, resolver)
    return t.Call(found.name, tuple(values.items()), resolver.closeness, found.sort, found.of_group)


def _drawn(found: t.Call, node: Node, resolver: Resolver) -> Term:
    from cfcheck.explain.causal.drawn import inside_chance

    context = resolver.context
    return context.called(inside_chance(found, context.closeness(found.closeness)), Verbatim(node.one_line))


def _of_extreme(node: Node, given: list[Node], resolver: Resolver) -> dict[str, Term | None]:
    """The arguments of `greatest` or `least`. With `whenever`, the number is read after a change, and may use `old`."""
    nodes = arguments.matched(node, given, ["number", "whenever"])
    if "number" not in nodes:
        raise node.error("this needs `number`, a term")
    member = replace(resolver, trail=(), drawing=False)
    change = member.antecedent(nodes["whenever"]) if "whenever" in nodes else None
    number = (member if change is None else member.inside()).typed(nodes["number"], NUMBER)
    return {"number": of_one_world(number, nodes["number"], node.children[0].text), "whenever": change}


def _had(node: Node, supposed: Node, value: Node, expected: Sort | None, resolver: Resolver) -> Term:
    if resolver.letters is not None:
        raise node.error("a logic has no values, so it has no `had`", "write `□→`")
    antecedent = resolver.antecedent(supposed)
    resolver.context.check_antecedent(antecedent, resolver.closeness, supposed)
    term = replace(resolver.inside(), drawing=resolver.drawing).term(value, expected)
    if term.has(Trait.PROBABILITY):
        raise value.error("`had` cannot hold a figure of the group", "put it outside, as in `mean(had(…))`")
    if term.sort is FINDING:
        raise value.error("`had` cannot hold the result of an analysis", "ask at the group of `counterparts(…)`")
    return t.Had(antecedent, build.truth_of(term) if term.sort == BOOL else term, resolver.closeness)


def _statistic(name: str, node: Node, argument: Node, resolver: Resolver) -> Term:
    body, condition = argument.children if argument.kind == "given" else (argument, None)
    if name == "P":
        return chance(
            node, resolver, lambda r: r.formula(body), lambda r: r.formula(condition) if condition else t.TRUE
        )
    if resolver.drawing:
        raise node.error(f"`{name}` is not allowed inside P")
    inner = _at_one_member(resolver)
    given = inner.formula(condition) if condition else t.TRUE
    if name == "share":
        return _lifted_chance(resolver, t.Alone(inner.formula(body)), alone(given))
    value, given = drawing_only_values(inner.typed(body, NUMBER)), drawing_only_values(given)
    observed = t.Observe(build.choice(build.free_of_special(value), value, t.Const(None, NUMBER)), given)
    return _lifted(resolver, lambda moved: t.Average(name, moved(observed)))


def _at_one_member(resolver: Resolver) -> Resolver:
    return replace(resolver, trail=tuple(replace(step, antecedent=None) for step in resolver.trail))


def _lifted_chance(resolver: Resolver, body: Term, given: Term) -> Term:
    return _lifted(resolver, lambda moved: t.Chance(moved(body), t.TRUE if given is t.TRUE else moved(given)))


def _lifted(resolver: Resolver, statistic: Callable[[Callable[[Term], Term]], Term]) -> Term:
    """In a consequent, a statistic reads the whole group's counterparts.

    So `ψ □→ … P(φ) …` becomes `ψ □→ … old(P(ψ □→ φ)) …`, and the evaluator needs no moving group.
    """
    path = []
    for step in reversed(resolver.trail):
        if step.antecedent is None:
            break
        path.append((step.antecedent, step.closeness))

    def moved(term: Term) -> Term:
        for antecedent, closeness in path:
            term = t.Would(antecedent, term, closeness)
        return term

    term = statistic(moved)
    for _ in path:
        term = t.Old(term)
    return term


def _score(classifier: Node, label: Node, resolver: Resolver) -> Term:
    prediction = resolver.term(classifier)
    if not (isinstance(prediction, t.Predict) and isinstance(prediction.labels, Categories)):
        raise classifier.error("only a trained classifier has scores")
    chosen = resolver.typed(label, prediction.labels)
    if not isinstance(chosen, t.Const) or chosen.value is None:
        raise label.error(f"expected one of the labels of `{prediction.name}`")
    name = str(chosen.value).lower() if prediction.labels == BOOL else str(chosen.value)
    return t.Score(prediction, prediction.labels.positions[name])
