"""The two ways in which a question goes unanswered: bad input, and work that cannot be finished."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from unicodedata import normalize


@dataclass(frozen=True)
class Place:
    """Where a problem is. Lines and columns count from 1, and 0 means that it is not known."""

    file: str
    line: int = 0
    column: int = 0
    width: int = 1
    text: str = ""

    def __str__(self) -> str:
        return ":".join([self.file, *(str(n) for n in (self.line, self.column) if n)])


@dataclass(frozen=True)
class Diagnostic:
    message: str
    place: Place | None = None
    hint: str | None = None

    def render(self, severity: str = "error") -> str:
        place = self.place
        lines = [f"{place}: {severity}: {self.message}" if place else f"{severity}: {self.message}"]
        if place and place.text and place.column:
            skipped = max(0, place.column - 80)
            text = place.text[skipped : skipped + 160].replace("\t", " ")
            start = place.column - 1 - skipped
            carets = "^" * max(1, min(place.width, len(text) - start))
            lines += [f"  {place.line} | {text}", f"  {' ' * len(str(place.line))} | {' ' * start}{carets}"]
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return "\n".join(lines)


class InputError(Exception):
    """A fault in a spec, a table, a model file or a query. `more` holds the others found in the same run."""

    def __init__(
        self, message: str, place: Place | None = None, hint: str | None = None, more: Iterable[Diagnostic] = ()
    ) -> None:
        self.reason, self.diagnostics = message, (Diagnostic(message, place, hint), *more)
        super().__init__(message, place, hint, self.diagnostics[1:])

    @classmethod
    def of(cls, diagnostics: Iterable[Diagnostic]) -> InputError:
        first, *more = diagnostics
        return cls(first.message, first.place, first.hint, more)

    def at(self, place: Place) -> InputError:
        """The same error, with `place` for the diagnostics that have none."""
        return self.of(replace(d, place=d.place or place) for d in self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(diagnostic.render() for diagnostic in self.diagnostics)


class Undecided(Exception):
    """No exact answer is within reach. The verdict is `unknown`, and `partial` is what was proved so far.

    `partial` answers one question, the term `asked`, and is dropped when the error leaves any other term.
    """

    asked: object = None

    def __init__(self, reason: str, partial: object = None) -> None:
        super().__init__(reason, partial)
        self.reason = reason
        self.partial = partial

    def __str__(self) -> str:
        return self.reason


class OutOfTime(Undecided):
    """The time limit has passed. Unlike other causes of `Undecided`, no second method is worth trying."""


class Declined(Undecided):
    """A method cannot take the question, or has given up on it. Another may still decide it."""


class TooLarge(Declined):
    """A listing, a table or a number would pass one of the stated limits on size."""


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    known = list(known)
    if any(other != name and normalize("NFC", other) == normalize("NFC", name) for other in known):
        return "a known name looks the same, but its accents are encoded differently: copy it from where it is declared"
    by_folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[close[0]]}`?" if close else None
