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
from cfcheck.audit.results import Line, cause
from cfcheck.report.json import result
from cfcheck.run.merging import whole_verdicts
from cfcheck.run.schedule import Schedule
from cfcheck.run.tasks import Job
from cfcheck.runtime.errors import InputError
from cfcheck.spec.verdict import Verdict, exit_code

_UNWITNESSED = "proofs, counts, rates, least costs, and that each reason guarantees its refusal"
# Equally good examples may differ between runs. They are replayed, and so need not be found again.
_EXAMPLES = ("changes", "typical", "proxies")


def verify(path: Path, schedule: Schedule, *, trust: bool = False, rerun: bool = True) -> Iterator[Line]:
    """`path` is a record, or its folder. Nothing is loaded unless every hash matches."""
    path = path / RECORD if path.is_dir() else path
    written, job = record.read(path), Job(path.parent / SPEC, SPEC, trust)
    if faults := list(_altered(written, path)):
        yield from (Line("fail", "hashes", fault) for fault in faults)
        return
    yield Line("pass", "hashes", f"the record, {', '.join([*written['inputs'], *written['outputs']])}")

    today, job = job, earlier.Earlier(job.path, SPEC, trust) if record.is_earlier(written) else job
    schedule.announce("reading the model and the data")
    yield Line("pass", "model", schedule.workers.submit(math.inf, _confirmation, job).result())

    schedule.announce("replaying the witnesses")
    held, faults = schedule.workers.submit(math.inf, replay, job, written["results"]).result()
    yield from (Line("pass", "replayed", f"{kind}: {count:,}") for kind, count in held.items())
    yield from (Line("fail", "replayed", fault) for fault in faults)
    if not held and not faults:
        yield Line("pass", "replayed", "nothing, since the record has no witness")
    if not rerun:
        yield Line("pass", "skipped", f"what has no witness, and is NOT verified: {_UNWITNESSED}")
    elif not faults:
        yield from (lines := list(_rerun(written, job, schedule)))
        if job is not today and all(line.status != "fail" for line in lines):
            yield from earlier.retried(written["results"], today, schedule)


def _confirmation(job: Job) -> str:
    return " ".join(map(confirmation, job.queries()[0].context.provenance.values()))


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
    if (spec := path.parent / SPEC).is_file():
        # The spec says what is read. A record cannot leave an input out, or send us to any other file.
        found = record.input_hashes(spec)
        for name, digest in written["inputs"].items():
            if digest not in found.values():
                yield f"{name} is {'not the file that was audited' if name in found else 'missing'}"
        if len(found) > len(written["inputs"]):
            yield f"the record lacks an input of {SPEC}"


def _rerun(written: Record, job: Job, schedule: Schedule) -> Iterator[Line]:
    results, lines = written["results"], list[Line]()
    for recorded, verdict in zip(results, whole_verdicts(schedule.verdicts([job])), strict=False):
        if verdict.verb == "load":
            raise InputError.of(verdict.errors)
        # A row that was no possible input now refutes a check at `all`, in any space.
        world = verdict.witness.world if verdict.witness and recorded["status"] == "pass" else None
        at_all = isinstance(job, earlier.Earlier) and not str(recorded.get("scope")).endswith("rows")
        if not (at_all and world and schedule.workers.submit(math.inf, earlier.left_out, job, world).result()):
            lines += _compared(recorded, verdict, reworded=at_all)
    if not lines and written.get("exit_code") != exit_code({recorded["status"] for recorded in results}):
        lines.append(Line("fail", "rerun", "the exit code is not that of the results"))
    yield from lines or [
        Line("pass", "rerun", f"all {len(results)} queries agree on what has no witness: {_UNWITNESSED}")
    ]
    if not lines and (undecided := sum(recorded["status"] in ("unknown", "error") for recorded in results)):
        yield Line("pass", "remark", f"the audit left {undecided} of them undecided, and the record says so")


def _compared(recorded: Record, verdict: Verdict, *, reworded: bool) -> Iterator[Line]:
    """The scope is a claim too, unless it has been `reworded` since the record was made."""
    again, claimed = result(verdict), recorded["status"] not in ("unknown", "error")
    finished = verdict.status not in ("unknown", "error")
    keys = ["label", "terms", *(["status", "value", "rows", "scope"] if claimed and finished else [])]
    agrees = all(_agree(recorded.get(key), again.get(key)) for key in keys if key != "scope" or not reworded)
    old, new = (
        dict(zip(r.get("rows", ()), r["value"], strict=False)) if "rows" in r else {} for r in (recorded, again)
    )
    if not (claimed and finished):
        agrees = agrees and all(_agree(old[row], new[row]) if row in new else not finished for row in old)
    if not agrees:
        yield Line("fail", "rerun", f"{verdict.title}: the answer is not the recorded one")
    elif not finished and (claimed or not old.keys() <= new.keys()):
        yield Line("unknown", "rerun", f"{verdict.title}: {cause(verdict)}")


def _agree(recorded: Any, found: Any) -> bool:
    """A later release may give more keys and other last digits, but a reason with fewer features is another."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        claims = recorded.keys() - _EXAMPLES
        alike = recorded.get("features") == found.get("features")
        return alike and all(key in found and _agree(recorded[key], found[key]) for key in claims)
    if isinstance(recorded, list) and isinstance(found, list):
        return len(recorded) == len(found) and all(map(_agree, recorded, found))
    if isinstance(recorded, float | int) and isinstance(found, float | int):
        return math.isclose(recorded, found, rel_tol=1e-7, abs_tol=1e-8)
    return bool(recorded == found)
