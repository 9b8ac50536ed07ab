"""The progress line, and writing reports."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from cfcheck.runtime import clock
from cfcheck.runtime.files import replacing
from cfcheck.syntax.quoting import printable

_PATIENCE = 0.5


class Progress:
    """One line on a terminal's standard error, shown once the work has taken long enough to wonder about."""

    def __init__(self) -> None:
        self._shown = self._compiling = False
        self._title = self._message = ""
        self._started = time.monotonic()
        self._next = self._started + _PATIENCE

    def start(self, title: str) -> None:
        self._title, self._message = title, ""

    def __call__(self, message: str) -> None:
        if message == clock.COMPILING and not self._compiling:
            self._compiling = True
            self.clear()
            click.echo(f"cfcheck: {message}", err=True)
        elif sys.stderr.isatty() and time.monotonic() >= self._next:
            self._message = self._message if message in (clock.STILL_WORKING, clock.STARTED) else message
            seconds = f"{time.monotonic() - self._started:.0f} s"
            line = printable("  ".join(filter(None, [seconds, self._title, self._message])))
            click.echo(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", err=True, nl=False)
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


def write(pieces: Iterable[str], line: Progress, output: Path | None = None) -> None:
    """Stream a report. One that is cut short never looks complete: no file appears, or its last line says so."""
    if output is not None:
        with replacing(output) as file:
            file.writelines(click.unstyle(piece) for piece in pieces)
        return
    begun = False
    try:
        for piece in pieces:
            line.clear()
            click.echo(piece, nl=False)
            begun = True
    except KeyboardInterrupt:
        if begun and not sys.stdout.isatty():
            click.echo("\nINTERRUPTED: this output is incomplete")
        raise
