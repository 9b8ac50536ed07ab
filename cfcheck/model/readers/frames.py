"""Tables whose columns already have types: pandas and polars frames, and Parquet."""

from __future__ import annotations

import io
import os
import sys
import threading
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cfcheck.formula.arrays import Array
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.model.readers.cells import Column, TableSource, Texts, number_texts, shown, typed_table
from cfcheck.model.readers.numerals import written
from cfcheck.model.table import Series, Table, Unreadable
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError

if TYPE_CHECKING:
    import polars as pl

# The most cells in a compressed table, which a small file can hold.
MOST_CELLS = limits.TABLE_BYTES // 4

_PROCESS_STATE = threading.RLock()
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def frame_table(frame: object, source: str, *, textual: Collection[str] = (), lenient: Container[str] = ()) -> Table:
    """A pandas or polars frame. Its types are kept, so a column of strings is categories. An index is not read."""
    reading = TableSource(source, textual, lenient)
    polars, pandas = sys.modules.get("polars"), sys.modules.get("pandas")
    if polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        return _polars_table(frame.lazy().collect(), reading)
    if pandas and isinstance(frame, pandas.DataFrame):
        return _table(((str(name), column) for name, column in frame.items()), _pandas_column, len(frame), reading)
    raise reading.error(f"expected a pandas or polars DataFrame, not a `{type(frame).__name__}`")


def read_parquet(data: bytes, reading: TableSource) -> Table:
    import polars as pl

    with _tamed_polars():
        try:
            scan = pl.scan_parquet(io.BytesIO(data))
            if scan.select(pl.len()).collect().item() * len(scan.collect_schema()) > MOST_CELLS:
                raise reading.error(f"a table may have at most {MOST_CELLS:,} cells")
            # pandas stores an index that has no name as a column.
            frame = scan.drop("__index_level_0__", strict=False).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = "it is damaged" if isinstance(error, pl.exceptions.PanicException) else shown(str(error))
            raise reading.error(f"this is not a readable Parquet file: {cause}") from None
        return _polars_table(frame, reading)


@contextmanager
def _tamed_polars() -> Iterator[None]:
    """polars prints a backtrace before it raises a panic, and one cause of panics is a time zone such as +05:30."""
    with _PROCESS_STATE, ExitStack() as undo:
        if _ANY_ZONE not in os.environ:
            os.environ[_ANY_ZONE] = "1"
            undo.callback(os.environ.pop, _ANY_ZONE)
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            undo.callback(os.close, errors := os.dup(2))
            undo.callback(os.dup2, errors, 2)
            os.dup2(nowhere.fileno(), 2)
        yield


def polars_texts(column: pl.Series) -> Texts:
    import polars as pl

    column = column.fill_null("")
    distinct = column.unique().sort()
    return Texts(distinct.to_list(), column.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.intp))


def _polars_table(frame: pl.DataFrame, reading: TableSource) -> Table:
    # polars would take a name such as `^a.*$` for a pattern.
    return _table(((column.name, column.alias("cells")) for column in frame), _polars_column, frame.height, reading)


def _table(
    named: Iterable[tuple[str, Any]], read: Callable[[Any, bool], Column], rows: int, reading: TableSource
) -> Table:
    polars = sys.modules.get("polars")
    faults = (Exception, polars.exceptions.PanicException) if polars else (Exception,)

    def attempt(name: str, column: Any) -> Column:
        try:
            return read(column, name in reading.textual)
        except MemoryError:
            raise
        except faults as error:  # A cell can be any object.
            problem = f"column `{shown(name)}`, of type {shown(str(column.dtype))}, cannot be read: {shown(str(error))}"
            return Unreadable(reading.error(problem, hint="convert it, or leave it out of the features"), NUMBER)

    return _finite(typed_table([(name, attempt(name, column)) for name, column in named], rows, None, reading), reading)


def _polars_column(column: pl.Series, textual: bool) -> Column:
    import polars as pl

    kind = column.dtype
    if kind == pl.Null or (kind == pl.Boolean and not textual):
        return Series(BOOL if kind == pl.Boolean else NUMBER, column.cast(pl.Float64).to_numpy())
    if kind.is_decimal():
        column = column.cast(pl.String).cast(pl.Float64)
    if kind.is_numeric() and not (textual and kind.is_integer()):
        return _numbers((column if kind.is_float() else column.cast(pl.Float64)).to_numpy(), textual)
    if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
        return Texts.of(["" if cell is None else str(cell) for cell in column.to_list()]).categories()
    return polars_texts(column.cast(pl.String)).categories()


def _pandas_column(column: Any, textual: bool) -> Column:
    kind = column.dtype.kind
    if kind in "biuf" and not (textual and kind != "f"):
        precision = getattr(column.dtype, "numpy_dtype", column.dtype) if kind == "f" else np.float64
        values = column.to_numpy(dtype=getattr(precision, "subtype", precision), na_value=np.nan)
        return Series(BOOL, values) if kind == "b" else _numbers(values, textual)
    try:
        index, distinct = column.factorize()
    except TypeError:
        index, distinct = column.map(str, na_action="ignore").factorize()
    cells = list(distinct)
    texts = [written(float(cell)) if isinstance(cell, float) else str(cell) for cell in cells]
    if (index < 0).any():
        texts, index = [*texts, ""], np.where(index < 0, len(texts), index)
    named = column.dtype.name == "category" and distinct.categories.dtype.kind != "b"
    if cells and (named or all(isinstance(cell, str) for cell in cells)):
        return Texts(texts, index).categories()
    return Texts(texts, index)


def _numbers(values: Array, textual: bool) -> Column:
    """A float32 means its shortest decimal, as it would after a trip through a CSV file."""
    if values.dtype.itemsize < 8:
        distinct, index = np.unique(values, return_inverse=True)
        values = distinct.astype(str).astype(np.float64)[index]
    codes = values.astype(np.float64) + 0.0
    return number_texts(codes) if textual else Series(NUMBER, codes)


def _finite(table: Table, reading: TableSource) -> Table:
    columns = dict(table.columns)
    for name, series in table.columns.items():
        if not isinstance(series, Unreadable) and (infinite := np.isinf(series.codes)).any():
            if name not in reading.lenient:
                place = table.place(int(infinite.argmax()))
                raise InputError(f"column `{shown(name)}` holds an infinite number", place, "numbers must be finite")
            columns[name] = number_texts(series.codes).categories()
    return Table(table.source, columns, table.rows)
