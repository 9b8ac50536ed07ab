"""`check in LOGIC: premises |= conclusion`."""

from __future__ import annotations

from collections.abc import Sequence

from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Math, Term, Trait
from cfcheck.prove import entailment
from cfcheck.prove.account import SphereAccount, measure_steps
from cfcheck.prove.logics import LOGICS, PROBABILITY, Logic, canonical
from cfcheck.prove.premises import Proof
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec import macros
from cfcheck.spec.context import Context, Supplies
from cfcheck.spec.queries import Query
from cfcheck.spec.statements import statements
from cfcheck.spec.verdict import Outcome, Witness
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Node, Source


def logic_query(text: str, logic: str, premises: Sequence[str] = ()) -> Query:
    """The query `check in LOGIC: text`, outside any spec. `premises` join any that the text has."""
    body = parse(Source("<formula>", text), "entailment")
    if premises:
        given = [part for premise in premises for part in parse(Source("<premise>", premise), "terms").children]
        *assumed, claimed = (part.written for part in [*given, *body.children[0].children, body.children[1]])
        body = parse(Source("<formula>", f"{', '.join(assumed)} |= {claimed}"), "entailment")
    name = Node("name", (), logic, Source("<logic>", logic), 0, len(logic))
    return Query(Context([], Supplies()), body, "check", body, logic=name)


def decide(query: Query) -> Outcome:
    assert query.logic is not None
    try:
        name = canonical(query.logic.text)
    except InputError as error:
        raise error.at(query.logic.place) from None
    _, premises, conclusion = query.entailment()
    if name == PROBABILITY:
        return _in_probability(query, premises, conclusion)
    return _in_spheres(query, premises, conclusion, LOGICS[name])


def _in_probability(query: Query, premises: Sequence[Term], conclusion: Term) -> Outcome:
    from cfcheck.prove.probability import prove

    everything = And((*premises, conclusion))
    if not isinstance(found := prove(premises, conclusion), Proof):
        witness = Witness(steps=measure_steps(found, everything))
        return Outcome(False, f"in a model of {PROBABILITY} with {_worlds(len(found.worlds))}", witness)
    notes = _about_premises(found, query, "no model satisfies the premises and gives every condition some weight")
    divisions = [part for part in subterms(everything) if isinstance(part, Math) and part.operation == "/"]
    if any(divisor.has(Trait.PROBABILITY) for division in divisions for divisor in division.terms[1:]):
        notes += ("models in which a divisor is 0 do not count",)
    return Outcome(True, f"in every model of {PROBABILITY}", notes=notes)


def _in_spheres(query: Query, premises: Sequence[Term], conclusion: Term, logic: Logic) -> Outcome:
    if isinstance(found := entailment.prove(premises, conclusion, logic), Proof):
        notes = _about_premises(found, query, "the premises are inconsistent")
        return Outcome(True, f"in every model of {logic.name}", notes=notes)
    model, account = found.model, SphereAccount(found.model, logic)
    claimed = query.body.children[1]
    conditions = " and ".join(f"({premise.written})" for premise in query.premises)
    spec = account.spec(f"{conditions} -> ({claimed.written})" if conditions else claimed.written)
    spec += "".join(f"{d.written}\n" for d in macros.definitions_behind([*query.premises, claimed], query.context))
    if not (model.belongs_to(logic) and _is_refuted(spec)):
        raise Undecided("a countermodel was found, but did not survive its replay")
    size = f"{_worlds(len(model))}, {'the fewest possible' if found.smallest else 'perhaps not the fewest'}"
    witness = Witness(
        steps=account.steps(And((*premises, conclusion))),
        spec=spec,
        systems=tuple(account.systems()),
        caption=(query.body.one_line, f"fails in {logic.name} at {account.names[0]}: {size}"),
    )
    return Outcome(False, f"in a model of {logic.name} with {size}", witness)


def _is_refuted(spec: str) -> bool:
    """Load the countermodel as any other spec, so that the evaluator has the last word."""
    try:
        written = statements(Source("<countermodel>", spec))
        context = Context(written, Supplies())
    except InputError as error:
        raise Undecided(f"a countermodel was found, but cannot be replayed: {error.diagnostics[0].message}") from None
    verdict = Query.of(next(node for node in written if node.kind == "query"), context).run(None)
    if verdict.status == "unknown":
        raise Undecided(f"a countermodel was found, but its replay was cut short: {verdict.reason}")
    return bool(verdict)


def _about_premises(proof: Proof, query: Query, inconsistency: str) -> tuple[str, ...]:
    premises = query.premises
    if not premises:
        return ()
    count = f"{len(proof.needed)} of the {len(premises)} premises"
    listing = "".join(f"\n  {index + 1}. {premises[index].one_line}" for index in proof.needed)
    if not proof.minimal:
        notes = [f"it was not decided whether it needs all these {count}:{listing}"]
    elif 0 < len(proof.needed) < len(premises):
        notes = [f"it needs only {count}:{listing}"]
    else:
        notes = ["it needs every premise" if proof.needed else "it needs no premise"]
    if proof.consistent is None:
        notes.append("it was not decided whether the premises are consistent")
    elif not proof.consistent:
        notes.append(f"{inconsistency}, so anything follows")
    return tuple(notes)


def _worlds(count: int) -> str:
    return f"{count:,} world{'s' * (count != 1)}"
