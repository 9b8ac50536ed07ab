"""Source texts and syntax trees."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, Place


@dataclass(frozen=True, eq=False)
class Source:
    """A text, the name that messages give it, and the folder that its paths are relative to."""

    name: str
    text: str
    folder: Path = Path()

    @classmethod
    def read(cls, path: Path, most: int = limits.SPEC_BYTES) -> Source:
        name = str(path)
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{name} is not a file")
            if path.stat().st_size > most:
                raise InputError(f"this file may have at most {most:,} bytes", Place(name))
            return cls(name, path.read_text(encoding="utf-8-sig"), path.parent)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError("this file is not UTF-8 text", Place(name, line), "save it as UTF-8") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def place(self, start: int, end: int) -> Place:
        line = bisect_right(self.line_starts, start)
        first, after = self.line_starts[line - 1 : line + 1]
        return Place(self.name, line, start - first + 1, end - start, self.text[first : after - 1])


@dataclass(frozen=True, eq=False)
class Node:
    """`kind` is a rule of `grammar/cf.lark`, or for a leaf name, string, number, truth or operator.

    A leaf's `text` has its quotes removed. An optional part that is absent is a node of kind `absent`,
    which is false.
    """

    kind: str
    children: tuple[Node, ...]
    text: str
    source: Source
    start: int
    end: int

    def __bool__(self) -> bool:
        return self.kind != "absent"

    @property
    def place(self) -> Place:
        return self.source.place(self.start, self.end)

    @property
    def written(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def one_line(self) -> str:
        return " ".join(line.strip() for line in self.written.splitlines())

    @property
    def callee(self) -> str | None:
        """The function's name, if this is a call."""
        return self.children[0].text if self.kind == "call" else None

    @property
    def members(self) -> tuple[Node, ...]:
        """Those of a set, for which one member may also stand alone."""
        return self.children if self.kind == "set" else (self,)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """An error in the block is placed here, unless it has a place of its own."""
        try:
            yield
        except InputError as error:
            raise error.at(self.place) from None

    def error(self, message: str, hint: str | None = None) -> InputError:
        return InputError(message, self.place, hint)

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)
