"""An audit from start to finish."""

from __future__ import annotations

import math
from pathlib import Path

from cfcheck.audit import page, record, sheet
from cfcheck.audit.folder import drafting
from cfcheck.audit.plan import plan
from cfcheck.audit.request import OUTPUTS, REASONS, RECORD, REPORT, SPEC, Request
from cfcheck.audit.results import Results
from cfcheck.run.schedule import Schedule
from cfcheck.run.tasks import Job
from cfcheck.runtime.errors import InputError


def audit(request: Request, folder: Path, schedule: Schedule, *, replace: bool = False) -> Results:
    with drafting(folder, [request.model, request.data], replace) as drafts:
        schedule.announce("reading the model and the data")
        # Loading a model here would keep this process from starting workers cheaply, or ending them.
        planned = schedule.workers.submit(math.inf, plan, request, folder).result()
        drafts.write(SPEC, [planned.text])
        spec = drafts.path(SPEC)
        inputs = record.input_hashes(spec)
        results = Results.of(planned, schedule.verdicts([Job(spec, SPEC, request.trust)]))
        if record.input_hashes(spec) != inputs:
            raise InputError("the model or the data changed while the audit ran")

        schedule.announce("writing the report")
        head = record.provenance(inputs)
        drafts.write(REPORT, [page.render(results, head)])
        drafts.write(REASONS, sheet.render(results))
        outputs = {name: record.sha256(drafts.path(name)) for name in OUTPUTS if name != RECORD}
        drafts.write(RECORD, [record.render(head, outputs, results)])
    return results
