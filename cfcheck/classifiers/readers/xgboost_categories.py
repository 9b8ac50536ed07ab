"""XGBoost's categories. Its trees test pandas' codes, and only from 3.1 on does a model hold the names for them."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import codes_option, comparable, truncated, values_of
from cfcheck.classifiers.confirm import Release
from cfcheck.classifiers.floats import single
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Supply, Wire
from cfcheck.formula.domains import NUMBER
from cfcheck.runtime.errors import InputError


def by_code(wire: Wire, unlisted: int, supply: Supply, renumbered: bool) -> Wire:
    """A category that has no names. If training may have `renumbered` its values, the user must give the codes."""
    source = wire.source
    defined = isinstance(supply, Columns) and supply.given is not None and source.domain is NUMBER
    if not wire.fault and (wire.table.dtype == object or (renumbered and not source.coded and not defined)):
        raise InputError(
            f"the model holds only codes for the categories of `{source.name}`, and not the values that they stand for",
            hint=f"give each value its position in the training data's `cat.categories`, as in `{codes_option(wire)}`, "
            "or train the model with XGBoost 3.1 or later",
        )
    wire = wire.then(single, 1.0).split(np.array([-5e-324]))
    return truncated(wire.replacing(wire.samples() < 0, unlisted), unlisted, -1.0)


def category_names(stored: dict[str, Any], wire: Wire, release: Release) -> list[Any]:
    """From pandas, releases before 3.4 count the offsets in characters and keep only that many bytes of the text.

    From Arrow they count bytes. The file does not say which, so the column's own values must tell.
    """
    if "offsets" not in stored:
        return list(stored["values"])
    data, ends = bytes(byte & 255 for byte in stored["values"]), stored["offsets"]
    require(ends == sorted(ends) and ends[-1:] in ([], [len(data)]), "the names of its categories are cut short")
    by_bytes = [data[a:b].decode(errors="replace") for a, b in pairwise(ends)]
    if data.isascii() or wire.fault:
        return by_bytes
    values = [value for value in values_of(wire) or () if isinstance(value, str)]
    by_characters = _completed(data, ends, values)
    accented = comparable(value for value in values if not value.isascii())
    readings = [by_characters] if "\ufffd" in "".join(by_bytes) else [by_bytes, by_characters]
    if len(readings) > 1:
        likelier = [names for names in readings if accented & comparable(names)]
        readings = likelier if len(likelier) == 1 else [by_bytes] if release >= (3, 4) else readings
    if len(readings) > 1 and not wire.source.coded:
        raise InputError(
            f"XGBoost before 3.4 garbles names with accents, and the categories of `{wire.source.name}` could be "
            + " or ".join(f"{{{', '.join(names[:8])}}}" for names in readings),
            hint=f"declare every value that it was trained on, or give their positions, as in `{codes_option(wire)}`",
        )
    return readings[-1]


def _completed(data: bytes, ends: Sequence[int], values: Sequence[str]) -> list[str]:
    """The names, if `ends` count characters. One that is cut off is the only value that fits what is left of it."""
    text = codecs.getincrementaldecoder("utf-8")().decode(data)
    whole = [text[a:b] for a, b in pairwise(ends) if b <= len(text)]
    spare = set(values).difference(whole)
    cut = [(data[len(text[:a].encode()) :] if a <= len(text) else b"", b - a) for a, b in pairwise(ends[len(whole) :])]
    names = []
    for i, (start, length) in enumerate(cut):
        fitting = [value for value in spare if len(value) == length and value.encode().startswith(start)]
        if len(fitting) == 1 and cut.count((start, length)) == 1:
            names.append(fitting[0])
            spare.remove(fitting[0])
        else:
            # A character for private use stands for what is lost, and matches no value.
            names.append(start.decode(errors="ignore").ljust(length, chr(0xF0000 + i)))
    return whole + names
