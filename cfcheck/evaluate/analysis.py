"""How an analysis becomes a term of the language. `cfcheck.explain` has the analyses themselves."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from functools import cached_property
from importlib import import_module
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

from cfcheck.closeness.protocol import Closeness
from cfcheck.evaluate.judge import Judge
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, FINDING, NUMBER, Sort
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import term_text
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term, Var
from cfcheck.formula.values import Values
from cfcheck.model.groups import Population, Sample
from cfcheck.model.space import Space, World
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Cost
from cfcheck.search.finder import Finder, Over, finder


class Kind(Enum):
    """What an argument is written as. The comment says what `run` is given."""

    GOAL = "a formula"  # a Term without probabilities, in which `old` is the focal point
    FORMULA = "a formula about one world"  # a Term without `old`
    TERM = "a term"  # the same, of any sort
    FIGURE = "a number of the group"  # a Term without `old`, which may hold probabilities
    FEATURE = "a feature"  # a Var
    NUMBER = "a number"  # a Fraction
    FLAG = "true or false"  # a bool
    WORD = "a name or a string"  # a str
    GROUP = "a group"  # its name, for `judge.group(name)`
    CLOSENESS = "a closeness"  # its name, for `judge.closeness(name)`
    RECORD = "a record"  # the (name, value) pairs of `fields`, written `{key: value}` or declared by `explainee`


# An analysis declares its parameters by these annotations, and by the plain types in `_KINDS`.
Goal = Annotated[Term, Kind.GOAL]
Formula = Annotated[Term, Kind.FORMULA]
Figure = Annotated[Term, Kind.FIGURE]
GroupName = Annotated[str, Kind.GROUP]
ClosenessName = Annotated[str, Kind.CLOSENESS]
_KINDS = {Term: Kind.TERM, Var: Kind.FEATURE, Fraction: Kind.NUMBER, bool: Kind.FLAG, str: Kind.WORD}

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    """Given by position or as `name: value`. With `many` it is written `{a, b}` or `a`, and gives a tuple."""

    name: str
    kind: Kind
    default: Any = REQUIRED
    many: bool = False
    fields: tuple[Parameter, ...] = ()


def _parameters(function: Callable[..., object]) -> Iterator[Parameter]:
    """A tuple takes many values, and `Annotated[…, SomeClass]` a record of that class's fields."""
    for name, declared in inspect.signature(function, eval_str=True).parameters.items():
        hint = declared.annotation
        hint = get_args(hint)[0] if type(None) in get_args(hint) else hint
        hint = get_args(hint)[0] if (many := get_origin(hint) is tuple) else hint
        if hint is not Site:
            kind = _KINDS.get(hint) or get_args(hint)[1]
            fields = () if isinstance(kind, Kind) else tuple(_parameters(kind))
            yield Parameter(name, Kind.RECORD if fields else kind, declared.default, many, fields)


@dataclass(frozen=True)
class Analysis:
    """A function `run(site, …)` as a term, with the function's name and parameters, and its docstring as a summary.

    It returns a `Finding`, a bool, or else a number or `Rationals`. It is taken at each world alone, or with `of_group`
    once for the whole group. `local` promises that its value depends only on the features that its arguments and its
    closeness read. If `batched`, the site's origin is a whole frame, and `run` returns an array of values.
    """

    run: Callable[..., object]
    of_group: bool = False
    local: bool = False
    batched: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(_parameters(self.run))

    @cached_property
    def sort(self) -> Sort:
        result = inspect.signature(self.run, eval_str=True).return_annotation
        return BOOL if result is bool else NUMBER if result in (int, Rationals, Values) else FINDING


DECLARED: dict[str, Analysis] = {}
_Run = TypeVar("_Run", bound=Callable[..., object])


def analysis(*, of_group: bool = False, local: bool = False, batched: bool = False) -> Callable[[_Run], _Run]:
    """Make a function an `Analysis`. Its name also goes in `explain.MODULES`, by which it is found."""

    def declare(run: _Run) -> _Run:
        DECLARED[run.__name__] = Analysis(run, of_group, local, batched)
        return run

    return declare


class Finding:
    """The immutable result of an analysis. It holds plain values, so that it can be sent between processes.

    `report.findings` gives its words and its JSON. Only the hooks for `print` and for notebooks reach up to that layer.
    """

    # The module of `report.pictures` that draws it.
    drawn_by: ClassVar[str | None] = None

    def count(self) -> int:
        """What `count(…)` gives. Raise `Undecided` if a list was cut off."""
        raise InputError("this analysis has no size to count")

    def incomplete(self) -> str | None:
        """Why the result is only partial, which makes the query's status `unknown`."""
        return None

    def svg(self) -> str | None:
        return self.drawn_by and str(import_module(f"cfcheck.report.pictures.{self.drawn_by}").draw(self))

    def __str__(self) -> str:
        return "\n".join(import_module("cfcheck.report.findings").lines(self))

    def _repr_svg_(self) -> str | None:
        return self.svg()


class Gathering(Finding, ABC):
    """A finding that is also a group: `group g = name(WORLD, arguments…)`."""

    @abstractmethod
    def members(self, judge: Judge) -> Sample: ...


@dataclass(frozen=True, eq=False)
class Site:
    """Where an analysis is taken: at `origin`, a frame of one point, or for a group analysis at `group`.

    `counted` is set when only the size of the finding is wanted, and then no list should be cut short.
    """

    judge: Judge
    origin: Frame
    group: Population | None
    closeness_name: str
    counted: bool = False

    @property
    def space(self) -> Space:
        return self.judge.space

    @property
    def row(self) -> Floats:
        return self.origin.points.codes[0]  # type: ignore[no-any-return]

    @property
    def world(self) -> World:
        return self.space.world(self.row)

    @property
    def population(self) -> Population:
        """The group, for an analysis that is `of_group`."""
        assert self.group is not None
        return self.group

    @property
    def closeness(self) -> Closeness:
        return self.judge.closeness(self.closeness_name)

    @property
    def cost(self) -> Cost:
        cost = self.closeness.cost
        if cost is None:
            raise InputError(
                f"this analysis needs a distance, and the closeness `{self.closeness_name}` has none",
                hint="declare a norm, such as `closeness plain = l1()`, and write `using plain`",
            )
        return cost

    def finder(self, goal: Term, *, measured: bool = True, over: Over = Over.ORDINARY) -> Finder:
        return finder(self.space, goal, self.cost if measured else None, self.judge, over=over)

    def distance(self, cost: Fraction) -> Fraction | float:
        """The distance at a cost, for a finding: a float if it is an irrational root."""
        distance, blur = self.cost.distance(cost)
        return float(distance) if blur else distance

    def exact_distance(self, cost: Fraction) -> Rationals:
        distance, blur = self.cost.distance(cost)
        return Rationals.of([distance], blur)

    def holds(self, goal: Term) -> bool:
        return bool(self.judge.truth(goal, self.origin.stay())[0])

    def text(self, term: Term) -> str:
        return term_text(term, self.judge.declarations.names)

    def at(self, point: Points) -> Site:
        return Site(self.judge, Frame(point), None, self.closeness_name)

    def seen_from_here(self, rows: Floats) -> Frame:
        """These worlds in a frame where `old` is the site's world."""
        return self.origin.step(Points(rows))


def whole(number: Fraction, name: str, least: int = 1) -> int:
    """The argument `name` as a count."""
    if number < least or number.denominator != 1:
        raise InputError(f"`{name}` must be a whole number, at least {least}")
    return int(number)
