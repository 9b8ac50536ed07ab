"""The options for running queries, and the run itself."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cfcheck.cli import options, terminal
from cfcheck.runtime.errors import InputError
from cfcheck.runtime.trace import Effort

if TYPE_CHECKING:
    from cfcheck.run.schedule import Schedule
    from cfcheck.run.tasks import Job
    from cfcheck.spec.verdict import Status, Verdict


def _width(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("must be a number above 0")
    return value


def with_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command is given `trust`, and the fields of `RunOptions` as keywords."""
    engine = click.option(
        "--engine",
        "engines",
        multiple=True,
        metavar="NAME",
        help="Use only these searches: members, additive, boxes, milp, smt, grid or outward.",
    )
    precision = click.option(
        "--precision",
        type=float,
        callback=_width,
        metavar="W",
        help="Show a probability or a mean once it is proved to lie in an interval of this width.",
    )
    verbose = click.option("-v", "--verbose", is_flag=True, help="Show what each engine did, and its time.")
    for option in (
        verbose,
        engine,
        options.cluster,
        options.jobs,
        options.trust,
        options.strict,
        precision,
        options.timeout,
        options.output,
        options.format,
    ):
        command = option(command)
    return command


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
                yield (
                    replace(verdict, notes=(*verdict.notes, *map(_told, verdict.efforts))) if self.verbose else verdict
                )

        with scheduling(self.jobs, self.timeout, self.strict, self.cluster) as (schedule, line):
            terminal.write(render(noted(schedule.verdicts(jobs))), line, self.output)
        if not statuses:
            raise InputError("there is no query to run")
        return exit_code(statuses)


def _told(effort: Effort) -> str:
    counts = [
        f"{outcome} {count:,}" for outcome in ("found", "refuted", "declined") if (count := getattr(effort, outcome))
    ]
    why = f" ({effort.reason})" * bool(effort.reason)
    return f"engine {effort.engine}: {', '.join(counts) or 'did not finish'}{why}, in {effort.seconds:.3f} s"
