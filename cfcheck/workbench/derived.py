"""Find the columns of a table that are the sum, difference, product or ratio of two others."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np

from cfcheck.formula.arrays import Floats, Index, Mask, same
from cfcheck.formula.domains import decimal
from cfcheck.formula.printer import literal_text
from cfcheck.syntax.quoting import quote_name

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_TELLING_WORDS = {
    "+": {"total", "sum", "plus", "combined"},
    "-": {"diff", "difference", "minus", "net", "gap", "margin", "profit", "remaining", "disposable"},
    "*": {"product", "times"},
    "/": {"ratio", "per", "over", "share"},
}
# A column with more decimals than this was saved in full.
_MOST_DECIMALS = 12
# Notebooks also compute in 32-bit floats.
_FLOAT_ERROR = 2.0**-22
_SAMPLED_ROWS = 2000
# Rows that thin out the candidates: some with different values of the column in question, and some that all share.
_OWN_ROWS, _SHARED_ROWS = 4, 48
_FEWEST_CASES = 6
# A relation must be this many times less likely than one lucky candidate.
_ODDS = 10**5


@dataclass(frozen=True)
class Relation:
    """`column` is `left operator right`, up to the `decimals` that it was saved with, if it was rounded.

    `guards` give its value where that has none. If `exceptions` rows have an empty cell that no guard accounts for, no
    formula gives the whole column.
    """

    column: str
    left: str
    operator: str
    right: str
    decimals: int | None
    guards: tuple[tuple[str, str], ...]
    exceptions: int

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"

    @property
    def operands(self) -> tuple[str, str]:
        return self.left, self.right

    @property
    def constraint(self) -> str | None:
        """What keeps a divisor from 0, where no row tells what the column would then be."""
        divisor = quote_name(self.right)
        return f"{divisor} != 0" if self.operator == "/" and f"{divisor} = 0" not in dict(self.guards) else None

    def formulas(self) -> Iterator[str]:
        """The exact formula, then rounded with halves going up, then with halves going to even, as numpy has them."""
        exact = f"{quote_name(self.left)} {self.operator} {quote_name(self.right)}"
        guards = "".join(f"if {condition} then {value} else " for condition, value in self.guards)
        yield guards + exact
        if self.decimals is not None:
            unit = 10**self.decimals
            scaled, back = (f"({exact}) * {unit}", f" / {unit}") if unit > 1 else (f"({exact})", "")
            yield f"{guards}round({scaled}){back}"
            yield f"{guards}(round({scaled}) - (if {scaled} mod 2 = 0.5 then 1 else 0)){back}"


def relations(
    numbers: Mapping[str, Floats], read: Collection[str], never: Collection[str] = (), unlikely: Collection[str] = ()
) -> list[Relation]:
    """The relations that give a column that is `read`, or an operand of another. None goes round in a circle.

    The columns under `never` are only operands, and so are the `unlikely` ones unless the numbers say otherwise.
    """
    with np.errstate(all="ignore"):
        made = (_Column(name, place, codes) for place, (name, codes) in enumerate(numbers.items()))
        columns = {column.name: column for column in made if len(column.probes) and column.kinds > 1}
        search, found = _Search(list(columns.values())), dict[str, Relation]()
        pending = [name for name in columns if name in read]
        for name in pending:
            if name in never or columns[name].kinds < 3:
                continue
            for fit in sorted(search.fits(columns[name]), key=lambda fit: -sum(c.name in read for c in fit.operands)):
                rivals = [rival for rival in fit.rearranged() if rival.column.name not in never and rival.holds]
                if all(fit.rank(unlikely) >= rival.rank(unlikely) for rival in rivals):
                    relation = fit.relation()
                    if _acyclic({**found, name: relation}):
                        found[name] = relation
                        pending += [operand for operand in relation.operands if operand not in pending]
                        break
    return list(found.values())


def _acyclic(found: Mapping[str, Relation]) -> bool:
    try:
        TopologicalSorter({name: relation.operands for name, relation in found.items()}).prepare()
    except CycleError:
        return False
    return True


class _Column:
    def __init__(self, name: str, place: int, codes: Floats) -> None:
        self.name, self.place, self.codes = name, place, codes
        filled = np.flatnonzero(np.isfinite(codes) & (codes != 0))
        rows = filled[:: max(1, len(filled) // _SAMPLED_ROWS)]
        self.values, firsts, counts = np.unique(codes[rows], return_index=True, return_counts=True)
        self.kinds = len(self.values) + bool((codes == 0).any())
        # Rows with its rarest values, since a common one may only fill a gap.
        self.probes: Index = rows[firsts[counts == counts.min(initial=len(rows))]]
        self.others: Index = rows[firsts][:: max(1, len(firsts) // _OWN_ROWS)]
        self.decimals = next((d for d in range(_MOST_DECIMALS + 1) if _has_decimals(self.values, d)), None)

    @cached_property
    def digits(self) -> int | None:
        """How many significant digits it was saved with."""
        mantissas = self.values / 10.0 ** np.floor(np.log10(abs(self.values)))
        rounded = (d for d in range(_MOST_DECIMALS) if abs(np.round(mantissas, d) - mantissas).max() < 1e-14)
        return next((decimals + 1 for decimals in rounded), None)

    @cached_property
    def fineness(self) -> float:
        """How many multiples of a common unit it takes to reach its largest value."""
        if self.decimals is None or abs(self.values).max() * 10**self.decimals > 2**53:
            return math.inf
        whole = np.rint(abs(self.values) * 10**self.decimals).astype(np.int64)
        return float(whole.max() / np.gcd.reduce(whole))

    def error(self, values: Floats, *, operand: bool) -> Floats:
        """How far saving may have moved these values. Whole numbers were rounded only if they are a result."""
        if self.decimals == 0:
            return np.full_like(values, 0.0 if operand else 0.5)
        error = abs(values) * _FLOAT_ERROR + (0.0 if self.decimals is None else 0.5 / 10**self.decimals)
        if self.digits:
            error = np.maximum(error, 0.5 * 10.0 ** (np.floor(np.log10(abs(values))) + 1 - self.digits))
        return error


def _has_decimals(values: Floats, decimals: int) -> bool:
    return bool((np.round(values, decimals) == values).all())


def _misfits(operator: str, result: Floats, left: Floats, right: Floats, errors: tuple[Floats, Floats, Floats]) -> Mask:
    """Where rounding cannot explain the gap. An empty cell or a zero divisor is no misfit."""
    own, of_left, of_right = errors
    computed = _OPERATIONS[operator](left, right)
    if operator == "*":
        carried = abs(left) * of_right + abs(right) * of_left + of_left * of_right
    elif operator == "/":
        carried = (of_left + abs(computed) * of_right) / np.maximum(abs(right) - of_right, 0)
    else:
        carried = of_left + of_right
    return np.asarray((abs(computed - result) > (own + carried) * (1 + 1e-9)) & np.isfinite(computed))


class _Search:
    """One row is sorted to find the pairs that fit there, and a few more rows thin those out."""

    def __init__(self, columns: list[_Column]) -> None:
        self.columns = columns
        self.gaps = sum(np.isnan(column.codes).astype(np.intp) for column in columns) * np.ones(1, np.intp)
        self.varied = np.array([column.kinds > 2 for column in columns])
        self.shared = np.linspace(0, len(self.gaps) - 1, _SHARED_ROWS, dtype=np.intp).tolist()
        rows = [row for column in columns for row in self._probed(column)]
        self.rows = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        cells = [column.codes[list(self.rows)] for column in columns]
        self.cells = np.array(cells).T
        self.errors = np.array([c.error(own, operand=True) for c, own in zip(columns, cells, strict=True)]).T

    def _probed(self, column: _Column) -> list[int]:
        """The first row is the one to sort, where an empty cell or a zero divisor cannot be allowed for."""
        first = column.probes[np.lexsort((-abs(column.codes[column.probes]), self.gaps[column.probes]))[0]]
        return [int(first), *column.others.tolist(), *self.shared]

    def fits(self, column: _Column) -> Iterator[_Fit]:
        own = self.columns.index(column)
        rows = [self.rows[row] for row in self._probed(column)]
        rounding = column.error(self.cells[rows, own], operand=False)
        for operator in _OPERATIONS:
            left, right = self._pairs(operator, rows[0], own, rounding[0])
            wanted = (left < right) if operator in "+*" else (left != right)
            wanted &= (left != own) & (right != own) & (self.varied[left] | self.varied[right])
            left, right = left[wanted], right[wanted]
            for row, error in zip(rows, rounding, strict=True):
                if len(left):
                    cells, errors = self.cells[row], self.errors[row]
                    kept = ~_misfits(
                        operator, cells[own], cells[left], cells[right], (error, errors[left], errors[right])
                    )
                    left, right = left[kept], right[kept]
            for first, second in zip(left.tolist(), right.tolist(), strict=True):
                fit = _Fit(column, self.columns[first], operator, self.columns[second])
                if fit.holds and fit.evidence() > math.log(_ODDS * 3 * len(self.columns) ** 3):
                    yield fit

    def _pairs(self, operator: str, row: int, own: int, error: float) -> tuple[Index, Index]:
        """For each right operand, the left ones that lie about where they would have to."""
        cells, errors = self.cells[row], self.errors[row]
        order = np.argsort(cells)[: np.isfinite(cells).sum()]
        undo = _OPERATIONS[{"+": "-", "-": "+", "*": "/", "/": "*"}[operator]]
        cells, errors, result = cells[order], errors[order], cells[own]
        ends = np.array([undo(result + a * error, cells + b * errors) for a in (-1, 1) for b in (-1, 1)])
        slack = errors + 1e-9 * abs(cells)
        start = np.searchsorted(np.maximum.accumulate(cells + slack), ends.min(axis=0))
        stop = np.searchsorted(np.minimum.accumulate((cells - slack)[::-1])[::-1], ends.max(axis=0), "right")
        counts = np.maximum(stop - start, 0) * ((cells != 0) | (operator in "+-"))
        places = np.arange(counts.sum()) + np.repeat(start - (counts.cumsum() - counts), counts)
        return order[places], np.repeat(order, counts)


@dataclass(frozen=True, eq=False)
class _Fit:
    column: _Column
    left: _Column
    operator: str
    right: _Column

    @property
    def operands(self) -> tuple[_Column, _Column]:
        return self.left, self.right

    @cached_property
    def cells(self) -> Floats:
        """The three columns, at the rows where all have a value and so has the formula."""
        cells = np.array([self.column.codes, self.left.codes, self.right.codes])
        return np.asarray(cells[:, np.isfinite(cells[0] + _OPERATIONS[self.operator](cells[1], cells[2]))])

    @cached_property
    def holds(self) -> bool:
        return self.cells.size > 0 and not self._misfits(self.cells).any()

    def _misfits(self, cells: Floats, *, rounded_operands: bool = True) -> Mask:
        result, left, right = cells
        errors = (
            self.column.error(result, operand=False),
            self.left.error(left, operand=True) * rounded_operands,
            self.right.error(right, operand=True) * rounded_operands,
        )
        return _misfits(self.operator, result, left, right, errors)

    def evidence(self) -> float:
        """Minus the log of the chance that every row would fit with one column shuffled, for the likeliest column."""
        rows = len(self.cells[0])
        if np.unique(self.cells, axis=1).shape[1] < _FEWEST_CASES:
            return 0
        cells = np.tile(self.cells, 1 + _SAMPLED_ROWS // rows)
        random, shares = np.random.default_rng(0), []
        for place in range(3):
            shuffled = cells.copy()
            random.shuffle(shuffled[place])
            shares.append(max(1 - self._misfits(shuffled).mean(), 1 / rows))
        return -rows * math.log(max(shares))

    def rearranged(self) -> Iterator[_Fit]:
        """The same equation, solved for either operand."""
        combine, undo = "+-" if self.operator in "+-" else "*/"
        if self.operator == combine:
            fits = [(self.left, self.column, undo, self.right), (self.right, self.column, undo, self.left)]
        else:
            fits = [(self.left, self.column, combine, self.right), (self.right, self.left, undo, self.column)]
        return (_Fit(*fit) for fit in fits if fit[0].kinds > 2)

    def rank(self, unlikely: Collection[str]) -> tuple[float, ...]:
        """Of three solutions of one equation, the highest is likeliest to be the one that was computed."""
        words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.column.name).casefold()))
        close = self.operator in "*/" and not self._misfits(self.cells, rounded_operands=False).any()
        return (
            not self._guards()[1],
            # A product or a ratio is within its own rounding, and has more digits than its operands. A sum need not.
            self.column.fineness if close else 0,
            self.column.name not in unlikely,
            bool(words & _TELLING_WORDS[self.operator]),
            # A result goes with both of its operands, which need not go with each other.
            abs(np.asarray(np.corrcoef(self.cells[1:]))[0, 1]) < 3 / math.sqrt(self.cells.shape[1]),
            self.column.place,
        )

    def _guards(self) -> tuple[tuple[tuple[str, str], ...], int]:
        """The one value that the column has where the formula has none, and how many rows have another."""
        result, left, right = self.column.codes, self.left.codes, self.right.codes
        zero, empty = (right == 0) & (self.operator == "/"), np.isnan(left) | np.isnan(right)
        lacking = " or ".join(f"{quote_name(c.name)} = missing" for c in self.operands if np.isnan(c.codes).any())
        guards, exceptions = [], int((np.isnan(result) & ~zero & ~empty).sum())
        cases = [(lacking, empty & ~zero), (f"{quote_name(self.right.name)} = 0", zero)]
        for condition, rows in reversed(cases):
            if rows.any():
                values, counts = np.unique(result[rows], return_counts=True)
                usual = float(values[counts.argmax()])
                # One value in one row may be that row's own, and no rule.
                ruled = math.isnan(usual) or (math.isfinite(usual) and (usual == 0 or counts.max() > 1))
                exceptions += int((~same(result[rows], np.array(usual))).sum() if ruled else rows.sum())
                if rows is zero or not math.isnan(usual):
                    guards.append((condition, literal_text(decimal(usual) if math.isfinite(usual) else None)))
        return tuple(guards), exceptions

    def relation(self) -> Relation:
        names = self.column.name, self.left.name, self.operator, self.right.name
        return Relation(*names, self.column.decimals, *self._guards())
