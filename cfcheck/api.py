"""The Python interface, which the command line uses too."""

from __future__ import annotations

import copy
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.formula.domains import BOOL, Categories, Domain, Grid, Value, decimal
from cfcheck.formula.printer import literal_text
from cfcheck.model.groups import Population
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, Undecided, did_you_mean
from cfcheck.search.engines import chosen
from cfcheck.spec import groups, hints
from cfcheck.spec.context import Context, Supplies
from cfcheck.spec.intervals import require_precision
from cfcheck.spec.literals import described
from cfcheck.spec.queries import DEFAULT_TIMEOUT, Query
from cfcheck.spec.statements import QUERIES, statements
from cfcheck.spec.verdict import Verdict
from cfcheck.syntax.parser import parse
from cfcheck.syntax.quoting import quote_category, quote_name
from cfcheck.syntax.tree import Node, Source

__all__ = ["InputError", "Spec", "Target", "Verdict", "from_model", "load", "loads"]

# A target as a spec writes it, a row of the first data group, or a world's values: a mapping, a series or a frame.
Target = str | int | Mapping[str, object] | Any | None

_KEPT_QUERIES = 256
_SPEC = "<spec>"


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
        self._wider: tuple[object, Spec] | None = None

    @property
    def features(self) -> dict[str, str]:
        """Each feature's domain, as a spec would write it."""
        listed = self.context.listed
        return {f.name: _described(f.domain, listed.get(f.name, ())) for f in self.context.space.features}

    def select(self, patterns: Sequence[str] = ()) -> list[Query]:
        """The queries whose label, or formula if there is none, holds one of the patterns, in any letter case."""
        return [query for query in self.queries if not patterns or any(map(query.mentions, patterns))]

    def check(
        self,
        *patterns: str,
        timeout: float | None = DEFAULT_TIMEOUT,
        strict: bool = False,
        engines: Sequence[str] = (),
        precision: float | None = None,
    ) -> list[Verdict]:
        """Run the spec's own queries. A query in error gives a verdict with that status."""
        engines = chosen(engines)
        require_precision(precision)
        return [query.run(timeout, strict, None, engines, precision) for query in self.select(patterns)]

    def ask(
        self,
        formula: str,
        at: Target = None,
        *,
        using: str | None = None,
        each: bool = False,
        timeout: float | None = DEFAULT_TIMEOUT,
        strict: bool = False,
        engines: Sequence[str] = (),
        precision: float | None = None,
    ) -> Verdict:
        """Check a formula, or show any other terms. With `each`, show them at every member. Bad input raises."""
        require_precision(precision)
        written = at if isinstance(at, str) else None
        spec = self if at is None or isinstance(at, str | numbers.Integral) else self._covering(self._values(at))
        query = spec.query(formula, written, using=using, each=each)
        members = None if at is None or written is not None else spec.target(at)
        verdict = query.run(timeout, strict, members, chosen(engines), precision)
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
        values = {name: groups.code_of(value, name, context) for name, value in self._values(at).items()}
        return groups.alone_in_group(groups.lawful(groups.with_values(None, values, context), context))

    def _values(self, at: Any) -> dict[str, Value]:
        """The values that a mapping, a series or a frame of one row gives to features and one-hot columns."""
        context, named = self.context, self.context.space.named
        values: dict[str, Value] = {}
        for key, value in _entries(at):
            if (name := str(key)) in named:
                values[name] = _as_value(value, name, named[name].domain)
            elif name in context.dummies:
                values[name] = _as_value(value, name, BOOL)
            elif not context.column(name) and name not in context.nodes:
                raise InputError(f"`{name}` is not a feature", hint=did_you_mean(name, [*named, *context.dummies]))
        return values

    def _covering(self, world: Mapping[str, Value]) -> Spec:
        """This spec, with its inferred ranges widened if the world lies outside them."""
        context, beyond = self.context, {}
        for name, value in world.items():
            grid = context.space.named[name].domain if name in context.inferred else None
            if not (isinstance(grid, Grid) and isinstance(value, Fraction)) or float(value) in grid.special:
                continue
            if not grid.low <= value <= grid.high or value not in context.listed.get(name, [value]):
                beyond[name] = [value]
        if not beyond:
            return self
        with context.lock:
            if self._wider is None or self._wider[0] != beyond:
                wider = copy.copy(self)
                wider.context, wider._asked, wider._wider = context.reaching(beyond), {}, None
                self._wider = beyond, wider
            return self._wider[1]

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


def load(
    path: str | os.PathLike[str],
    *,
    trust: bool = False,
    objects: Mapping[str, object] | None = None,
    confirm: bool = True,
    fallback: bool = False,
) -> Spec:
    """Read a spec. `trust` lets it unpickle models and import Python files.

    `objects` are frames and fitted models that stand in for the files of those names. With `confirm`, a model's file is
    held against its library if that is installed. With `fallback`, an estimator that cannot be read is only asked.
    """
    return _spec(Source.read(Path(path)), Supplies(objects or {}, trust, confirm, fallback))


def loads(
    text: str,
    *,
    name: str = _SPEC,
    folder: str | os.PathLike[str] = ".",
    trust: bool = False,
    objects: Mapping[str, object] | None = None,
    confirm: bool = True,
    fallback: bool = False,
) -> Spec:
    """Read a spec from a string. Its paths are relative to `folder`."""
    return _spec(Source(name, text, Path(folder)), Supplies(objects or {}, trust, confirm, fallback))


def _spec(source: Source, supplies: Supplies) -> Spec:
    try:
        return Spec(source, supplies)
    except InputError as error:
        raise hints.for_python(error) from error.__cause__


def from_model(
    model: object,
    data: object,
    *,
    labels: Sequence[str] | Mapping[str, object] | None = None,
    exclude: Sequence[object] = (),
    declarations: str = "",
    inputs: Sequence[object] = (),
    codes: Mapping[Any, Mapping[Any, Any]] | None = None,
    recorded: object = None,
    threshold: Mapping[Any, float] | None = None,
    steps: Mapping[str, Sequence[str]] | None = None,
    output: str | None = None,
    opaque: bool = False,
) -> Spec:
    """A spec in which the classifier `model` is a fitted estimator, and the group `data` a pandas or polars frame.

    `labels` name the classes, `exclude` lists the columns that are not features, and `declarations` adds to it.
    The rest are the options of a spec's `load`. An estimator that cannot be read is only asked.
    """
    excepted = f" except {_braced(quote_name(str(name)) for name in exclude)}" if len(exclude) else ""
    sort = f" : {_option(labels)}" if labels is not None and len(labels) else ""
    options = load_options(
        inputs=inputs,
        codes=codes,
        recorded=None if recorded is None else str(recorded),
        threshold=threshold,
        steps=steps,
        output=output,
        opaque=opaque or None,
    )
    text = f'{declarations}\ndata data = "data"{excepted}\nclassifier model{sort} = load("model"{options})\n'
    try:
        return loads(text, objects={"data": data, "model": model}, fallback=True)
    except InputError as error:
        raise hints.for_keywords(error, _SPEC, written=declarations.count("\n") + 1) from error.__cause__


def load_options(**options: object) -> str:
    """Options as they follow the file's name in a spec's `load(…)`. Those that are None or empty are left out."""
    written = {key: _option(value) for key, value in options.items() if value is not None}
    return "".join(f", {key}: {text}" for key, text in written.items() if text != "{}")


def _option(value: Any) -> str:
    """A list of names, a mapping from names, or one value."""
    if hasattr(value, "items"):
        return _braced(f"{quote_category(str(key))}: {_entry(own)}" for key, own in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return _braced(quote_category(str(name)) for name in value)
    if _is_blank(value):
        return "missing"
    if isinstance(value, Fraction):
        return str(float(value))
    return str(value).lower() if isinstance(value, numbers.Real | np.bool_) else quote_category(str(value))


def _entry(value: Any) -> str:
    """What a name is mapped to. The keys of its own mapping are values, which may be numbers."""
    if hasattr(value, "items"):
        return _braced(f"{_option(key)}: {_option(own)}" for key, own in value.items())
    return _option(value)


def _braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _described(domain: Domain, listed: Sequence[Fraction]) -> str:
    if not listed:
        return described(domain)
    special = f" special {_braced(literal_text(decimal(code)) for code in domain.special)}" if domain.special else ""
    return _braced(map(literal_text, listed)) + special + " or missing" * domain.missing


def _entries(at: Any) -> Iterable[tuple[object, object]]:
    if hasattr(at, "columns"):
        if len(at) != 1:
            raise InputError(f"`at` takes a frame of one row, and this has {len(at):,}", hint="ask at each row in turn")
        # Column by column, so that each value keeps its own type.
        return [(name, at[name].to_numpy()[0]) for name in at.columns]
    if not hasattr(at, "items"):
        raise InputError("`at` takes a target, a row number, a mapping, a pandas series or a frame of one row")
    return zip(at.index, at.to_numpy(), strict=True) if hasattr(at, "index") else at.items()


def _is_blank(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _as_value(value: Any, name: str, domain: Domain) -> Value:
    if _is_blank(value):
        return None
    is_number = isinstance(value, numbers.Real) and np.isfinite(float(value))
    if isinstance(domain, Grid):
        if is_number and not isinstance(value, bool):
            return value if isinstance(value, Fraction) else decimal(float(str(value)))
    elif domain.boolean:
        if isinstance(value, np.bool_) or (is_number and value in (0, 1)):
            return bool(value)
    else:
        # A series makes floats of a row's whole numbers.
        for text in (str(value), str(value).removesuffix(".0") if is_number else ""):
            if text in domain.positions:
                return text
    hint = did_you_mean(str(value), domain.names) if isinstance(domain, Categories) else None
    raise InputError(f"{value!r} is not a value of `{name}`, which is {described(domain)}", hint=hint)
