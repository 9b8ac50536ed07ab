"""Collecting errors, so that one run reports several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from cfcheck.runtime.errors import Diagnostic, InputError
from cfcheck.syntax.tree import Node

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST = 20


class Problems:
    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}

    @contextmanager
    def at(self, node: Node | None) -> Iterator[None]:
        """Keep the block's error, placed at `node` if it has no place of its own, and go on."""
        try:
            yield
        except InputError as error:
            self._found.update(dict.fromkeys((error.at(node.place) if node else error).diagnostics))
            if len(self._found) >= _MOST:
                self.report()

    def report(self) -> None:
        if self._found:
            raise InputError.of(self._found) from None


def each(items: Iterable[Item], work: Callable[[Item], Result]) -> list[Result]:
    """Work on every item, and raise all their errors together."""
    results: list[Result] = []
    found: list[Diagnostic] = []
    for item in items:
        try:
            results.append(work(item))
        except InputError as error:
            found = list(dict.fromkeys([*found, *error.diagnostics]))
            if len(found) >= _MOST:
                break
    if found:
        raise InputError.of(found)
    return results
