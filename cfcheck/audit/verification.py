"""Check the record of an audit: its hashes, its witnesses, and by a second run what has no witness."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cfcheck.audit import earlier, record
from cfcheck.audit.basis import confirmation
from cfcheck.audit.record import Record
from cfcheck.audit.replay import replay
from cfcheck.audit.request import OUTPUTS, RECORD, SPEC
from cfcheck.audit.results import VerifiedStep, cause
from cfcheck.report.json import result
from cfcheck.run.merging import whole_verdicts
from cfcheck.run.schedule import Schedule
from cfcheck.run.tasks import Job
from cfcheck.runtime.errors import InputError
from cfcheck.spec.verdict import Verdict, exit_code

_UNWITNESSED = "proofs, counts, rates, least costs, and that each reason guarantees its refusal"
# Equally good examples may differ between runs. They are replayed, and so need not be found again.
_EXAMPLES = ("changes", "typical", "proxies")
# These give sums of a model's floats, which depend on the order of adding.
_OF_SCORES, _SCORE_SLACK = ("factors(", "greatest("), 1e-4


def verify(path: Path, schedule: Schedule, *, trust: bool = False, rerun: bool = True) -> Iterator[VerifiedStep]:
    """`path` is a record, or its folder. Nothing is loaded unless every hash matches."""
    path = path / RECORD if path.is_dir() else path
    written, job = record.read(path), Job(path.parent / SPEC, SPEC, trust)
    if faults := list(_altered(written, path)):
        yield from (VerifiedStep("fail", "hashes", fault) for fault in faults)
        return
    hashed = [*written["inputs"], *written.get("modules", ()), *written["outputs"]]
    yield VerifiedStep("pass", "hashes", f"the record, {', '.join(hashed)}")

    is_earlier = record.is_earlier(written)
    today, job = job, earlier.Earlier(job.path, SPEC, trust) if is_earlier else job
    job, today = (own.pinned() if schedule.workers.remote else own for own in (job, today))
    schedule.announce("reading the model and the data")
    yield VerifiedStep("pass", "model", schedule.workers.submit(math.inf, _confirmation, job).result())

    schedule.announce("replaying the witnesses")
    held, faults = schedule.workers.submit(math.inf, replay, job, written["results"], written.get("checks", 0)).result()
    yield from (VerifiedStep("pass", "replayed", f"{kind}: {count:,}") for kind, count in held.items())
    yield from (VerifiedStep("fail", "replayed", fault) for fault in faults)
    if not held and not faults:
        yield VerifiedStep("pass", "replayed", "nothing, since the record has no witness")
    if not rerun:
        yield VerifiedStep("pass", "skipped", f"what has no witness, and is NOT verified: {_UNWITNESSED}")
    elif not faults:
        yield from (lines := list(_rerun(written, job, schedule)))
        if is_earlier and all(line.status != "fail" for line in lines):
            yield from earlier.retried(written["results"], today, schedule)


def _confirmation(job: Job) -> str:
    models = job.queries()[0].context.provenance
    said = (f"{name}: " * (len(models) > 1) + confirmation(provenance) for name, provenance in models.items())
    return " ".join(said) or "It is a rule of the spec."


def _altered(written: Record, path: Path) -> Iterator[str]:
    if written.get("digest") != record.digest(written):
        yield f"{path.name} was edited after it was written"
    for name in OUTPUTS[:-1]:
        if not (file := path.parent / name).is_file():
            yield f"{name} is missing"
        elif record.sha256(file) != written["outputs"].get(name):
            yield f"{name} is not the file that the audit wrote"
            if name == SPEC:
                return
    for name, digest in written.get("modules", {}).items():
        if (file := path.parent / name).suffix != ".py" or not file.is_file():
            yield f"{name} is missing"
        elif record.sha256(file) != digest:
            yield f"{name} is not the file that was audited"
    if (spec := path.parent / SPEC).is_file():
        # The spec says what is read. A record cannot leave an input out, or send us to any other file.
        found = record.input_hashes(spec)
        for name, digest in written["inputs"].items():
            if digest not in found.values():
                yield f"{name} is {'not the file that was audited' if name in found else 'missing'}"
        if len(found) > len(written["inputs"]):
            yield f"the record lacks an input of {SPEC}"


def _rerun(written: Record, job: Job, schedule: Schedule) -> Iterator[VerifiedStep]:
    results, lines = written["results"], list[VerifiedStep]()
    for recorded, verdict in zip(results, whole_verdicts(schedule.verdicts([job])), strict=False):
        if verdict.verb == "load":
            raise InputError.of(verdict.errors)
        # A row that was no possible input now refutes a check at `all`, in any space.
        world = verdict.witness.world if verdict.witness and recorded["status"] == "pass" else None
        at_all = isinstance(job, earlier.Earlier) and not str(recorded.get("scope")).endswith("rows")
        if not (at_all and world and schedule.workers.submit(math.inf, earlier.left_out, job, world).result()):
            lines += _compared(recorded, verdict, reworded=at_all or "rows" in recorded)
    if not lines and written.get("exit_code") != exit_code({recorded["status"] for recorded in results}):
        lines.append(VerifiedStep("fail", "rerun", "the exit code is not that of the results"))
    yield from lines or [
        VerifiedStep("pass", "rerun", f"all {len(results)} queries agree on what has no witness: {_UNWITNESSED}")
    ]
    if not lines and (undecided := sum(recorded["status"] in ("unknown", "error") for recorded in results)):
        yield VerifiedStep("pass", "remark", f"the audit left {undecided} of them undecided, and the record says so")


def _compared(recorded: Record, verdict: Verdict, *, reworded: bool) -> Iterator[VerifiedStep]:
    """The scope is a claim too, unless it has been `reworded` since the record was made, or a table's rows say it."""
    again, claimed = result(verdict), recorded["status"] not in ("unknown", "error")
    finished = verdict.status not in ("unknown", "error")
    keys = ["label", "terms", *(["status", "value", "rows", "scope"] if claimed and finished else [])]
    slack = _SCORE_SLACK if verdict.columns[0].startswith(_OF_SCORES) else 0.0
    keys = [key for key in keys if key != "scope" or not reworded]
    agrees = all(_agree(recorded.get(key), again.get(key), slack * (key == "value")) for key in keys)
    old, new = (
        dict(zip(r.get("rows", ()), r["value"], strict=False)) if "rows" in r else {} for r in (recorded, again)
    )
    if not (claimed and finished):
        agrees = agrees and all(_agree(old[row], new[row], slack) if row in new else not finished for row in old)
    if not agrees:
        yield VerifiedStep("fail", "rerun", f"{verdict.title}: the answer is not the recorded one")
    elif not finished and (claimed or not old.keys() <= new.keys()):
        yield VerifiedStep("unknown", "rerun", f"{verdict.title}: {cause(verdict)}")


def _agree(recorded: Any, found: Any, slack: float) -> bool:
    """A later release may give more keys and other last digits, but a reason with fewer features is another."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        claims = recorded.keys() - _EXAMPLES
        alike = recorded.get("features") == found.get("features")
        return alike and all(key in found and _agree(recorded[key], found[key], slack) for key in claims)
    if isinstance(recorded, list) and isinstance(found, list):
        return len(recorded) == len(found) and all(_agree(*pair, slack) for pair in zip(recorded, found, strict=True))
    if isinstance(recorded, float | int) and isinstance(found, float | int):
        return math.isclose(recorded, found, rel_tol=slack or 1e-7, abs_tol=slack or 1e-8)
    return bool(recorded == found)
