"""Tell a column that names rows from one that describes them."""

from __future__ import annotations

import re

import numpy as np

from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.model.readers.layout import UNNAMED
from cfcheck.model.table import Series

# With fewer rows, any ordinary column may have no value twice.
_ENOUGH_ROWS = 50
_ENOUGH_ROWS_WITH_A_NAME = 5

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_LAST_WORDS = {"id", "uuid", "guid", "identifier", "ssn", "email", "name", "surname"}
_WHOLE_NAMES = {"index", "idx", "row", "rowid", "rownames", "row number", "key"}


def looks_like_identifier(name: str, series: Series) -> bool:
    """Whether the column holds row numbers, keys or names: nothing that a counterfactual could change."""
    if name.startswith(UNNAMED):
        return True
    codes = series.codes[~np.isnan(series.codes)]
    if series.sort == BOOL or len(codes) < _ENOUGH_ROWS_WITH_A_NAME or (codes != np.rint(codes)).any():
        return False
    words = [word.lower() for word in _WORD.findall(name)]
    named = bool(words) and (words[-1] in _LAST_WORDS or " ".join(words) in _WHOLE_NAMES)
    if series.sort == NUMBER and not named:
        # A column with a name of its own, such as `age` or `year`, may well count up from elsewhere.
        return len(codes) >= _ENOUGH_ROWS and codes[0] in (0, 1) and bool((np.diff(codes) == 1).all())
    distinct = len(np.unique(codes))
    return distinct >= 0.9 * len(codes) and (named or len(codes) >= _ENOUGH_ROWS)
