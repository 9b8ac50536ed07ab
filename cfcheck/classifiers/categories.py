"""Matching the values of a column with the categories that a model was trained on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Index
from cfcheck.formula.domains import Categories, Grid
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.syntax.quoting import quote_category, quote_name

UNKNOWN = -1
_SHOWN = 12


def is_blank(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def locate(wire: Wire, known: Sequence[Any]) -> tuple[Wire, Index]:
    """The wire, cut so that each piece has one category, and each piece's position in `known` or `UNKNOWN`."""
    wire, positions = matched(wire, known)
    used = set(positions.tolist()) if wire.is_categorical else set()
    note_known(wire, [value for position, value in enumerate(known) if position not in used])
    return wire, positions


def note_known(wire: Wire, known: Iterable[Any]) -> None:
    """Tell the source of a model's categories, if the wire gives the column's own values and not bins or codes."""
    if wire.is_categorical and wire.table.dtype == object:
        wire.source.knows(str(value).strip() for value in known if _plain(value) is not None)
    elif not wire.is_categorical and not wire.is_stepped:
        values = comparable(known)
        numbers = np.array([value for value in values if isinstance(value, float)], np.float64)
        if (own := numbers[wire(numbers) == numbers]).size:
            wire.source.knows(own.tolist())
            wire.source.knows_more |= any(isinstance(value, str) for value in values - comparable(wire.table.tolist()))


def matched(wire: Wire, known: Sequence[Any]) -> tuple[Wire, Index]:
    """`locate`, for a list that need not be the model's own."""
    known = [value.item() if isinstance(value, np.generic) else value for value in known]
    exact = {None if is_blank(value) else value: position for position, value in enumerate(known)}
    loose: dict[Any, list[int]] = {}
    for position, value in enumerate(known):
        loose.setdefault(_plain(value), []).append(position)
    wire = wire.isolate(key for key in loose if isinstance(key, float))
    values = wire.samples().tolist()
    positions = np.full(len(values), UNKNOWN)
    for piece, value in enumerate(values):
        if (key := None if is_blank(value) else value) in exact:
            positions[piece] = exact[key]
        elif len(alike := loose.get(_plain(value), [])) > 1:
            options = " or ".join(repr(known[position]) for position in alike)
            raise InputError(f"the value `{value}` of `{wire.source.name}` could be the model's {options}")
        elif alike:
            positions[piece] = alike[0]
        if positions[piece] != UNKNOWN and type(theirs := known[positions[piece]]) is not float:
            wire.source.spelling[key] = theirs
    _reject_misspellings(wire, values, known, positions)
    return wire, positions


def native(wire: Wire, known: Sequence[Any], library: str) -> Wire:
    """Each value's position in `known`, the categories of a pandas column. The model has no answer for any other.

    Codes that the user gave for categories of text are those positions already.
    """
    textual = all(isinstance(_plain(value), str) for value in known)
    if textual and wire.table.dtype != object and not wire.fault:
        if not wire.source.coded:
            raise InputError(
                f"the model knows none of the values of `{wire.source.name}`: it was trained on {_listed(known)}",
                hint=f"give each value its position in that list, as in `{codes_option(wire)}`",
            )
        wire, positions = matched(wire, range(len(known)))
        wire.source.spelling.update(enumerate(known))
    else:
        wire, positions = locate(wire, known)
    wire.source.native = list(known)
    stray = (positions == UNKNOWN) & ~np.array([is_blank(value) for value in wire.samples().tolist()])
    wire = wire.refusing(stray, f"{library} was not trained on that category")
    return wire.stepped(np.where(positions == UNKNOWN, np.nan, positions))


def values_of(wire: Wire) -> list[Any] | None:
    """What the wire gives on its column's domain, unless there is too much to list."""
    domain = wire.source.domain
    if not isinstance(domain, Categories | Grid) or domain.real or domain.size > limits.CATEGORY_NUMBERS:
        return None
    codes = np.append(domain.at(np.arange(domain.size)), domain.special)
    return [value for value in dict.fromkeys(wire(codes).tolist()) if not is_blank(value)]


def comparable(values: Iterable[Any]) -> set[Any]:
    """The values, in the form in which `locate` compares them."""
    return set(map(_plain, values))


def codes_option(wire: Wire) -> str:
    """An example of `codes` for this column, which numbers its values in sorted order as pandas does."""
    source = wire.source
    values = sorted(values_of(Wire.of(source)) or ())
    written = (quote_category(v) if isinstance(v, str) else source.show(v) for v in values[:_SHOWN])
    entries = [f"{value}: {code}" for code, value in enumerate(written)] + ["…"] * (not 0 < len(values) <= _SHOWN)
    return f"codes: {{{quote_name(source.name)}: {{{', '.join(entries)}}}}}"


def truncated(wire: Wire, count: int, negative: float) -> Wire:
    """Numbers as categories: their whole part, or `count` from there on, or `missing` from `negative` down."""
    wire = wire.numeric().split(np.append(np.nextafter(np.arange(1.0, count + 1), -np.inf), negative))
    values = wire.samples()
    return wire.stepped(np.where(values <= negative, np.nan, np.trunc(values.clip(0, count))))


def _plain(value: Any) -> Any:
    """A value as our tables would have read it: without spaces around it, and as a number if it is one."""
    if is_blank(value):
        return None
    if isinstance(value, int | float | np.number):
        return float(value)
    text = str(value).strip()
    try:
        number = float({"true": "1", "false": "0"}.get(text.casefold(), text))
    except ValueError:
        return text or None
    return number if np.isfinite(number) else text


def _reject_misspellings(wire: Wire, values: list[Any], known: list[Any], positions: Index) -> None:
    """A library would take `Male` for a new category beside its `male`, which no one intends."""
    if wire.fault:
        return
    name, used = wire.source.name, set(positions.tolist())
    unused = [str(value) for position, value in enumerate(known) if position not in used and not is_blank(value)]
    strays = [str(v) for v, position in zip(values, positions, strict=True) if position == UNKNOWN and not is_blank(v)]
    wire.source.strangers.update(strays)
    folded = {value.strip().casefold() for value in unused}
    for value in strays:
        if value.casefold() in folded:
            raise InputError(
                f"the model does not know the value `{value}` of `{name}`", hint=did_you_mean(value, unused)
            )
    if (len(strays) > 1 or not wire.is_stepped) and unused and (positions[:-1] == UNKNOWN).all():
        raise InputError(f"the model knows none of the values of `{name}`", hint=f"it was trained on {_listed(unused)}")


def _listed(values: Sequence[Any]) -> str:
    return ", ".join(map(str, values[:_SHOWN])) + (", …" if len(values) > _SHOWN else "")
