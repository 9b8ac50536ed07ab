"""The Python interface, which the command line uses too."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.formula.domains import BOOL, Categories, Value, decimal
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Population
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided, did_you_mean
from cfcheck.spec import groups
from cfcheck.spec.context import Context, Supplies
from cfcheck.spec.literals import described
from cfcheck.spec.queries import DEFAULT_TIMEOUT, Query
from cfcheck.spec.statements import QUERIES, statements
from cfcheck.spec.verdict import Verdict
from cfcheck.syntax.parser import parse
from cfcheck.syntax.quoting import quote_category, quote_name, quote_string
from cfcheck.syntax.tree import Node, Source

__all__ = ["InputError", "Spec", "Target", "Verdict", "from_model", "load", "loads"]

# A target as a spec writes it, a row of the first data group, or a world's values.
Target = str | int | Mapping[str, object] | None

_KEPT_QUERIES = 256


class Spec:
    """A loaded spec: its `queries`, and any others that you `ask`."""

    def __init__(self, source: Source, supplies: Supplies, timeout: float | None = DEFAULT_TIMEOUT) -> None:
        self.source, self.supplies = source, supplies
        written = statements(source)
        try:
            with clock.TimeLimit(None if timeout is None else max(timeout, DEFAULT_TIMEOUT)):
                self.context = Context(written, supplies)
        except Undecided as error:
            raise InputError(f"the declarations of {source.name} could not be checked: {error.reason}") from None
        self.queries = tuple(Query.of(node, self.context) for node in written if node.kind in QUERIES)
        self._asked: dict[tuple[object, ...], Query] = {}

    @property
    def features(self) -> dict[str, str]:
        """Each feature's domain, as a spec would write it."""
        return {feature.name: described(feature.domain) for feature in self.context.space.features}

    def select(self, patterns: Sequence[str] = ()) -> list[Query]:
        """The queries whose label, or formula if there is none, holds one of the patterns, in any letter case."""
        return [
            query
            for query in self.queries
            if not patterns or any(p.casefold() in (query.label or query.body.written).casefold() for p in patterns)
        ]

    def check(self, *patterns: str, timeout: float | None = DEFAULT_TIMEOUT, strict: bool = False) -> list[Verdict]:
        """Run the spec's own queries. A query in error gives a verdict with that status."""
        return [query.run(timeout, strict) for query in self.select(patterns)]

    def ask(
        self,
        formula: str,
        at: Target = None,
        *,
        using: str | None = None,
        each: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        strict: bool = False,
    ) -> Verdict:
        """Check a formula, or show any other terms. With `each`, show them at every member. Bad input raises."""
        written = at if isinstance(at, str) else None
        query = self.query(formula, written, using=using, each=each)
        verdict = query.run(timeout, strict, None if at is None or written is not None else self.target(at))
        if verdict.errors:
            raise InputError.of(verdict.errors)
        return verdict

    def query(self, formula: str, at: str | None = None, *, using: str | None = None, each: bool = False) -> Query:
        """A query that is not in the spec. A target may start with `each`."""
        key = (formula, at, using, each)
        if key not in self._asked:
            if len(self._asked) >= _KEPT_QUERIES:
                del self._asked[next(iter(self._asked))]
            self._asked[key] = self._query(*key)
        return self._asked[key]

    def target(self, at: Target) -> Population:
        """The members of a target."""
        context = self.context
        if at is None:
            return context.all
        if isinstance(at, str):
            return groups.target(parse(Source("<target>", at), "target"), context.resolver())
        if isinstance(at, numbers.Integral):
            if not context.rows:
                raise InputError("this spec has no data, so it has no rows")
            return groups.alone_in_group(groups.row(context, next(iter(context.rows)), int(at)))
        values = dict(self._codes(at))  # type: ignore[arg-type]
        return groups.alone_in_group(groups.lawful(groups.with_values(None, values, context), context))

    def _codes(self, world: Mapping[str, object]) -> Iterator[tuple[Var, float]]:
        named = self.context.space.named
        for name, value in world.items():
            if name in named:
                yield named[name], groups.code_of(_as_value(value, named[name]), named[name])
            elif not self.context.column(name) and name not in self.context.nodes:
                raise InputError(f"`{name}` is not a feature", hint=did_you_mean(str(name), named))

    def _query(self, formula: str, at: str | None, using: str | None, each: bool) -> Query:
        body = parse(Source("<formula>", formula), "terms")
        target = None
        if at is not None:
            first, _, rest = at.strip().partition(" ")
            each, at = (True, rest) if first == "each" and rest else (each, at)
            if at.isdecimal() and self.context.rows:
                at = f"{quote_name(next(iter(self.context.rows)))}[{at}]"
            target = parse(Source("<target>", at), "target")
        closeness = None if using is None else Node("name", (), using, Source("<using>", using), 0, len(using))
        query = Query(self.context, body, "show", body, at=target, each=each, using=closeness)
        is_formula = len(query.terms) == 1 and query.terms[0].sort == BOOL
        return replace(query, verb="check") if is_formula and not each else query


def load(path: str | os.PathLike[str], *, trust: bool = False, objects: Mapping[str, object] | None = None) -> Spec:
    """Read a spec. `trust` lets it unpickle models and import Python files.

    `objects` are frames and fitted models that stand in for the files of those names.
    """
    return Spec(Source.read(Path(path)), Supplies(objects or {}, trust))


def loads(
    text: str,
    *,
    name: str = "<spec>",
    folder: str | os.PathLike[str] = ".",
    trust: bool = False,
    objects: Mapping[str, object] | None = None,
) -> Spec:
    """Read a spec from a string. Its paths are relative to `folder`."""
    return Spec(Source(name, text, Path(folder)), Supplies(objects or {}, trust))


def from_model(
    model: object,
    data: object,
    *,
    labels: Sequence[str] | Mapping[str, object] | None = None,
    exclude: Sequence[str] = (),
    inputs: Sequence[str] = (),
    declarations: str = "",
) -> Spec:
    """A spec in which the classifier `model` is a fitted estimator, and the group `data` a pandas or polars frame.

    `labels` name the classes, `exclude` lists the columns that are not features, and `declarations` adds to it.
    A model that was fitted on bare arrays needs its `inputs` named, in order.
    """
    excepted = f" except {{{', '.join(map(quote_name, exclude))}}}" if exclude else ""
    if isinstance(labels, Mapping):
        named = [f"{quote_category(label)}: {_class_text(value)}" for label, value in labels.items()]
    else:
        named = [quote_category(label) for label in labels or ()]
    sort = f" : {{{', '.join(named)}}}" if named else ""
    options = f", inputs: {{{', '.join(map(quote_name, inputs))}}}" if inputs else ""
    text = f'{declarations}\ndata data = "data"{excepted}\nclassifier model{sort} = load("model"{options})\n'
    return loads(text, objects={"data": data, "model": model})


def _class_text(value: object) -> str:
    return quote_string(value) if isinstance(value, str) else str(value).lower()


def _as_value(value: Any, feature: Var) -> Value:
    sort = feature.sort
    if value is None or type(value).__name__ == "NAType" or value != value:
        return None
    if isinstance(sort, Categories):
        if sort.boolean and isinstance(value, bool | np.bool_):
            return bool(value)
        if not sort.boolean and str(value) in sort.positions:
            return str(value)
    elif isinstance(value, numbers.Real) and not isinstance(value, bool) and np.isfinite(float(value)):
        return value if isinstance(value, Fraction) else decimal(float(str(value)))
    hint = did_you_mean(str(value), sort.names) if isinstance(sort, Categories) else None
    raise InputError(f"{value!r} is not a value of `{feature.name}`, which is {described(feature.domain)}", hint=hint)
