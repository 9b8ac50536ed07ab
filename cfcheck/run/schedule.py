"""Spread queries, and the members of large ones, over workers, and give the verdicts back in order."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

from cfcheck.run import merging, tasks
from cfcheck.run.tasks import Division, Job, Task
from cfcheck.run.workers import Workers
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError, OutOfTime, Undecided
from cfcheck.spec.verdict import Rows, Verdict

_AHEAD = 16


@dataclass
class _Running:
    """One query: the stretches that are yet to start, and in order those that have."""

    heading: Verdict
    task: Task
    waiting: deque[tuple[int, int] | None] = field(default_factory=lambda: deque([None]))
    started: deque[Future[Any]] = field(default_factory=deque)
    parts: list[Verdict] = field(default_factory=list)
    division: Division | None = None

    def spent(self) -> float:
        """The seconds of the stretches that have ended, even if an earlier one has not."""
        ended = (future.result() for future in self.started if future.done() and not future.exception())
        return sum(part.seconds for part in (*self.parts, *ended) if isinstance(part, Verdict))


class Schedule:
    def __init__(self, workers: Workers, timeout: float, strict: bool, announce: Callable[[str], None]) -> None:
        self.workers, self.timeout, self.strict, self.announce = workers, timeout, strict, announce
        self._busy: set[Future[Any]] = set()

    def verdicts(self, jobs: Iterable[Job]) -> Iterator[Verdict]:
        """A long table comes as several verdicts, of which all but the last have `continues` set."""
        for job in jobs:
            self.announce(job.name)
            try:
                job = job.pinned() if self.workers.remote else job
                headings = self.workers.submit(math.inf, tasks.headings, job).result()
            except InputError as error:
                yield Verdict.unreadable(job.name, error)
                continue
            except Undecided as error:
                unread = Verdict.unreadable(job.name, InputError(error.reason))
                yield replace(unread, status="unknown", reason=error.reason, errors=())
                continue
            queue = deque(_Running(h, Task(job, i, self.timeout, self.strict)) for i, h in enumerate(headings))
            while queue:
                self.announce(queue[0].heading.title)
                yield from self._finish(queue)
                queue.popleft()

    def _finish(self, queue: deque[_Running]) -> Iterator[Verdict]:
        query = queue[0]
        while query.waiting or query.started:
            answer = self._next_answer(queue)
            if isinstance(answer, Division):
                self._divide(query, answer)
            elif query.division is None:
                yield answer
                return
            else:
                query.parts.append(answer)
                if answer.members is None:
                    break
                done = sum(part.members or 0 for part in query.parts)
                self.announce(f"{query.heading.title}: {done:,} of {query.division.members:,} done")
                tables = [part.value for part in query.parts if isinstance(part.value, Rows)]
                if sum(len(rows.members) for rows in tables) >= tuning.STRETCHES[-1] and (
                    query.waiting or query.started
                ):
                    yield replace(answer, value=merging.joined(tables), scope="", continues=True)
                    query.parts = [replace(part, value=None) for part in query.parts]
        assert query.division is not None
        yield merging.merged(query.parts, query.division.members, query.division.noun, self.strict)

    def _divide(self, query: _Running, division: Division) -> None:
        members = division.members
        wanted = members / (4 * self.workers.count) if self.workers.count > 1 else members
        length = max((length for length in tuning.STRETCHES if length <= wanted), default=tuning.STRETCHES[0])
        if query.heading.verb != "show":
            length = max(length, math.ceil(wanted))
        query.division = division
        query.waiting.extend((start, min(start + length, members)) for start in range(0, members, length))

    def _next_answer(self, queue: deque[_Running]) -> Verdict | Division:
        query = queue[0]
        while not (query.started and query.started[0].done()):
            self._start_work(queue)
            wait(self._busy, return_when=FIRST_COMPLETED)
            self._busy = {future for future in self._busy if not future.done()}
        try:
            answer: Verdict | Division = query.started.popleft().result()
        except Undecided as error:
            return replace(
                query.heading, reason=error.reason, seconds=self.timeout if isinstance(error, OutOfTime) else 0.0
            )
        except InputError as error:
            return replace(query.heading, status="error", errors=error.diagnostics)
        return answer

    def _start_work(self, queue: deque[_Running]) -> None:
        several, (shortest, *_, piece) = self.workers.count > 1, tuning.STRETCHES
        for position, query in enumerate(queue):
            if position > _AHEAD * (self.workers.count - 1):
                return
            while (
                query.waiting
                and len(self._busy) < self.workers.count
                and len(query.started) < _AHEAD * self.workers.count
            ):
                spent = query.spent() / self.workers.count
                share = min(1.0, self.workers.count / len(query.waiting))
                task = replace(query.task, stretch=query.waiting.popleft(), spent=spent, share=share)
                undivided = 2 * shortest if several else piece if query.heading.verb == "show" else math.inf
                query.started.append(self.workers.submit(self.timeout - spent, tasks.perform, task, undivided))
                self._busy.add(query.started[-1])
