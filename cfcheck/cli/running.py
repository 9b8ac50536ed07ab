"""The options for running queries, and the run itself."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cfcheck.cli import options, terminal
from cfcheck.runtime.errors import InputError
from cfcheck.runtime.trace import Effort

if TYPE_CHECKING:
    from cfcheck.run.schedule import Schedule
    from cfcheck.run.tasks import Asked, Job
    from cfcheck.spec.verdict import Status, Verdict


def _width(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("must be a number above 0")
    return value


# The command is given the fields of `RunOptions` as keywords.
with_options = options.together(
    options.format,
    options.output,
    options.timeout,
    click.option(
        "--precision",
        type=float,
        callback=_width,
        metavar="W",
        help="Show a probability or a mean once it is proved to lie in an interval of this width.",
    ),
    options.strict,
    options.trust,
    options.jobs,
    options.cluster,
    click.option(
        "--engine",
        "engines",
        multiple=True,
        metavar="NAME",
        help="Use only these searches: members, additive, boxes, milp, smt, grid or outward.",
    ),
    click.option("-v", "--verbose", is_flag=True, help="Show what each engine did, and its time."),
)


@contextmanager
def scheduling(
    jobs: int, timeout: float, strict: bool = False, cluster: str | None = None
) -> Iterator[tuple[Schedule, terminal.Progress]]:
    from cfcheck.run import workers
    from cfcheck.run.cluster import DaskWorkers
    from cfcheck.run.schedule import Schedule

    with terminal.progress() as line:
        pool = DaskWorkers(cluster) if cluster else workers.local(jobs or os.cpu_count() or 1, line)
        with closing(pool):
            yield Schedule(pool, timeout, strict, line.start), line


@dataclass(frozen=True)
class RunOptions:
    format: str
    output: Path | None
    timeout: float
    strict: bool
    trust: bool
    jobs: int
    cluster: str | None
    engines: tuple[str, ...]
    verbose: bool
    precision: float | None

    def report(self, jobs: Iterable[Job], render: Callable[[Iterator[Verdict]], Iterable[str]]) -> int:
        """Run the jobs, write their report, and give the exit code."""
        from cfcheck.search.engines import chosen
        from cfcheck.spec.verdict import exit_code

        jobs = [replace(job, engines=chosen(self.engines), precision=self.precision) for job in jobs]
        statuses: set[Status] = set()

        def noted(verdicts: Iterator[Verdict]) -> Iterator[Verdict]:
            for verdict in verdicts:
                statuses.add(verdict.status)
                if verdict.errors and (self.format != "text" or self.output):
                    line.clear()
                    click.echo(str(InputError.of(verdict.errors)), err=True)
                efforts = map(_told, verdict.efforts if self.verbose else ())
                yield replace(verdict, notes=(*verdict.notes, *efforts))

        with scheduling(self.jobs, self.timeout, self.strict, self.cluster) as (schedule, line):
            terminal.write(render(noted(schedule.verdicts(jobs))), line, self.output)
        if not statuses:
            raise InputError("there is no query to run")
        return exit_code(statuses)

    def answer(self, path: Path, asked: Asked, render: Callable[[Verdict, Iterator[Verdict]], Iterable[str]]) -> int:
        """The same for one query from the command line. `render` is given its first piece, and then all of them."""
        from cfcheck.run.tasks import Job

        def rendered(pieces: Iterator[Verdict]) -> Iterable[str]:
            if (first := next(pieces)).errors and self.format == "text" and not self.output:
                raise InputError.of(first.errors)
            return render(first, chain([first], pieces))

        options.protect_inputs(self.output, [path])
        return self.report([Job(path, str(path), self.trust, asked=asked)], rendered)


def _told(effort: Effort) -> str:
    counts = [
        f"{outcome} {count:,}" for outcome in ("found", "refuted", "declined") if (count := getattr(effort, outcome))
    ]
    why = f" ({effort.reason})" * bool(effort.reason)
    return f"engine {effort.engine}: {', '.join(counts) or 'did not finish'}{why}, in {effort.seconds:.3f} s"
