"""Records of release 0.1, whose possible values were only steps within the table's range, with no empty cell.

Such a record is first checked in that space, where any difference is a fault of the record. Its claims are then tried
in today's space, where a difference is due to the space alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from cfcheck.api import Spec
from cfcheck.audit.record import Record
from cfcheck.audit.results import VerifiedStep, cause
from cfcheck.evaluate.truth import truth_at
from cfcheck.explain.nearest import Way
from cfcheck.formula import build
from cfcheck.formula.domains import NUMBER, Categories, Domain, Grid, Value, decimal, encode
from cfcheck.formula.printer import changes_text, world_text
from cfcheck.formula.terms import Call, Term
from cfcheck.report.findings import counted
from cfcheck.run.merging import whole_verdicts
from cfcheck.run.schedule import Schedule
from cfcheck.run.tasks import Job
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec.context import Supplies
from cfcheck.spec.data import Data, common_sort
from cfcheck.spec.queries import Query
from cfcheck.spec.verdict import Rows, Verdict
from cfcheck.syntax.tree import Source
from cfcheck.workbench.derived import relations

_STEP = "today"


class Earlier(Job):
    """A spec in the space of release 0.1."""

    def queries(self) -> list[Query]:
        return _loaded(self).select()


@lru_cache(maxsize=1)
def _loaded(job: Earlier) -> Spec:
    return Spec(replace(Source.read(job.path), name=job.name), Supplies({}, job.trust, infer=_domain))


def _domain(name: str, sources: Sequence[Data]) -> Domain:
    """As release 0.1 inferred it, so this never changes."""
    if isinstance(sort := common_sort(name, sources), Categories):
        return sort
    codes = np.concatenate([data.table.columns[name].codes for data in sources])
    codes = codes[~np.isnan(codes)]
    low, high = decimal(float(codes.min())), decimal(float(codes.max()))
    digits = 0
    while not (np.round(codes, digits) == codes).all():
        finer = 10 ** (digits + 1)
        if (high - low) * finer > 10**6 or max(-low, high) * finer >= 10**15 or digits == 22:
            break
        digits += 1
    step = Fraction(1, 10**digits)
    first = math.ceil(low / step) * step
    return Grid(low, max(high, first), step, first)


def left_out(job: Earlier, world: Mapping[str, Value]) -> bool:
    """Whether the world was no possible input. A row of the data may be such a world."""
    space = job.queries()[0].context.space
    return not space.has(np.array([[encode(world[f.name], f.sort) for f in space.features]]))[0]


def retried(results: Sequence[Record], job: Job, schedule: Schedule) -> Iterator[VerifiedStep]:
    """What has become of the record's proofs and least changes."""
    proofs = {r["line"]: r for r in results if r["verb"] == "check" and r["status"] == "pass"}
    proofs |= {r["line"]: r for r in results if r["terms"][0].startswith("cheapest(") and r.get("rows")}
    lines = list[VerifiedStep]()
    chosen = replace(job, patterns=tuple(result["label"] for result in proofs.values()))
    for verdict in whole_verdicts(schedule.verdicts([chosen] if proofs else [])):
        if verdict.verb == "load":
            yield VerifiedStep("fail", _STEP, f"this audit would now be refused: {cause(verdict)}", True)
            return
        if verdict.line in proofs:
            lines += _retried(proofs[verdict.line], verdict)
    for index, result in enumerate(results):
        if result["terms"][0].startswith("grounds(") and result.get("rows"):
            lines += schedule.workers.submit(math.inf, _reasons, job, index, result, schedule.timeout).result()
    yield from lines or [VerifiedStep("pass", _STEP, "its proofs also hold for the inputs that its release left out")]
    yield from schedule.workers.submit(math.inf, _derived, job).result()


def _derived(job: Job) -> list[VerifiedStep]:
    """That release tied no columns, so its proofs are true of its spec, but may not be of real people."""
    context = job.queries()[0].context
    data = next(iter(context.rows.values())).points.codes
    numbers = {f.name: data[:, f.index] for f in context.space.features if f.sort is NUMBER}
    remark = "which this audit took to be independent: its findings on recourse may be wrong, so audit again"
    return [
        VerifiedStep("pass", _STEP, f"{found.column} is {found}, {remark}") for found in relations(numbers, numbers)
    ]


def _refuted(title: str, evidence: str) -> VerifiedStep:
    return VerifiedStep(
        "fail", _STEP, f"{title}: was proved, and is now refuted beyond its release's inputs: {evidence}", True
    )


def _retried(recorded: Record, verdict: Verdict) -> Iterator[VerifiedStep]:
    if verdict.witness and verdict.witness.world:
        world, twins = verdict.witness.world, verdict.witness.counterparts
        change = f", {changes_text(world, twins[0])} changes the decision" if twins else ""
        yield _refuted(verdict.title, f"at {world_text(world)}{change}")
    elif verdict.status != "pass":
        yield VerifiedStep("unknown", _STEP, f"{verdict.title}: {cause(verdict)}")
    if isinstance(verdict.value, Rows):
        old = dict(zip(recorded["rows"], recorded["value"], strict=True))
        new = {row: way for row, (way,) in zip(verdict.value.numbers, verdict.value.values, strict=True) if row in old}
        if opened := [row for row, way in new.items() if isinstance(way, Way) and not old[row]]:
            example = f"as row {opened[0]} by {new[opened[0]]}"
            yield _refuted(verdict.title, f"{counted(len(opened), 'row')} with no way can get through, {example}")
        if moved := [row for row, way in new.items() if old[row] and not _costs(way, old[row]["distance"])]:
            row, rows = moved[0], counted(len(moved), "row")
            now = new[row] if isinstance(new[row], Way) else "none"
            example = f"row {row} had one of distance {old[row]['distance']:.3g}, and has {now}"
            yield VerifiedStep("pass", _STEP, f"{verdict.title}: the least change is another at {rows}: {example}")


def _costs(way: object, distance: float) -> bool:
    return isinstance(way, Way) and math.isclose(way.distance, distance, rel_tol=1e-7)


def _reasons(job: Job, index: int, recorded: Record, timeout: float) -> list[VerifiedStep]:
    """Whether each reason still guarantees its refusal. Another search might well find other reasons."""
    try:
        query = job.queries()[index]
        context, title = query.context, recorded["label"]
        (refusal,) = (dict(call.arguments)["formula"] for call in query.terms if isinstance(call, Call))
        data = next(iter(context.rows.values())).points.codes
        with clock.TimeLimit(timeout):
            claims: dict[Term, int] = {}
            for row, reason in zip(recorded["rows"], recorded["value"], strict=True):
                features = filter(None, map(context.feature, reason["features"]))
                values = build.conjunction([build.has_code(f, float(data[row, f.index])) for f in features])
                claims.setdefault(build.implication(values, refusal), row)
            for claim, row in claims.items():
                if (found := truth_at(claim, context.everything, context.judge).falsifier) is not None:
                    world = world_text(context.space.world(found.codes[0]))
                    return [_refuted(title, f"{world} has the values of row {row}'s reason, and is not refused")]
    except (InputError, Undecided) as error:
        return [VerifiedStep("unknown", _STEP, f"{recorded['label']}: {error.reason}")]
    return []
