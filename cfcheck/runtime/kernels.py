"""Compiled loops. Importing this module loads numba, so only the paths that run a kernel do."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from cfcheck.runtime import clock
from cfcheck.runtime.kernel_cache import cache_of

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = cache_of(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper of kernels."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


class _Compilation(event.Listener):  # type: ignore[misc]
    """Announces a compilation, and keeps its time off the query's clock."""

    depth = 0
    started = 0.0

    def on_start(self, _: object) -> None:
        self.depth += 1
        if self.depth == 1:
            self.started = time.monotonic()
            clock.progress(clock.COMPILING)

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            clock.extend(time.monotonic() - self.started)
            clock.progress("")


event.register("numba:compile", _Compilation())
