"""Workers on a Dask cluster. Dask reruns the tasks of a worker that is lost."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from cfcheck.runtime.errors import InputError

_PATIENCE = 20


class Cluster:
    remote = True

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask", hint="install cfcheck with its `cluster` extra") from None
        try:
            self._client = Client(address, timeout=_PATIENCE, set_as_default=False)
            self._client.wait_for_workers(1, timeout=_PATIENCE)
        except (OSError, ValueError, TimeoutError) as error:
            raise InputError(f"cannot use the cluster at {address}: {error}") from None
        self.count: int = len(self._client.nthreads())
        self._executor = self._client.get_executor(pure=False)

    def submit(self, limit: float, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._executor.submit(work, *arguments)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
