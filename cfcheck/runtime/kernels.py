"""Compiled loops. Importing this module loads numba, so only the paths that run a kernel do."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import codegen, compiler, event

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


class _Unoptimised(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A routine's own code. What it calls is linked in only when a kernel asks, and then once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._callees: dict[Any, None] = {}

    def add_linking_library(self, library: Any) -> None:
        self._callees |= {library: None} | getattr(library, "_callees", {})

    def _get_module_for_linking(self) -> Any:
        module = super()._get_module_for_linking().clone()
        for library in self._callees:
            module.link_in(codegen.JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return module

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba looks up the function's environment in the machine code, so that variable alone is compiled.
        whole: Any = self._final_module
        environments = (str(variable) for variable in whole.global_variables if "NumbaEnv" in variable.name)
        self._final_module: Any = binding.parse_assembly("\n".join(environments))
        super()._finalize_final_module()
        self._final_module = whole


class LinkedOnly(compiler.Compiler):  # type: ignore[misc]
    """Compiles a part of a kernel. By default, each part is optimised again with every caller on the way up to it."""

    def __init__(self, typing: Any, target: Any, _: object, *rest: Any) -> None:
        super().__init__(typing, target, _Unoptimised(target.codegen(), "routine"), *rest)


class _Compilation(event.Listener):  # type: ignore[misc]
    """Announces a compilation, and keeps its time off the query's clock."""

    depth = 0
    started = 0.0
    collects = False

    def on_start(self, _: object) -> None:
        self.depth += 1
        if self.depth == 1:
            self.started, self.collects = time.monotonic(), gc.isenabled()
            gc.disable()  # Its passes over numba's many small objects would take a tenth of the time.
            clock.progress(clock.COMPILING)

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            clock.extend(time.monotonic() - self.started)
            clock.progress("")
            if self.collects:
                gc.enable()


event.register("numba:compile", _Compilation())
