"""The groups into which a protected column divides the rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Floats, Index, Mask
from cfcheck.formula.domains import NUMBER, decimal, decode
from cfcheck.formula.printer import literal_text
from cfcheck.model.table import Series
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.syntax.quoting import quote_name

# Each group costs a transport plan. A number with more values than this is cut in two.
MOST_GROUPS = 8


@dataclass(frozen=True)
class Group:
    """`formula` is None for rows that are counted together, but compared with no others."""

    label: str
    formula: str | None
    size: int


@dataclass(frozen=True, eq=False)
class Protected:
    """The first of the `groups` is the reference, and row i is in group `group_of[i]`.

    `read` says whether the model has the column as an input. `remarks` tell how the groups came about.
    """

    name: str
    read: bool
    groups: tuple[Group, ...]
    group_of: Index
    banded: bool
    remarks: tuple[str, ...]

    @property
    def reference(self) -> Group:
        return self.groups[0]

    @property
    def compared(self) -> list[Group]:
        return [group for group in self.groups[1:] if group.formula]


def divide(name: str, series: Series, read: bool, reference: str | None, cut: str | None) -> Protected:
    codes, column = series.codes, quote_name(name)
    values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    if len(values) < 2:
        raise InputError(f"`{name}` has fewer than two values in the data, so there are no groups to compare")
    if cut is not None and series.sort is not NUMBER:
        raise InputError(f"`{name}` is not a number, so it cannot be cut")
    remarks, parts = [], list[tuple[str, str | None, Mask]]()
    if banded := series.sort is NUMBER and (cut is not None or len(values) > MOST_GROUPS):
        at = _median(values, counts) if cut is None else number(cut, f"the cut of `{name}`")
        below, above, written = codes < float(at), codes >= float(at), literal_text(at)
        if not below.any() or not above.any():
            raise InputError(f"a cut at {written} leaves all the values of `{name}` on one side")
        parts = [(f"{name} < {written}", f"{column} < {written}", below)]
        parts.append((f"{name} ≥ {written}", f"{column} >= {written}", above))
        first = above.sum() > below.sum() if reference is None else number(reference, "the reference") >= at
        parts = parts[::-1] if first else parts
        remarks.append(f"{name} is cut in two at {written}{', its median (set this with --cut)' * (cut is None)}.")
    else:
        decoded = [decode(code, series.sort) for code in values.tolist()]
        texts = [value if isinstance(value, str) else literal_text(value) for value in decoded]
        order = np.argsort(-counts, kind="stable").tolist()
        if reference is not None:
            order.insert(0, order.pop(order.index(choice(reference, texts, f"a value of `{name}`"))))
        for place in order[:MOST_GROUPS]:
            parts.append(
                (f"{name} = {texts[place]}", f"{column} = {literal_text(decoded[place])}", codes == values[place])
            )
        if rest := order[MOST_GROUPS:]:
            parts.append((f"{name}: {len(rest):,} more", None, np.isin(codes, values[rest])))
            remarks.append(
                f"Only {MOST_GROUPS} of the {len(values):,} values of {name} are compared: the reference and the"
                " largest others. The rest are counted together."
            )
    if (empty := np.isnan(codes)).any():
        parts.append((f"{name} not recorded", None, empty))
        remarks.append(f"{name} is empty in {empty.sum():,} of the rows. They are counted, but not compared.")
    groups = tuple(Group(label, formula, int(members.sum())) for label, formula, members in parts)
    return Protected(name, read, groups, np.argmax([members for *_, members in parts], axis=0), banded, tuple(remarks))


def number(written: str, what: str) -> Fraction:
    if not re.fullmatch(r"\s*[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})\s*", written):
        raise InputError(f"{what} must be a decimal number, not `{written}`")
    return Fraction(written)


def choice(written: str, texts: Sequence[str], what: str) -> int:
    """The position of a typed value. Letter case and a trailing `.0` count only where they tell two apart."""
    for form in (str, lambda text: text.strip().casefold().removesuffix(".0")):
        if len(found := [i for i, text in enumerate(texts) if form(text) == form(written)]) == 1:
            return found[0]
    listed = f"choose from {', '.join(texts[:20])}{', …' * (len(texts) > 20)}"
    raise InputError(f"`{written}` is not {what}", hint=did_you_mean(written, texts) or listed)


def _median(values: Floats, counts: Index) -> Fraction:
    """The median, or the second value if the median would leave nothing below it."""
    return decimal(float(values[max(1, int(np.searchsorted(counts.cumsum(), counts.sum() / 2)))]))
