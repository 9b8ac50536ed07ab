"""Worker processes on this machine. A worker that overruns its time limit is ended, whatever it is doing."""

from __future__ import annotations

import contextlib
import gc
import math
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from cfcheck.run.tasks import forget_specs
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, OutOfTime, Undecided
from cfcheck.syntax.parser import grammar

# How long past its limit a query may take to stop by itself and report what it has found.
_GRACE = 3.0


class Workers(Protocol):
    count: int
    remote: bool

    def submit(self, limit: float, work: Callable[..., Any], *arguments: Any) -> Future[Any]: ...
    def close(self) -> None: ...


def local(count: int, listener: Callable[[str], None]) -> Workers:
    # A program that has loaded these has threads, so it cannot fork, and has kernels that a new process would reload.
    embedded = threading.active_count() > 1 or any(name in sys.modules for name in ("numba", "polars", "z3"))
    if embedded and count == 1:
        return InThisProcess()
    return Processes(count, listener, "fork" if sys.platform == "linux" and not embedded else "spawn")


class InThisProcess:
    count, remote = 1, False

    def submit(self, limit: float, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(work(*arguments))
        except (InputError, Undecided) as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        forget_specs()


class Processes:
    remote = False

    def __init__(self, count: int, listener: Callable[[str], None], method: str) -> None:
        self.count, self._listener = count, listener
        if method == "fork":
            grammar()
            gc.freeze()  # Neither the workers nor the exit need look through the imported modules again.
        self._all = [_Worker(method) for _ in range(count)]
        # The worker that finished last has the spec loaded, so it is asked first.
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._all:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def submit(self, limit: float, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._call, limit, work, arguments)

    def close(self) -> None:
        for worker in self._all:
            worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._all:
            worker.process.kill()
            worker.process.join()

    def _call(self, limit: float, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        worker = self._idle.get()
        if not worker.process.is_alive():
            self._all.append(worker := _Worker("spawn"))
        try:
            return worker.call(limit, work, arguments, self._listener)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, method: str) -> None:
        context: Any = multiprocessing.get_context(method)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,))
        self.process.start()
        theirs.close()

    def call(self, limit: float, work: Any, arguments: tuple[Any, ...], listener: Callable[[str], None]) -> Any:
        left, running = limit + _GRACE, False
        try:
            self.pipe.send((work, arguments))
            while left > 0:
                waited = time.monotonic()
                content: Any
                kind, content = self.pipe.recv() if self.pipe.poll(min(left, 0.5)) else ("waiting", None)
                left -= (time.monotonic() - waited) * running
                if kind == "result":
                    return content
                if kind == "raised":
                    raise content
                if kind == "progress":
                    # The clock runs from the start of the query proper, and stands still during a compilation.
                    running = content != clock.COMPILING and (running or content in (clock.STARTED, ""))
                listener(content if kind == "progress" and content != clock.STARTED else clock.STILL_WORKING)
            cause: Undecided = OutOfTime("the time limit ran out, and the worker was ended")
        except (EOFError, OSError):
            cause = Undecided("the worker process ended unexpectedly, perhaps for lack of memory")
        self.process.kill()
        self.process.join()
        raise cause


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()
    # What a user's model prints must not end up inside a report.
    os.dup2(2, 1)
    quiet_until = -math.inf

    def tell(message: str) -> None:
        nonlocal quiet_until
        if message in (clock.STARTED, clock.COMPILING, "") or time.monotonic() > quiet_until:
            quiet_until = time.monotonic() + 0.1
            pipe.send(("progress", message))

    with contextlib.suppress(EOFError, OSError), clock.reporting_to(tell):
        while True:
            work, arguments = pipe.recv()
            try:
                reply: tuple[str, object] = ("result", work(*arguments))
            except (InputError, Undecided) as error:
                reply = ("raised", error)
            except Exception as error:
                reply = ("raised", internal(error))
            pipe.send(reply)


def internal(error: BaseException) -> InputError:
    """A fault of ours is one query's error, like any other, so that the rest of the report is not lost."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in reversed(frames))
    return InputError(f"internal error: {error!r} in {where}", hint="this is a fault in cfcheck; please report it")


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
