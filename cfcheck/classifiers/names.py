"""Tying the names of a model's inputs to the spec's columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import TypeVar

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.wires import Source, Wire
from cfcheck.formula.domains import BOOL, NUMBER, Categories, Domain, Grid, Sort
from cfcheck.model.table import Guessed
from cfcheck.runtime.errors import InputError, did_you_mean

# Libraries forbid some characters in names, and people replace or drop them. These turn the spec's spelling into
# the model's, and never the other way, or `<5` would match `>5`. The first that matches wins.
_SPELLINGS = (
    *((r"$^", ""), (r"\s", "_"), (r"$^", "")),
    *((pattern, filler) for pattern in (r"\s", r"[\[\]<]", r"\W", r"[\W_]+") for filler in ("_", "")),
)
# From this spelling on, letter case and padding do not count.
_LOOSE = 2
_LONGEST = 1000
# Text that `pandas.read_csv` turns into NaN, and that our tables keep as a category.
_LOST_IN_PANDAS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan", "-NaN", "-nan"}
)
_BLANKS = ("nan", "NaN", "<NA>", "None")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")

# The column that an input stands for, and for a one-hot input the value that sets it.
Match = tuple[str, str | None] | None
Model = TypeVar("Model")


@dataclass(eq=False)
class Inputs(Mapping[str, Domain | Sort]):
    """The `domains` of the columns that a model's inputs can be tied to, with what else a spec knows of them.

    `dummies` are a table's one-hot columns, and `apart` its columns that are not features. `codes` has the number that
    the model is given for each value of a column, or with None for `missing`. Text in the `verbatim` columns did not
    come from a file that pandas would have parsed. `sources` is filled in with what the reader learns of each column.
    """

    domains: Mapping[str, Domain | Sort]
    dummies: Mapping[str, Match] = field(default_factory=dict)
    apart: Collection[str] = ()
    codes: Mapping[str, Mapping[str | float | None, float]] = field(default_factory=dict)
    verbatim: Collection[str] = ()
    has_two_values: Callable[[str], bool] = lambda _: False
    sources: dict[str, Source] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Domain | Sort:
        return self.domains[name]

    def __contains__(self, name: object) -> bool:
        return name in self.domains

    def __iter__(self) -> Iterator[str]:
        return iter(self.domains)

    def __len__(self) -> int:
        return len(self.domains)


class Columns:
    """The spec's features and defines, as the supply of a model. `given` is the spec's own list of the inputs."""

    sparse = False

    def __init__(self, domains: Mapping[str, Domain | Sort], given: Sequence[str] | None = None) -> None:
        self._inputs = domains if isinstance(domains, Inputs) else Inputs(domains)
        self.given = given
        self._is_reading = False
        self._wires: dict[str, Wire] = {}
        self._spelled: dict[tuple[str | None, int], dict[str, list[str]]] = {}
        # What the model was given when it asked, so that its own library can be given the same.
        self.names: Sequence[str] | None = None
        self.tied: list[Wire] = []

    def __contains__(self, name: str) -> bool:
        return name in self._inputs

    def wires(self, names: Sequence[str] | None, count: int) -> list[Wire]:
        limits.require("inputs", count, limits.INPUTS)
        wanted = self.given or names
        if wanted is None:
            raise InputError(
                f"the model does not name its {count} inputs",
                hint='list them in order, as in `load("file", inputs: {age, income, sex_male})`',
            )
        if len(wanted) != count:
            raise InputError(f"the model takes {count} inputs, but {len(wanted)} are named")
        matches = [self._match(name) for name in wanted]
        self._doubt(wanted, matches)
        self._presume_absent_values(wanted, matches)
        for column in {match[0] for match in matches if match and match[1] == "nan"}:
            strangers = {value for value in self._categories(column) if (column, value) not in matches}
            self.column(column).source.strangers |= strangers
        for column in {match[0] for match in matches if match and match[1] is not None}:
            if isinstance(domain := self._domain(column), Guessed):
                domain.require_confirmed(column, (value for value in domain.names if (column, value) not in matches))
        self.names = names
        if not self._is_reading:  # Code that is only asked gets a table's dummies with the types that they have there.
            matches = [(n, None) if n in self._inputs.dummies else m for n, m in zip(wanted, matches, strict=True)]
        self.tied = [self._wire(*m) if m else self._lacking(n) for n, m in zip(wanted, matches, strict=True)]
        return list(self.tied)

    def read(self, reader: Callable[[Columns], Model]) -> Model:
        """Read a model. If it does not know a category such as `None`, pandas made that `missing`, and so do we."""
        self._is_reading = True
        model = reader(self)
        blanked = {}
        for name, wire in self._wires.items():
            if isinstance(domain := self._domain(name), Guessed):
                domain.require_confirmed(name, wire.source.strangers)
            if name not in self._inputs.verbatim and (lost := wire.source.strangers & _LOST_IN_PANDAS):
                blanked[name] = wire.replacing(np.array([value in lost for value in wire.table]), np.nan)
        self._wires |= blanked
        return reader(self) if blanked else model

    def column(self, name: str) -> Wire:
        if name not in self._wires:
            wire = Wire.of(source := Source(name, self._inputs[name]))
            self._inputs.sources[name] = source
            self._wires[name] = _coded(wire, self._inputs.codes[name]) if name in self._inputs.codes else wire
        return self._wires[name]

    @cached_property
    def _names(self) -> dict[str, None]:
        return {name: None for name in self._inputs if name not in self._inputs.dummies}

    def _match(self, name: str) -> Match:
        if name in self._inputs.dummies:
            return self._inputs.dummies[name]
        for level in range(len(_SPELLINGS)):
            found: list[tuple[str, str | None]] = [(column, None) for column in self._lookup(None, name, level)]
            if not found:
                found = [
                    (c, value) for c, rest in self._prefixes(name, level) for value in self._values(c, rest, level)
                ]
            if len(found := list(dict.fromkeys(found))) > 1:
                options = " or ".join(f"`{c}`" if value is None else f"`{c} = {value}`" for c, value in found)
                raise InputError(f"the model's input `{name}` could be {options}", hint="say which with `inputs: {…}`")
            if found:
                return found[0]
        return None

    def _lookup(self, column: str | None, text: str, level: int) -> list[str]:
        """The values of a column, or with None the columns themselves, that the model may spell as `text`."""

        def key(name: str) -> str:
            return name if level < _LOOSE else name.strip(" _").casefold()

        if (column, level) not in self._spelled:
            table = self._spelled[column, level] = {}
            for name in self._names if column is None else self._categories(column):
                table.setdefault(key(re.sub(*_SPELLINGS[level], name)), []).append(name)
        return self._spelled[column, level].get(key(text), [])

    def _categories(self, column: str) -> tuple[str, ...]:
        domain = self._domain(column)
        return domain.names if isinstance(domain, Categories) and column not in self._inputs.codes else ()

    def _prefixes(self, name: str, level: int) -> Iterator[tuple[str, str]]:
        for separator in re.finditer(r"[_=.: -]", name[:_LONGEST]):
            for column in self._lookup(None, name[: separator.start()], level):
                yield column, name[separator.end() :]

    def _values(self, column: str, text: str, level: int) -> list[str]:
        if values := self._lookup(column, text.casefold() if self._domain(column) == BOOL else text, level):
            return values
        if text in _BLANKS:
            return ["nan"]
        if self._domain(column) == BOOL:
            return {"0": ["false"], "1": ["true"]}.get(text.removesuffix(".0"), [])
        if self._categories(column) or level >= _LOOSE:
            return []
        text = {"True": "1", "False": "0"}.get(text, text)
        return [text] if _NUMBER.fullmatch(text) else []

    def _domain(self, column: str) -> Domain | Sort:
        return self.column(column).source.domain

    def _doubt(self, names: Sequence[str], matches: list[Match]) -> None:
        """Undo the matches that are likelier to be columns which the spec lacks."""
        taken: set[Match] = {match for name, match in zip(names, matches, strict=True) if match == (name, None)}
        dummies = Counter(match[0] for match in matches if match and match[1] not in (None, "nan"))
        for i, match in enumerate(matches):
            if match is None or match == (names[i], None) or names[i] in self._inputs.dummies:
                continue
            column, value = match
            # Beside a number `age`, an input `age_2` is as likely to be its square.
            if value not in (None, "nan") and not self._categories(column):
                domain = self._domain(column)
                few = isinstance(domain, Categories | Grid) and domain.size <= 2
                alone = dummies[column] == 1 and not (few or self._inputs.has_two_values(column))
                if alone or (column, None) in matches:
                    matches[i] = None
            if match in taken:
                matches[i] = None
            taken.add(match)

    def _presume_absent_values(self, names: Sequence[str], matches: list[Match]) -> None:
        """Accept one-hot inputs for values that the spec's data happens to lack.

        They must look like the work of `get_dummies`, a sorted run with the column's other values. And no value of
        the spec's may be left over, or it might be the same one in another spelling.
        """
        owners = [self._owner(name, match) for name, match in zip(names, matches, strict=True)]
        for column, group in groupby(range(len(names)), key=owners.__getitem__):
            run = list(group)
            found = {match[1] for i in run if (match := matches[i])}
            if column is None or all(matches[i] for i in run) or self._domain(column) == BOOL:
                continue
            values = [names[i][len(column) + 1 :].strip() for i in run if not names[i].endswith(_BLANKS)]
            spare = [value for value in self._categories(column) if value not in found | _LOST_IN_PANDAS]
            dropped_first = len(spare) == 1 and values and spare[0] < values[0] and not did_you_mean(spare[0], values)
            # A table's own dummies leave no doubt of its spellings, unless it keeps the one in question apart.
            sure = any(names[i] in self._inputs.dummies for i in run)
            if any(not matches[i] and names[i] in self._inputs.apart for i in run):
                continue
            if found and values == sorted(values) and (not spare or dropped_first or (sure and len(spare) == 1)):
                for i in run:
                    matches[i] = matches[i] or (column, names[i][len(column) + 1 :])

    def _owner(self, name: str, match: Match) -> str | None:
        if match:
            return None if match[1] is None else match[0]
        columns = [column for column, _ in self._prefixes(name, 0) if self.column(column).table.dtype == object]
        return columns[-1] if columns else None

    def _wire(self, column: str, value: str | None) -> Wire:
        wire = self.column(column)
        if value is None:
            return wire
        if value == "nan" and value not in self._categories(column):
            return wire.stepped((wire.table != wire.table).astype(np.float64))
        if wire.table.dtype == object:
            wire.source.knows([value.strip()] if value not in self._categories(column) else [])
            return wire.stepped((wire.table == value).astype(np.float64))
        number = float({"true": "1", "false": "0"}.get(value, value))
        if not wire.is_stepped:
            wire.source.knows([number])
        wire = wire.isolate([number])
        return wire.stepped((wire.samples() == number).astype(np.float64))

    def _lacking(self, name: str) -> Wire:
        return replace(Wire.of(Source(name, NUMBER)), fault=partial(self._fault, name))

    def _fault(self, name: str) -> InputError:
        message = f"the model's input `{name}` is not a feature, a define or a one-hot `feature_value`"
        hint = did_you_mean(name, self._names)
        if column := self._owner(name, None):
            value = name[len(column) + 1 :]
            message = f"the model's input `{name}` is not a feature or a define, and `{column}` has no value `{value}`"
            hint = did_you_mean(value, self._categories(column)) or f"if it should, declare `feature {column} : {{…}}`"
        return InputError(message, hint=hint or "declare or `define` it, and see that it is not under `except`")


def _coded(wire: Wire, codes: Mapping[str | float | None, float]) -> Wire:
    """The column as the numbers that the user gave to its values."""
    source = wire.source
    source.coded = True
    source.knows(value for value in codes if value is not None)
    wire = wire.isolate(value for value in codes if isinstance(value, float))
    values = source.domain.names if isinstance(source.domain, Categories) else wire.samples().tolist()[:-1]
    lacking = np.array([*(value not in codes for value in values), False])
    if wire.is_categorical and lacking.any():
        value = values[int(lacking.argmax())]
        hint = did_you_mean(value, [key for key in codes if isinstance(key, str) and key not in values])
        raise InputError(f"`codes` gives no number for the value `{value}` of `{source.name}`", hint=hint)
    wire = wire.stepped(np.array([codes.get(value, np.nan) for value in [*values, None]], np.float64))
    return wire.refusing(lacking, "`codes` gives no number for it")
