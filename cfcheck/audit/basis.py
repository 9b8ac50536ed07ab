"""What the findings rest on: how the model was read, and what it was given."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from cfcheck.audit.chapter import Chapter, Standing, listed, part
from cfcheck.audit.plan import Plan
from cfcheck.audit.results import Results
from cfcheck.classifiers.provenance import Provenance


def basis(results: Results) -> Chapter:
    plan = results.plan
    chapter = Chapter(
        "What do these findings rest on?",
        [
            "The model is given the table’s values as they are. A step that was taken outside the saved model, such as"
            " scaling or filling in empty cells, is not repeated.",
            "The spec’s declarations say how columns depend on one another. Any other dependence is not seen."
            if isinstance(plan.request.sources, Path)
            else "A column that is the sum, difference, product or ratio of two others is computed from them. Any other"
            " dependence between columns is not seen: state it with --declare.",
        ],
    )
    read = map(confirmation, plan.models.values()) if plan.models else ["The decision is a rule of the spec."]
    for sentence in (*_inputs(plan), *_derived(plan), *dict.fromkeys(read)):
        chapter.answer(Standing.NOTED, sentence)
    if plan.opaque:
        undecided = [verdict.title for verdict in results.verdicts.values() if verdict.status == "unknown"]
        why = "".join(f", because {own.fallback.rstrip('.')}" for own in plan.models.values() if own.fallback)
        opening = f"The model is opaque{why}. It can only be asked, so a proof needs every input to be tried."
        if undecided:
            chapter.answer(Standing.UNKNOWN, f"{opening} That leaves unknown: {'; '.join(undecided)}.")
        else:
            chapter.answer(Standing.NOTED, f"{opening} Nothing is known of values beyond those that are listed.")
    return chapter


def confirmation(provenance: Provenance) -> str:
    if provenance.library:
        return f"The model, as it was read, agrees with {provenance.library}."
    if provenance.unconfirmed:
        return f"The model, as it was read, was not held against its library: {provenance.unconfirmed.rstrip('.')}."
    return "The model’s own code gave every decision."


def _inputs(plan: Plan) -> Iterator[str]:
    recorded = plan.request.recorded
    if plan.empty_rows:
        doubt = (
            " If such cells are filled in before the model is used, real decisions may differ: check with --recorded."
        )
        doubt = doubt if recorded is None and not isinstance(plan.request.sources, Path) else ""
        yield (
            f"{part(plan.empty_rows, plan.rows)} of the {plan.rows:,} rows {'has' if plan.empty_rows == 1 else 'have'}"
            f" an empty input, in {listed(plan.empty_features, 'or')}.{doubt}"
        )
    else:
        yield "No row has an empty input."
    if plan.weight:
        yield f"Rates and shares of groups are weighted by {plan.weight}. Counts of rows are not."
    if recorded is not None:
        yield f"The model agrees with what is recorded under {recorded}."


def _derived(plan: Plan) -> Iterator[str]:
    for relation in plan.tied:
        yield f"{relation.column} is {relation} in every row, so it follows a change to either. (See --untied.)"
    for relation, reason in plan.loose:
        yield (
            f"{relation.column} looks like {relation}, but {reason}. So it does not follow a change to either, and"
            " the findings take the three to be independent. (See --declare.)"
        )
