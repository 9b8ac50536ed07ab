"""An audit from start to finish."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

from cfcheck.audit import page, record, running, sheet
from cfcheck.audit.folder import drafting
from cfcheck.audit.plan import plan
from cfcheck.audit.request import OUTPUTS, REASONS, RECORD, REPORT, SPEC, Request
from cfcheck.audit.results import Results
from cfcheck.run.schedule import Schedule
from cfcheck.runtime.errors import InputError
from cfcheck.spec.statements import input_files


def audit(request: Request, folder: Path, schedule: Schedule, *, force: bool = False) -> Results:
    if schedule.workers.remote:
        request, folder = _from_anywhere(request), folder.absolute()
    with drafting(folder, _inputs(request), force) as drafts:
        schedule.announce("reading the model and the data")
        # Loading a model here would keep this process from starting workers cheaply, or ending them.
        planned = schedule.workers.submit(math.inf, plan, request, folder).result()
        drafts.write(SPEC, [planned.script.text])
        spec = drafts.path(SPEC)
        inputs, modules = record.input_hashes(spec), record.hashes(planned.modules, folder)
        results = running.run(planned, spec, schedule)
        if record.input_hashes(spec) != inputs:
            raise InputError("the model or the data changed while the audit ran")

        schedule.announce("writing the report")
        spec.unlink()
        drafts.write(SPEC, [results.plan.script.text])
        head = record.provenance(inputs, modules)
        drafts.write(REPORT, [page.render(results, head)])
        drafts.write(REASONS, sheet.render(results))
        outputs = {name: record.sha256(drafts.path(name)) for name in OUTPUTS if name != RECORD}
        drafts.write(RECORD, [record.render(head, outputs, results)])
    return results


def _inputs(request: Request) -> list[Path]:
    sources = request.sources
    own = input_files(sources) if isinstance(sources, Path) else [sources.model, sources.data]
    return [*own, *filter(None, [request.other_file])]


def _from_anywhere(request: Request) -> Request:
    """A cluster's workers share our files, but not our working folder."""
    sources, other = request.sources, request.other_file
    if isinstance(sources, Path):
        sources = sources.absolute()
    else:
        sources = replace(sources, model=sources.model.absolute(), data=sources.data.absolute())
    return replace(request, sources=sources, against=str(other.absolute()) if other else request.against)
