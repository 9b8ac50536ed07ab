"""The stated limits on a model, beyond the size of its file. `docs/models.md` lists them."""

from cfcheck.runtime.errors import InputError

INPUTS = 20_000
CATEGORY_NUMBERS = 2**17
CLASSES = 1_000
TREE_DEPTH = 2_000
LEAF_VALUES = 2**27
# The most cells in a table with a row per test or per unit, and a column per category.
TABLE_CELLS = 2**26


def require(what: str, count: int, limit: int) -> None:
    if not 0 <= count <= limit:
        raise InputError(f"the model has {count:,} {what}, and the limit is {limit:,}")
