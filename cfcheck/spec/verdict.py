"""The immutable answer to one query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from cfcheck.evaluate.blame import TraceLine
from cfcheck.formula.domains import Value
from cfcheck.runtime.errors import Diagnostic, InputError
from cfcheck.runtime.trace import Effort

if TYPE_CHECKING:
    from cfcheck.prove.account import SphereSystem

Status = Literal["pass", "fail", "unknown", "error"]


@dataclass(frozen=True)
class Witness:
    """Why a formula is false: a member and the counterparts that show it, or in a logic a countermodel.

    `member` names the world or row, `failed` is the subformula to blame, and `steps` tell the story.
    `spec` is a countermodel as a runnable text, and `picture` an SVG of its `systems` of spheres.
    """

    world: Mapping[str, Value] | None = None
    counterparts: tuple[Mapping[str, Value], ...] = ()
    member: str | None = None
    row: int | None = None
    failed: str | None = None
    steps: tuple[TraceLine, ...] = ()
    spec: str | None = None
    systems: tuple[SphereSystem, ...] = ()
    caption: tuple[str, ...] = ()

    @property
    def picture(self) -> str | None:
        if not self.systems:
            return None
        return str(import_module("cfcheck.report.pictures.spheres").draw(self.systems, self.caption))


@dataclass(frozen=True)
class Rows:
    """What `show at each` gives: for each member its row number, if it has one, its name, and a value per term."""

    numbers: tuple[int | None, ...]
    members: tuple[str, ...]
    values: tuple[tuple[Any, ...], ...]

    def lines(self) -> Iterator[tuple[Any, ...]]:
        """For each member its number, its name and then its values."""
        return ((n, m, *values) for n, m, values in zip(self.numbers, self.members, self.values, strict=True))


@dataclass(frozen=True)
class Outcome:
    """What a query found, before it is judged.

    `value` is a formula's truth, a term's value, a tuple of those, or `Rows`. Numbers are `Fraction`s, and floats
    where infinite or known only approximately. `scope` says what was covered. `vacuous` counts the members at which
    an arrow had no counterpart, and is None if that is not known. `unintended` is whether `--strict` objects.
    `members` and `failures` are set where they were counted.
    """

    value: Any = None
    scope: str = ""
    witness: Witness | None = None
    vacuous: int | None = 0
    unintended: bool | None = False
    notes: tuple[str, ...] = ()
    members: int | None = None
    failures: int | None = None
    # The members that a table has no line for.
    undecided: tuple[str, ...] = ()
    # For a number that is not known exactly: its proved `(low, high)`, and a sampled `Estimate`. With several terms,
    # each is a tuple with an entry or None per term.
    interval: Any = None
    estimate: Any = None


@dataclass(frozen=True, kw_only=True)
class Verdict(Outcome):
    """True only if it passed. `columns` are the query's terms as written, and `reason` explains `unknown`."""

    file: str
    line: int
    verb: str
    label: str | None
    columns: tuple[str, ...]
    status: Status
    seconds: float = 0.0
    reason: str | None = None
    errors: tuple[Diagnostic, ...] = ()
    efforts: tuple[Effort, ...] = ()
    # For `unknown`: what was hard, and what to do about it.
    advice: str | None = None
    # Set on all but the last of the pieces in which the command line streams a long table.
    continues: bool = False

    def __bool__(self) -> bool:
        return self.status == "pass"

    @property
    def terms(self) -> tuple[str, ...]:
        return self.columns

    @property
    def message(self) -> str | None:
        """The errors, or why the status is `unknown` or failed under `strict`."""
        lines = [error.render() for error in self.errors] or filter(None, [self.reason, self.advice])
        return "\n".join(lines) or None

    @property
    def engines(self) -> tuple[str, ...]:
        """Those that decided it. With no search, the evaluator read the terms at each member."""
        if self.status in ("unknown", "error"):
            return ()
        return tuple(effort.engine for effort in self.efforts if effort.found or effort.refuted) or ("evaluator",)

    @property
    def title(self) -> str:
        return self.label or ", ".join(self.columns)

    # Python fixes the names of these hooks, so here a lower layer calls on the reports.
    def __str__(self) -> str:
        return str(import_module("cfcheck.report.text").describe(self))

    def _repr_html_(self) -> str:
        return str(import_module("cfcheck.report.frames").as_html(self))

    def to_frame(self, library: Literal["pandas", "polars"] = "pandas") -> Any:
        """A line per member of a table, per closest world, or per world of a witness."""
        return import_module("cfcheck.report.frames").frame(self, library)

    @classmethod
    def unreadable(cls, file: str, error: InputError) -> Verdict:
        """What stands in for the queries of a spec that could not be loaded."""
        place = error.diagnostics[0].place
        heading = {"line": place.line if place and place.file == file else 0, "verb": "load", "columns": ()}
        return cls(file=file, label="the spec cannot be loaded", status="error", errors=error.diagnostics, **heading)  # type: ignore[arg-type]


def exit_code(statuses: set[Status]) -> int:
    """The first that applies: 2 for an error or no query at all, 1 for a failure, 3 for an unknown, else 0."""
    return 2 if not statuses or "error" in statuses else 1 if "fail" in statuses else 3 if "unknown" in statuses else 0
