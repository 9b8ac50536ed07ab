"""Typed terms. Nodes are immutable and interned, so equal terms are one object and hash by identity.

Derived forms have no node of their own: `a -> b` is `Or(Not(a), b)`, `a <-> b` is an equality, `x != y` is
its negation, `a ◇→ b` is `Not(Would(a, Not(b)))`, and `[α] φ` compares a `Chance`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from inspect import get_annotations
from itertools import zip_longest
from typing import Any, ClassVar, Protocol, dataclass_transform
from weakref import WeakValueDictionary

from cfcheck.formula.arrays import Floats
from cfcheck.formula.domains import BOOL, NUMBER, Domain, Sort, Value
from cfcheck.formula.operators import OPERATORS


class Trait:
    """What a term holds anywhere inside it, as bits. An `IntFlag` is too slow for how often they are tested."""

    TRAINED = 1  # a trained model
    PARTIAL = 2  # something that can be an error at a point
    ARROW = 4
    PROBABILITY = 8
    MODAL = 16  # anything that needs more than the point and its `old` points: arrows, groups, analyses
    ROW = 32  # a column that only rows have
    WHENEVER = 64


_INTERNED: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()


@dataclass_transform(frozen_default=True, eq_default=False)
class _Interning(type):
    """A node's fields are its class's annotations, as in a dataclass. Generating those would slow every start."""

    fields: tuple[str, ...]

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> None:
        cls.fields = cls.__match_args__ = (*cls.fields, *get_annotations(cls)) if bases else ()  # type: ignore[misc]

    def __call__(cls, *parts: Any) -> Any:
        key = (cls, *parts)
        term = _INTERNED.get(key)
        if term is None:
            term = super().__call__()
            term._derive(parts)
            _INTERNED[key] = term
        return term


class Term(metaclass=_Interning):
    """Build nodes with positional arguments. The attributes below are derived once, on construction."""

    parts: ClassVar[tuple[Any, ...]]
    children: ClassVar[tuple[Term, ...]]
    sort: ClassVar[Sort]
    traits: ClassVar[int]
    depth: ClassVar[int]
    # The features read at the point itself, at its `old` point, at that one's `old` point, and so on.
    levels: ClassVar[tuple[frozenset[int], ...]]

    @property
    def reads(self) -> frozenset[int]:
        return self.levels[0]

    @property
    def leaves_point(self) -> bool:
        """Whether the children are read at other worlds, from which `old` leads back to this point."""
        return False

    def has(self, traits: int) -> bool:
        return self.traits & traits != 0

    def map(self, change: Callable[[Term], Term]) -> Term:
        """The same node over changed children."""
        changed = tuple(map(change, self.children))
        return self if changed == self.children else type(self)(*_refilled(self.parts, iter(changed)))

    def _sort(self) -> Sort:
        return BOOL

    def _traits(self) -> int:
        return 0

    def _levels(self) -> tuple[frozenset[int], ...]:
        by_level = zip_longest(*[child.levels for child in self.children], fillvalue=_NONE)
        levels = tuple([_NONE.union(*level) for level in by_level]) or (_NONE,)
        return (_NONE.union(*levels[:2]), *levels[2:]) if self.leaves_point else levels

    def _derive(self, parts: tuple[Any, ...]) -> None:
        vars(self).update(zip(type(self).fields, parts, strict=True))
        children = tuple(_terms_in(parts))
        traits = self._traits()
        for child in children:
            traits |= child.traits
        depth = 1 + max([child.depth for child in children], default=0)
        vars(self).update(parts=parts, children=children, traits=traits, depth=depth)
        vars(self).update(sort=self._sort(), levels=self._levels())

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a term cannot be changed")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts


_NONE: frozenset[int] = frozenset()


def _terms_in(parts: tuple[Any, ...]) -> Iterable[Term]:
    for part in parts:
        if isinstance(part, Term):
            yield part
        elif type(part) is tuple:
            yield from _terms_in(part)


def _refilled(parts: tuple[Any, ...], terms: Iterator[Term]) -> tuple[Any, ...]:
    return tuple(
        [next(terms) if isinstance(p, Term) else _refilled(p, terms) if type(p) is tuple else p for p in parts]
    )


class Const(Term):
    """A literal. None is `missing`."""

    value: Value
    of: Sort

    def _sort(self) -> Sort:
        return self.of


class Var(Term):
    """A feature: column `index` of a matrix of points."""

    index: int
    name: str
    domain: Domain

    def _sort(self) -> Sort:
        return self.domain.sort

    def _levels(self) -> tuple[frozenset[int], ...]:
        return (frozenset([self.index]),)


@dataclass(frozen=True, eq=False)
class Cells:
    """A column's codes in each table that has it, by the tag under which points carry their row numbers."""

    by_tag: dict[str, Floats]


class Column(Term):
    """A column that is not a feature. Only a row has a value for it."""

    name: str
    of: Sort
    cells: Cells

    def _sort(self) -> Sort:
        return self.of

    def _traits(self) -> int:
        return Trait.PARTIAL | Trait.ROW


class Old(Term):
    body: Term

    def _sort(self) -> Sort:
        return self.body.sort

    def _levels(self) -> tuple[frozenset[int], ...]:
        return (_NONE, *self.body.levels)


class Keep(Term):
    """`same` and `only`: the features `kept` have their old values. `named` are those the user wrote."""

    kept: tuple[Var, ...]
    named: frozenset[int]

    def _levels(self) -> tuple[frozenset[int], ...]:
        return (frozenset(feature.index for feature in self.kept),) * 2


class Changes(Term):
    """How many of `features` differ from their old values."""

    features: tuple[Var, ...]

    def _sort(self) -> Sort:
        return NUMBER

    def _levels(self) -> tuple[frozenset[int], ...]:
        return (frozenset(feature.index for feature in self.features),) * 2


class Not(Term):
    body: Term


class And(Term):
    terms: tuple[Term, ...]


class Or(Term):
    terms: tuple[Term, ...]


class If(Term):
    condition: Term
    then: Term
    otherwise: Term

    def _sort(self) -> Sort:
        return self.then.sort


class Compare(Term):
    """`relation` is one of = < <= > >=. Both sides have one sort."""

    relation: str
    left: Term
    right: Term


class Math(Term):
    """An operator from the table in `operators.py`."""

    operation: str
    terms: tuple[Term, ...]

    def _sort(self) -> Sort:
        return NUMBER

    def _traits(self) -> int:
        return 0 if all(isinstance(d, Const) and d.value != 0 for d in self.divisors) else Trait.PARTIAL

    @property
    def divisors(self) -> tuple[Term, ...]:
        return self.terms[1:] if OPERATORS[self.operation].divides else ()


class Rule(Term):
    """A classifier that is written as a term. Its value is that of `body`."""

    name: str
    body: Term

    def _sort(self) -> Sort:
        return self.body.sort


class Trained(Protocol):
    """A trained model, given one column of codes per input."""

    def predict(self, inputs: Floats) -> Floats:
        """The position of each row's class, or a regressor's value."""

    def scores(self, inputs: Floats) -> Floats:
        """A column of probabilities per class."""


class Predict(Term):
    name: str
    model: Trained
    inputs: tuple[Term, ...]
    labels: Sort

    def _sort(self) -> Sort:
        return self.labels

    def _traits(self) -> int:
        return Trait.TRAINED


class Score(Term):
    """The probability that the model of `prediction` gives to the class at position `label`."""

    prediction: Predict
    label: int

    def _sort(self) -> Sort:
        return NUMBER


class Modal(Term):
    """The nodes that only the full evaluator can read."""

    def _traits(self) -> int:
        return Trait.MODAL | Trait.PARTIAL


class Arrow(Modal):
    """`consequent`, read at the counterparts for `antecedent`."""

    antecedent: Term
    consequent: Term
    closeness: str

    @property
    def leaves_point(self) -> bool:
        return True

    def _traits(self) -> int:
        return super()._traits() | Trait.ARROW


class Would(Arrow):
    """True when the consequent is true at every counterpart."""


class Had(Arrow):
    """The value of the consequent at the counterpart, of any sort. With none it is `missing`, or a formula is false."""

    def _sort(self) -> Sort:
        return self.consequent.sort

    @property
    def absent(self) -> Term:
        return FALSE if self.sort == BOOL else Const(None, self.sort)


class Whenever(Modal):
    """True when `consequent` holds at every world that satisfies `antecedent` and changes only `free`."""

    antecedent: Term
    consequent: Term
    free: frozenset[int]

    @property
    def leaves_point(self) -> bool:
        return True

    def _traits(self) -> int:
        return super()._traits() | Trait.WHENEVER


class Alone(Modal):
    """`body` at one member taken alone. Inside a `Chance`, its arrows are true or false and draw nothing."""

    body: Term

    def _sort(self) -> Sort:
        return self.body.sort


class Chance(Modal):
    """`P(body | given)`. `share(φ)` is the chance of `Alone(φ)`."""

    body: Term
    given: Term

    def _sort(self) -> Sort:
        return NUMBER

    def _traits(self) -> int:
        return super()._traits() | Trait.PROBABILITY


class Observe(Modal):
    """The end of an `Average`'s path: the number `body`, counted where `given` holds."""

    body: Term
    given: Term


class Average(Modal):
    """A weighted mean or median. `path` is an `Observe` inside the arrows that first move the group."""

    kind: str
    path: Term

    def _sort(self) -> Sort:
        return NUMBER

    def _traits(self) -> int:
        return super()._traits() | Trait.PROBABILITY


class Member(Modal):
    """Membership of a declared group, by the values of all `features`."""

    group: str
    features: tuple[Var, ...]


class Noise(Modal):
    """The draw of an SCM's noise, which has the variable `index` there. It stands in a `Had` that sets nothing."""

    index: int
    name: str
    of: Sort
    closeness: str

    def _sort(self) -> Sort:
        return self.of


class Call(Modal):
    """An analysis. `arguments` pairs each parameter's name with a term, a tuple of terms or a plain value."""

    name: str
    arguments: tuple[tuple[str, Any], ...]
    closeness: str
    of: Sort
    of_group: bool

    @property
    def leaves_point(self) -> bool:
        return True

    def _sort(self) -> Sort:
        return self.of

    def _traits(self) -> int:
        return super()._traits() | (Trait.PROBABILITY if self.of_group else 0)


class Count(Modal):
    """The size of what an analysis found."""

    finding: Term

    def _sort(self) -> Sort:
        return NUMBER


def output_of(term: Term) -> tuple[Predict, int | None]:
    """The prediction behind a `Score` with its class, or a `Predict` itself with None."""
    assert isinstance(term, Predict | Score)
    return (term.prediction, term.label) if isinstance(term, Score) else (term, None)


TRUE = Const(True, BOOL)
FALSE = Const(False, BOOL)
FALSEHOODS = (FALSE, Not(TRUE))
"""The consequents of `ψ □→ false` and `ψ ◇→ true`, which ask only whether there is a counterpart."""


def number(value: Fraction | int) -> Const:
    return Const(Fraction(value), NUMBER)
