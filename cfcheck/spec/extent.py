"""What extremes and regions add to a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cfcheck.evaluate import derived
from cfcheck.evaluate.extremes import Extreme, is_extreme
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import Term, Trait
from cfcheck.model.groups import Population
from cfcheck.spec import rows
from cfcheck.spec.context import Context
from cfcheck.spec.verdict import Outcome, Witness

POINTER = "to see where it fails, show `regions(not (…))`"


def located(outcome: Outcome, verb: str, terms: Sequence[Term], group: Population, context: Context) -> Outcome:
    """The outcome with the world that attains its one extreme or, if a check failed at `all`, with what to ask next."""
    if verb == "check" and not outcome.value and not terms[0].has(Trait.PROBABILITY | Trait.ROW):
        is_all = derived.unfiltered(group)[0] is context.all and outcome.failures != 1
        return replace(outcome, notes=(*outcome.notes, POINTER)) if is_all else outcome
    extreme: Extreme | None = context.judge.record.extreme
    if extreme is None or extreme.best is None or (outcome.witness and outcome.witness.member):
        return outcome
    if len({part for term in terms for part in subterms(term) if is_extreme(part)}) != 1:
        return outcome
    if extreme.is_bracketed and len(terms) == 1 and is_extreme(terms[0]):
        outcome = replace(outcome, interval=extreme.interval)
    best, world = extreme.best, context.space.world
    changed = () if best.changed is None else (world(best.changed.codes[0]),)
    (row,), _ = rows.naming(best.member, context)
    witness = replace(outcome.witness or Witness(), world=world(best.member.codes[0]), counterparts=changed, row=row)
    return replace(outcome, witness=witness)
