"""Workers on a Dask cluster. Dask reruns the tasks of a worker that is lost."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from cfcheck.run.workers import internal
from cfcheck.runtime.errors import InputError, Undecided

# The seconds to wait for the scheduler, and for a worker while there is none.
_PATIENCE = 20
_POLL = 0.5
_LOST = "the connection to the cluster was lost"


class DaskWorkers:
    remote = True

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask", hint="install cfcheck with its `cluster` extra") from None
        logging.disable(logging.ERROR)  # Dask logs a traceback for each call that a lost connection cuts off.
        try:
            self._client = Client(address, timeout=_PATIENCE, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError, TimeoutError) as error:
            raise InputError(f"cannot use the cluster at {address}: {error}") from None
        self.count: int = len(self._client.nthreads())
        self._threads = ThreadPoolExecutor(self.count)
        self._deserted_at = math.inf

    def submit(self, limit: float, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._call, limit, work, arguments)

    def close(self) -> None:
        self._client.close()
        self._threads.shutdown(cancel_futures=True)

    def _call(self, limit: float, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        from distributed import KilledWorker

        try:
            future = self._connected().submit(work, *arguments, pure=False)
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=_POLL)
                    break
                self._require_a_worker(min(limit, _PATIENCE))
            self._deserted_at = math.inf
            if (error := future.exception()) is None:
                return future.result(timeout=_PATIENCE)
        except (OSError, CancelledError, RuntimeError):
            raise Undecided(_LOST) from None
        if isinstance(error, KilledWorker):
            raise Undecided("every worker that took this task ended, perhaps for lack of memory")
        raise error if isinstance(error, InputError | Undecided) else internal(error)

    def _connected(self) -> Any:
        if self._client.status != "running":
            raise Undecided(_LOST)
        return self._client

    def _require_a_worker(self, patience: float) -> None:
        """A worker keeps a task's time, so with none left Dask would wait for ever. All tasks share the one wait."""
        workers = None
        with suppress(TimeoutError):
            workers = self._connected().sync(self._client.scheduler.ncores, callback_timeout=4 * _POLL)
        self._connected()
        self._deserted_at = math.inf if workers else min(self._deserted_at, time.monotonic())
        if time.monotonic() - self._deserted_at > patience:
            raise Undecided("the cluster has lost all its workers")
