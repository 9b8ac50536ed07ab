"""How an analysis becomes a term of the language. The modules of `cfcheck.analyses` each list some."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from cfcheck.closeness.protocol import Closeness
from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import FINDING, Sort
from cfcheck.formula.points import Frame
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.terms import Term
from cfcheck.model.groups import Population, Sample
from cfcheck.model.space import Space
from cfcheck.runtime.errors import InputError
from cfcheck.search.cost import Cost
from cfcheck.search.finder import Finder, Over, finder

if TYPE_CHECKING:
    from cfcheck.evaluate.evaluator import Evaluator


class Kind(Enum):
    """What an argument is written as. The comment says what `run` is given."""

    GOAL = "a formula"  # a Term without probabilities, in which `old` is the focal point
    FORMULA = "a formula about one world"  # a Term without `old`
    TERM = "a term"  # the same, of any sort
    FEATURE = "a feature"  # a Var
    NUMBER = "a number"  # a Fraction
    FLAG = "true or false"  # a bool
    WORD = "a name or a string"  # a str
    GROUP = "a group"  # its name, for `judge.group(name)`
    CLOSENESS = "a closeness"  # its name, for `judge.closeness(name)`
    RECORD = "a record"  # the (name, value) pairs of `fields`, written `{key: value}` or declared by `explainee`


REQUIRED = object()


@dataclass(frozen=True)
class Parameter:
    """Given by position or as `name: value`. With `many` it is written `{a, b}` or `a`, and gives a tuple."""

    name: str
    kind: Kind
    default: Any = REQUIRED
    many: bool = False
    fields: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class Analysis:
    """`run(site, **arguments)` returns a `Finding`, or for another `sort` a bool, a number or `Rationals`.

    It is taken at each world alone, or with `of_group` once for the whole group. `local` promises that its
    value depends only on the features that its arguments and its closeness read. If `batched`, the site's
    origin is a whole frame, and `run` returns an array of values.
    """

    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    run: Callable[..., object]
    sort: Sort = FINDING
    of_group: bool = False
    local: bool = False
    batched: bool = False


class Finding(ABC):
    """The immutable result of an analysis. It holds plain values, so that it can be sent between processes."""

    # The module of `report.pictures` that draws it.
    drawn_by: ClassVar[str | None] = None

    @abstractmethod
    def data(self) -> object:
        """Dicts, lists and plain values, for JSON."""

    @abstractmethod
    def lines(self) -> list[str]:
        """The result in plain words, the most important line first."""

    def count(self) -> int:
        """What `count(…)` gives. Raise `Undecided` if a list was cut off."""
        raise InputError("this analysis has no size to count")

    def incomplete(self) -> str | None:
        """Why the result is only partial, which makes the query's status `unknown`."""
        return None

    def svg(self) -> str | None:
        return self.drawn_by and str(import_module(f"cfcheck.report.pictures.{self.drawn_by}").draw(self))

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def _repr_svg_(self) -> str | None:
        return self.svg()


class Gathering(Finding):
    """A finding that is also a group: `group g = name(WORLD, arguments…)`."""

    @abstractmethod
    def members(self, judge: Evaluator) -> Sample: ...


@dataclass(frozen=True, eq=False)
class Site:
    """Where an analysis is taken: at `origin`, a frame of one point, or for a group analysis at `group`.

    `counted` is set when only the size of the finding is wanted, and then no list should be cut short.
    """

    judge: Evaluator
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
