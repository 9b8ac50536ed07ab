"""The progress line, and writing reports."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from cfcheck.runtime import clock
from cfcheck.syntax.quoting import printable

_PATIENCE = 0.5


class Progress:
    """One line on a terminal's standard error, shown once the work has taken long enough to wonder about."""

    def __init__(self) -> None:
        self.title = ""
        self._next = time.monotonic() + _PATIENCE
        self._shown = False
        self._compiling = False

    def start(self, title: str) -> None:
        self.clear()
        self.title, self._next = title, time.monotonic() + _PATIENCE

    def __call__(self, message: str) -> None:
        if message == clock.COMPILING and not self._compiling:
            self._compiling = True
            self.clear()
            click.echo(f"cfcheck: {message}", err=True)
        elif sys.stderr.isatty() and time.monotonic() >= self._next:
            line = printable(": ".join(filter(None, [self.title, message])))[: shutil.get_terminal_size().columns - 1]
            click.echo(f"\r\x1b[K{line}", err=True, nl=False)
            self._next, self._shown = time.monotonic() + 0.1, True

    def clear(self) -> None:
        if self._shown:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._shown = False


@contextmanager
def progress() -> Iterator[Progress]:
    line = Progress()
    try:
        with clock.reporting_to(line):
            yield line
    finally:
        line.clear()


def write(pieces: Iterable[str], line: Progress) -> None:
    for piece in pieces:
        line.clear()
        click.echo(piece, nl=False)
