"""One-hot columns in a table, read as the one feature that they spell."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Mask, same
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Sort, Value, decode, encode
from cfcheck.formula.terms import Compare, Const, If, Term, Var, number
from cfcheck.model.table import Series
from cfcheck.runtime.errors import InputError
from cfcheck.spec.data import Data

_SEPARATOR = re.compile(r"(?<=.)(?:[_=]|(?<!\d)[.: ])(?=.)")
_BLANK = "nan"
# First words that head a list of separate facts, as in `has_car` and `has_loan`.
_VERBS = frozenset({"is", "has", "had", "was", "can", "did", "owns", "uses", "flag", "any", "no", "num", "n"})
# Columns are one feature if independent ones would keep out of each other's rows with at most this chance, and at
# most one in the number of rows.
_COINCIDENCE = 0.05


@dataclass(frozen=True)
class Dummy:
    """A column that is set where `feature` has `value`. The feature is `rest` where none of its dummies is set."""

    feature: str
    value: Value
    boolean: bool
    rest: str | None = None

    @property
    def sort(self) -> Sort:
        return BOOL if self.boolean else NUMBER

    def term(self, feature: Var) -> Term:
        test = Compare("=", feature, Const(self.value, feature.sort))
        return test if self.boolean else If(test, number(1), number(0))


def merged(
    tables: Sequence[Data], declared: Mapping[str, Domain], taken: Collection[str]
) -> tuple[list[Data], dict[str, Dummy]]:
    """The tables with a column for each one-hot feature, and the columns that went. No new name is among `taken`."""
    shared = [name for name in tables[0].columns if all(name in data.columns for data in tables)]
    flags = {name: flag for name in shared if name not in declared and (flag := _flag(name, tables)) is not None}
    taken = {*taken, *declared, *(name for data in tables for name in data.table.columns)}
    values: dict[str, tuple[str, Value]] = {}
    for name, flag in flags.items():
        for prefix, text in _splits(name):
            if prefix in shared and prefix not in flags:
                values.update((name, (prefix, value)) for value in _echoed(text, flag, prefix, tables))

    features: dict[str, Series] = {}
    rests: dict[str, str] = {}
    for feature, members in _features({n: f for n, f in flags.items() if n not in values}, declared, shared):
        domain = declared.get(feature)
        while feature in features or (feature in taken and not _awaits_columns(feature, declared, shared)):
            feature, domain = feature + "_", None
        names = set(members.values()) - {_BLANK}
        spare = [name for name in domain.names if name not in names] if isinstance(domain, Categories) else []
        rest = spare[0] if len(spare) == 1 else "other"
        while rest in names:
            rest += "_"
        if not np.logical_or.reduce([flags[name] for name in members]).all():
            names.add(rests.setdefault(feature, rest))
        sort = Categories(tuple(sorted(names)))
        codes = np.full(sum(data.table.rows for data in tables), float(sort.positions.get(rest, 0)))
        for name, text in members.items():
            values[name] = feature, None if text == _BLANK else text
            codes[flags[name]] = encode(values[name][1], sort)
        features[feature] = Series(sort, codes)

    dummies = {
        name: Dummy(feature, value, tables[0].columns[name].sort == BOOL, rests.get(feature))
        for name, (feature, value) in values.items()
    }
    start, result = 0, []
    for data in tables:
        rows, columns = slice(start, start := start + data.table.rows), {}
        for name, series in data.columns.items():
            if name not in dummies:
                columns[name] = series
            elif (feature := dummies[name].feature) in features:
                columns[feature] = Series(features[feature].sort, features[feature].codes[rows])
        result.append(replace(data, columns=columns))
    return result, dummies


def code_from(given: Mapping[Dummy, bool], feature: Var, start: float | None, count: int) -> float:
    """The feature's code where these of its `count` dummies are set or not. It keeps `start` if it can."""
    rest = next(iter(given)).rest
    choices = [[] if start is None else [start], [encode(d.value, feature.sort) for d in given if given[d]]]
    choices.append([encode(rest, feature.sort)] if rest and len(given) == count else [])
    choices.append(list(map(float, range(feature.sort.size))) if isinstance(feature.sort, Categories) else [])
    for codes in choices:
        if len(fitting := [code for code in codes if fits(given, feature, code)]) == 1:
            return fitting[0]
    raise InputError(f"these one-hot columns do not give `{feature.name}` one value", hint="set just one of them")


def fits(given: Mapping[Dummy, bool], feature: Var, code: float) -> bool:
    return all((decode(code, feature.sort) == dummy.value) == is_set for dummy, is_set in given.items())


def lone(prefix: str, features: Sequence[Var], rows: Sequence[Floats]) -> Var | None:
    """The only feature that is named as a dummy of `prefix`, as `drop_first` leaves one, if it holds 0 and 1."""
    named = [feature for feature in features if prefix in dict(_splits(feature.name))]
    if len(named) != 1 or named[0].sort not in (BOOL, NUMBER):
        return None
    return named[0] if all(np.isin(codes[:, named[0].index], (0, 1)).all() for codes in rows) else None


def _flag(name: str, tables: Sequence[Data]) -> Mask | None:
    """The rows that set a column, if it could be a dummy."""
    columns = [data.columns[name] for data in tables]
    if not _SEPARATOR.search(name) or any(series.sort not in (BOOL, NUMBER) for series in columns):
        return None
    for rows in (slice(64), slice(None)):
        if not all(((series.codes[rows] == 0) | (series.codes[rows] == 1)).all() for series in columns):
            return None
    return np.concatenate([series.codes == 1 for series in columns])


def _splits(name: str) -> list[tuple[str, str]]:
    return [(name[: at.start()], name[at.end() :].strip()) for at in _SEPARATOR.finditer(name)]


def _echoed(text: str, flag: Mask, column: str, tables: Sequence[Data]) -> Iterator[Value]:
    """The value that a dummy stands for, if the table kept its column too and they agree at every row."""
    sort = tables[0].columns[column].sort
    if sort == BOOL or any((data.columns[column].sort is NUMBER) != (sort is NUMBER) for data in tables):
        return
    if sort is NUMBER and text != _BLANK and not re.fullmatch(r"-?\d{1,15}(\.\d{1,9})?", text):
        return
    value = None if text == _BLANK else Fraction(text) if sort is NUMBER else text
    found = []
    for series in (data.columns[column] for data in tables):
        absent = isinstance(value, str) and not (isinstance(series.sort, Categories) and value in series.sort.positions)
        found.append(same(series.codes, np.array(-1.0 if absent else encode(value, series.sort))))
    if flag.any() and np.array_equal(np.concatenate(found), flag):
        yield value


def _awaits_columns(name: str, declared: Mapping[str, Domain], columns: Collection[str]) -> bool:
    domain = declared.get(name)
    return isinstance(domain, Categories) and not domain.boolean and name not in columns


def _features(
    flags: Mapping[str, Mask], declared: Mapping[str, Domain], columns: Collection[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each feature's name, and its dummies with the values that they name. A declared feature claims its own first."""
    left = dict(flags)
    for feature, domain in declared.items():
        if isinstance(domain, Categories) and _awaits_columns(feature, declared, columns):
            members = {n: t for n in left for p, t in _splits(n) if p == feature and t in (*domain.names, _BLANK)}
            if members and _exclusive([left[name] for name in members]):
                left = {name: flag for name, flag in left.items() if name not in members}
                yield feature, members
    for group in _groups(list(left), left, 0):
        splits = [dict(_splits(name)) for name in group]
        prefix = [prefix for prefix in splits[0] if all(prefix in other for other in splits)][-1]
        members = {name: split[prefix] for name, split in zip(group, splits, strict=True)}
        # Among many sparse columns, some always happen to keep apart.
        tries = 1 if sum(name.startswith(prefix) for name in left) == len(group) else len(left)
        if len(set(members.values())) == len(group) and _is_one_hot(prefix, [left[name] for name in group], tries):
            yield prefix.rstrip("_") or prefix, members


def _groups(names: Sequence[str], flags: Mapping[str, Mask], depth: int) -> Iterator[list[str]]:
    """Columns that share `depth + 1` words or more, and of which no row sets two."""
    by_prefix = defaultdict(list)
    for name in names:
        splits = _splits(name)
        by_prefix[splits[depth][0] if depth < len(splits) else None].append(name)
    by_prefix.pop(None, None)
    for group in (group for group in by_prefix.values() if len(group) > 1):
        if _exclusive([flags[name] for name in group]):
            yield group
            continue
        # The prefix may cover several features, or one and a column such as `home_insured` beside it.
        found = [run for run in _runs(group, flags) if np.logical_or.reduce([flags[name] for name in run]).all()]
        found += _groups(_without(found, group), flags, depth + 1)
        yield from (*found, *_runs(_without(found, group), flags))


def _runs(names: Sequence[str], flags: Mapping[str, Mask]) -> list[list[str]]:
    """The stretches of two or more columns of which no row sets two."""
    runs: list[list[str]] = []
    covered: Mask | np.bool_ = np.False_
    for name in names:
        if not runs or (covered & flags[name]).any():
            runs.append([])
            covered = np.False_
        runs[-1].append(name)
        covered = covered | flags[name]
    return [run for run in runs if len(run) > 1]


def _without(groups: Sequence[Sequence[str]], names: Sequence[str]) -> list[str]:
    grouped = {name for group in groups for name in group}
    return [name for name in names if name not in grouped]


def _exclusive(flags: Sequence[Mask]) -> bool:
    return bool(np.count_nonzero(np.logical_or.reduce(flags)) == sum(map(np.count_nonzero, flags)))


def _is_one_hot(prefix: str, flags: Sequence[Mask], tries: int) -> bool:
    """Whether columns of which no row sets two are one feature, and not so by chance in this many tries."""
    rows = free = len(flags[0])
    log_chance = 0.0
    for count in (int(flag.sum()) for flag in flags):
        log_chance += math.lgamma(free + 1) - math.lgamma(free - count + 1)
        log_chance -= math.lgamma(rows + 1) - math.lgamma(rows - count + 1)
        free -= count
    complete, unlikely = not free, log_chance <= math.log(min(_COINCIDENCE, 1 / rows) / tries)
    return complete and unlikely if prefix.casefold() in _VERBS else complete or unlikely
