"""The work that is sent to a worker: plain descriptions of a spec, a query and a stretch of its members."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from cfcheck.api import Spec
from cfcheck.formula.terms import Trait
from cfcheck.model.groups import Listed
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.spec import rows
from cfcheck.spec.context import Supplies
from cfcheck.spec.queries import Query
from cfcheck.spec.statements import input_files
from cfcheck.spec.verdict import Outcome, Verdict
from cfcheck.syntax.tree import Source


@dataclass(frozen=True)
class Asked:
    """A formula from the command line, which stands in for a spec's own queries."""

    formula: str
    at: str | None = None
    using: str | None = None


@dataclass(frozen=True)
class Job:
    """One spec, and which of its queries to run. `digest`, if set, must match the files that a worker sees."""

    path: Path
    name: str
    trust: bool = False
    patterns: tuple[str, ...] = ()
    asked: Asked | None = None
    digest: str | None = None
    engines: tuple[str, ...] = ()
    precision: float | None = None

    def pinned(self) -> Job:
        """The job for another machine, which must read the very same files."""
        return replace(self, path=self.path.resolve(), digest=_digest(self.path))

    def queries(self) -> list[Query]:
        spec = _loaded(self.path, self.name, self.trust, self.digest)
        if self.asked is None:
            return spec.select(self.patterns)
        return [spec.query(self.asked.formula, self.asked.at, using=self.asked.using)]


@dataclass(frozen=True)
class Task:
    """Query `index` of a job, at all its members or at a stretch of them. `spent` seconds of its limit are gone."""

    job: Job
    index: int
    timeout: float
    strict: bool
    stretch: tuple[int, int] | None = None
    spent: float = 0.0
    # The part of the time left that is this stretch's to spend on hard members.
    share: float = 1.0


@dataclass(frozen=True)
class Division:
    """The answer to a task whose members are better shared out: how many there are, and what they are called."""

    members: int
    noun: str


def headings(job: Job) -> list[Verdict]:
    """An undecided verdict for each of the job's queries."""
    return [query.verdict(Outcome(), "unknown", 0.0) for query in job.queries()]


def perform(task: Task, undivided: float) -> Verdict | Division:
    """Run a task, unless it has more than `undivided` members that can be read apart from one another."""
    query = task.job.queries()[task.index]
    run = partial(query.run, None, task.strict, engines=task.job.engines, precision=task.job.precision)
    rows.SHARE.set(task.share)
    clock.progress(clock.STARTED)
    with clock.TimeLimit(task.timeout):
        clock.extend(-task.spent)
        group = _divisible(query)
        if group is None:
            return run()
        try:
            with query.context.lock:
                sample = group.sample(None, query.context.judge)
        except (InputError, Undecided):
            return run()  # It meets the same trouble, and reports it.
        if task.stretch is not None:
            return run(Listed.of(group.noun, sample.take(np.arange(*task.stretch))))
        return Division(len(sample), group.noun) if len(sample) > undivided else run()


def forget_specs() -> None:
    _loaded.cache_clear()


def _divisible(query: Query) -> Listed | None:
    try:
        if query.logic is not None or not isinstance(query.group, Listed):
            return None
        of_members = query.verb != "show" and not query.terms[0].has(Trait.PROBABILITY)
        return query.group if query.each or of_members else None
    except (InputError, Undecided):
        return None


@lru_cache(maxsize=2)
def _loaded(path: Path, name: str, trust: bool, digest: str | None) -> Spec:
    if digest is not None and digest != _digest(path):
        raise InputError(f"a worker sees other contents than this machine in {name} or in a file that it names")
    return Spec(replace(Source.read(path), name=name), Supplies({}, trust))


def _digest(path: Path) -> str:
    """Covers the spec, the files that it names, and this program's version."""
    from importlib.metadata import version

    digest = hashlib.sha256(version("cfcheck").encode())
    for file in input_files(path):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
