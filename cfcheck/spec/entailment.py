"""`check in LOGIC: premises |= conclusion`, and `show in probability: premises |= bounds(t)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cfcheck.evaluate.blame import TraceLine
from cfcheck.formula.quantified import Quantified
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Math, Not, Or, Term, Trait
from cfcheck.prove.account import SphereAccount, in_view, measure_steps
from cfcheck.prove.entailment import Prover
from cfcheck.prove.logics import CAUSAL, LOGICS, PROBABILITY
from cfcheck.prove.premises import Proof
from cfcheck.prove.replay import holds_for_evaluator
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec import macros
from cfcheck.spec.context import Context, Supplies
from cfcheck.spec.queries import Query
from cfcheck.spec.sequents import Sequent
from cfcheck.spec.statements import statements
from cfcheck.spec.verdict import Outcome, Witness
from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Node, Source


def logic_query(text: str, logic: str, premises: Sequence[str] = ()) -> Query:
    """The query `check in LOGIC: text`, outside any spec, or `show` for bounds. `premises` join the text's own."""
    body = parse(Source("<formula>", text), "entailment")
    if premises:
        given = [part for premise in premises for part in parse(Source("<premise>", premise), "terms").children]
        *assumed, claimed = (part.written for part in [*given, *body.children[0].children, body.children[1]])
        body = parse(Source("<formula>", f"{', '.join(assumed)} |= {claimed}"), "entailment")
    verb = "show" if body.children[1].callee == "bounds" else "check"
    name = Node("name", (), logic, Source("<logic>", logic), 0, len(logic))
    return Query(Context([], Supplies()), body, verb, body, logic=name)


def decide(query: Query) -> Outcome:
    asked = query.entailment()
    if asked.logic == PROBABILITY:
        return _range(query, asked) if query.verb == "show" else _in_probability(asked)
    return _in_causal_models(query, asked) if asked.logic == CAUSAL else _in_spheres(query, asked)


def _in_causal_models(query: Query, asked: Sequent) -> Outcome:
    from cfcheck.prove.causal import prove
    from cfcheck.prove.causal_account import CausalAccount
    from cfcheck.prove.equations import Signature

    listed = {name: list(map(float, values)) for name, values in query.context.listed.items()}
    found = prove(asked.premises.terms, asked.conclusion, Signature(list(asked.letters.values()), listed))
    if isinstance(found, Proof):
        return Outcome(True, "in every acyclic causal model", notes=_about_premises(found, asked))
    account = CausalAccount(found)
    spec = account.spec(_implication(query, asked))
    _replay(lambda: _passes(spec))
    steps = account.steps(in_view(asked.premises.terms, asked.conclusion))
    witness = Witness(steps=(*_instance(query, asked.conclusion, found.satisfies), *steps), spec=spec)
    return Outcome(False, "in an acyclic causal model", witness)


def _in_probability(asked: Sequent) -> Outcome:
    from cfcheck.prove.probability import prove

    everything = in_view(asked.premises.terms, asked.conclusion)
    if not isinstance(found := prove(asked.premises.terms, asked.conclusion), Proof):
        witness = Witness(steps=measure_steps(found, everything))
        return Outcome(False, f"in a model of {PROBABILITY} with {_worlds(len(found.worlds))}", witness)
    notes = _about_premises(found, asked, "no model satisfies the premises and gives every condition some weight")
    return Outcome(True, f"in every model of {PROBABILITY}", notes=(*notes, *_about_divisors(everything)))


def _range(query: Query, asked: Sequent) -> Outcome:
    from cfcheck.prove.ranges import bounds

    found = bounds(asked.premises.terms, asked.conclusion)
    if isinstance(found, Proof):
        listing = "; ".join(asked.premises.written[index].one_line for index in found.needed)
        raise InputError(
            "the premises have no model in which this has a value, so there is nothing to bound",
            query.body.children[1].place,
            f"these rule out every model: {listing}",
        )
    if not asked.is_range and found.low != found.high:
        claimed = query.body.children[1]
        if not found.sharp:
            raise Undecided(f"it was not decided whether the premises fix this number, which is {found}")
        raise claimed.error(f"the premises do not fix this: it is {found}", f"write `bounds({claimed.one_line})`")
    notes = _about_divisors(And((*asked.premises.terms, asked.conclusion)))
    notes += ("these are outer bounds: they are proved, but may not be the tightest",) * (not found.sharp)
    return Outcome(found if asked.is_range else found.low, "in the models of the premises", notes=notes)


def _in_spheres(query: Query, asked: Sequent) -> Outcome:
    logic, premises = LOGICS[asked.logic], asked.premises
    premises.prover = premises.prover or Prover(premises.terms, logic)
    if isinstance(found := premises.prover.prove(asked.conclusion), Proof):
        return Outcome(True, f"in every model of {logic.name}", notes=_about_premises(found, asked))
    model, account = found.model, SphereAccount(found.model, logic)
    failure, letters = And((*premises.terms, Not(asked.conclusion))), list(asked.letters.values())
    _replay(lambda: model.belongs_to(logic) and holds_for_evaluator(failure, letters, model))
    size = f"{_worlds(len(model))}, {'the fewest possible' if found.smallest else 'perhaps not the fewest'}"
    steps = account.steps(in_view(premises.terms, asked.conclusion))
    witness = Witness(
        steps=(*_instance(query, asked.conclusion, model.satisfies), *steps),
        spec=account.spec(_implication(query, asked)),
        systems=tuple(account.systems()),
        caption=(query.body.one_line, f"fails in {logic.name} at {account.names[0]}: {size}"),
    )
    return Outcome(False, f"in a model of {logic.name} with {size}", witness)


def _replay(holds: Callable[[], bool]) -> None:
    try:
        is_countermodel = holds()
    except InputError as error:
        raise Undecided(f"a countermodel was found, but cannot be replayed: {error.reason}") from None
    except Undecided as error:
        raise type(error)(f"a countermodel was found, but its replay was cut short: {error.reason}") from None
    if not is_countermodel:
        raise Undecided("a countermodel was found, but did not survive its replay")


def _passes(spec: str) -> bool:
    """Load a countermodel as any other spec, and run its query."""
    written = statements(Source("<countermodel>", spec))
    verdict = Query.of(next(node for node in written if node.kind == "query"), Context(written, Supplies())).run(None)
    if verdict.errors:
        raise InputError.of(verdict.errors)
    if verdict.status == "unknown":
        raise Undecided(str(verdict.reason))
    return bool(verdict)


def _implication(query: Query, asked: Sequent) -> str:
    """The entailment as the text of one formula, followed by the definitions that it calls."""
    premises, claimed = asked.premises.written, query.body.children[1]
    conditions = " and ".join(f"({premise.written})" for premise in premises)
    formula = f"{conditions} -> ({claimed.written})" if conditions else claimed.written
    return "\n".join([formula, *(d.written for d in macros.definitions_behind([*premises, claimed], query.context))])


def _instance(query: Query, conclusion: Term, is_true: Callable[[Term], bool]) -> list[TraceLine]:
    """The line that names the instance of a `forall` at which the conclusion fails."""
    bindings = []
    while isinstance(conclusion, And | Or) and (false := [not is_true(part) for part in conclusion.terms]):
        if isinstance(conclusion, And) and isinstance(name := query.context.names.get(conclusion), Quantified):
            bindings.append(name.bindings[false.index(True)])
        conclusion = conclusion.terms[false.index(True) if isinstance(conclusion, And) else -1]
    return [TraceLine(0, f"for {' and '.join(bindings)}")] if bindings else []


def _about_divisors(term: Term) -> tuple[str, ...]:
    divisions = [part for part in subterms(term) if isinstance(part, Math) and part.operation == "/"]
    is_partial = any(divisor.has(Trait.PROBABILITY) for division in divisions for divisor in division.terms[1:])
    return ("models in which a divisor is 0 do not count",) * is_partial


def _about_premises(
    proof: Proof, asked: Sequent, inconsistency: str = "the premises are inconsistent"
) -> tuple[str, ...]:
    premises = asked.premises.written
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
