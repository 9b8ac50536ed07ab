"""The premises and the conclusion of a query `in` a logic, as terms over letters."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cfcheck.formula.domains import NUMBER
from cfcheck.formula.terms import Term, Var
from cfcheck.prove.logics import CAUSAL, PROBABILITY, canonical
from cfcheck.runtime import tuning
from cfcheck.spec import arguments, macros
from cfcheck.spec.problems import each
from cfcheck.spec.resolver import Resolver
from cfcheck.syntax.tree import Node

if TYPE_CHECKING:
    from cfcheck.prove.entailment import Prover
    from cfcheck.spec.queries import Query

# The arrows of a logic name no closeness.
_ANY = ""


@dataclass
class Premises:
    """One list of premises in one logic. All the queries that write it alike share this."""

    written: list[Node]
    terms: tuple[Term, ...]
    letters: dict[str, Var]
    prover: Prover | None = field(default=None, repr=False)


class Sequent(NamedTuple):
    """Under `show`, the conclusion is a number, and `is_range` says whether it stood inside `bounds(…)`."""

    logic: str
    letters: dict[str, Var]
    premises: Premises
    conclusion: Term
    is_range: bool = False


def sequent(query: Query) -> Sequent:
    assert query.logic is not None
    with query.logic.blamed():
        logic = canonical(query.logic.text)
    if query.verb == "show" and logic != PROBABILITY:
        raise query.node.error("a logic takes `check` or `refute`", "only the logic `probability` has numbers to show")
    premises = _premises(query, logic)
    letters = dict(premises.letters)
    claimed = query.body.children[1]
    resolver = _resolver(query, logic, letters, [claimed])
    is_range = (
        query.verb == "show" and claimed.callee == "bounds" and "bounds" not in macros.defined(claimed, query.context)
    )
    if is_range and len(claimed.children) != 2:
        raise claimed.error("`bounds` takes 1 argument")
    claimed = claimed.children[1] if is_range else claimed
    conclusion = resolver.typed(claimed, NUMBER) if query.verb == "show" else resolver.formula(claimed)

    for name in letters.keys() & macros.named_premises(query.node, query.context).keys():
        raise query.node.error(f"`{name}` names premises, so it can only stand alone before `|=`")
    for name in letters.keys() & query.context.of_kind("define", "classifier") if logic == CAUSAL else ():
        raise query.node.error(
            f"`{name}` is not a feature, so it cannot be a variable of a causal model",
            "write it out, or define it with parameters",
        )
    return Sequent(logic, letters, premises, conclusion, is_range)


def _premises(query: Query, logic: str) -> Premises:
    listed = query.body.children[0]
    kept: dict[tuple[str, str], Premises] = query.context.once(Premises, query.node, dict)
    key = (logic, listed.written)
    if key not in kept:
        written = macros.premises(listed.children, query.context)
        letters: dict[str, Var] = {}
        kept[key] = Premises(written, tuple(each(written, _resolver(query, logic, letters, written).formula)), letters)
    kept[key] = kept.pop(key)
    if len(kept) > tuning.PREMISES_KEPT:
        del kept[next(iter(kept))]
    return kept[key]


def _resolver(query: Query, logic: str, letters: dict[str, Var], formulas: list[Node]) -> Resolver:
    """In the logic `scm`, the declared features that the formulas name join the letters with their own domains."""
    if logic == CAUSAL and formulas:
        for written in [*formulas, *macros.definitions_behind(formulas, query.context)]:
            for part in written.walk():
                if part.kind == "name" and (feature := query.context.space.named.get(part.text)):
                    letters.setdefault(feature.name, Var(len(letters), feature.name, feature.domain))
    causation = ("necessity", "sufficiency", "necessity_and_sufficiency")
    calls = {name: partial(_probability_of_causation, name) for name in causation}
    return Resolver(query.context, _ANY, calls={**calls, "bounds": _misplaced_bounds}, letters=letters)


def _probability_of_causation(name: str, node: Node, resolver: Resolver) -> Term:
    from cfcheck.explain.causal.probabilities import chances_of_causation

    if resolver.trail or resolver.drawing:
        raise node.error(f"`{name}` is a probability, so it cannot stand in an arrow or inside P")
    given = arguments.matched(node, node.children[1:], ["cause", "effect"])
    if len(given) != 2:
        raise node.error(f"`{name}` takes 2 arguments: a cause and an effect")
    cause, effect = (resolver.antecedent(given[part], f"the {part}") for part in ("cause", "effect"))
    return chances_of_causation(cause, effect, _ANY)[name]


def _misplaced_bounds(node: Node, _: Resolver) -> Term:
    raise node.error("`bounds(…)` must be all that is shown", "write `show in probability: premises |= bounds(t)`")
