import itertools

import numpy as np
import pandas as pd
import pytest

from cfcheck.workbench.derived import relations


def found(table, read=None, **options):
    numbers = {name: table[name].to_numpy(float) for name in table}
    return {relation.column: relation for relation in relations(numbers, read or list(table), **options)}


def formulas(table, **options):
    return {name: str(relation) for name, relation in found(table, **options).items()}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    whole = {"a": rng.integers(100, 900, 200), "b": rng.integers(3, 90, 200), "flag": rng.integers(0, 2, 200)}
    return pd.DataFrame(whole | {"u": rng.uniform(50, 900, 200), "v": rng.uniform(2, 70, 200)})


SAVINGS = {
    "in full": lambda table: table,
    "two decimals": lambda table: table.round(2),
    "six digits": lambda table: table.map(lambda value: float(f"{value:.6g}")),
    "32 bits": lambda table: table.map(lambda value: float(str(np.float32(value)))),
}


@pytest.mark.parametrize("saved", SAVINGS)
@pytest.mark.parametrize("formula", [f"{a} {operator} {b}" for a, b in ("ab", "uv") for operator in "+-*/"])
def test_each_operation_however_it_was_saved(table, formula, saved):
    table = SAVINGS[saved](table.eval(f"c = {formula}"))
    assert formulas(table) == {"c": formula}


@pytest.mark.parametrize("formula", ["a + b", "a - b", "a * b", "a / b"])
def test_the_order_of_the_columns_does_not_choose_the_derived_one(table, formula):
    table = table.assign(b=7 * table.b + table.flag).eval(f"c = {formula}")
    assert all(found(table[list(order)]).keys() == {"c"} for order in itertools.permutations("abc"))


def test_names_and_requests_choose_where_the_numbers_cannot(table):
    table = pd.DataFrame({"total": 3 * table.a + table.b, "mine": table.a, "yours": 2 * table.a + table.b})
    assert formulas(table) == {"total": "mine + yours"}
    assert formulas(table, never=["total"]) == {"yours": "total - mine"}
    assert formulas(table, unlikely=["total", "yours"]) == {"mine": "total - yours"}


def test_only_what_leads_to_the_model_is_tied(table):
    table = table.eval("c = a + b").eval("d = c / v")
    assert formulas(table, read=["a", "b", "v"]) == {}
    assert formulas(table, read=["d"]) == {"d": "c / v", "c": "a + b"}


def test_an_interaction_with_a_flag(table):
    assert formulas(table.eval("c = a * flag")) == {"c": "a * flag"}


@pytest.mark.parametrize(("fill", "guards"), [(np.nan, "if b = 0 then missing"), (0, "if b = 0 then 0 else if a = m")])
def test_empty_cells_and_zero_divisors(table, fill, guards):
    table = table.assign(a=table.a.mask(table.index % 7 == 0), b=table.b.mask(table.index % 9 == 0, 0))
    table["c"] = (table.a / table.b).replace(np.inf, np.nan).fillna(fill)
    relation = found(table)["c"]
    assert next(relation.formulas()).startswith(guards)
    assert (relation.exceptions, relation.constraint) == (0, None)


def test_cells_that_no_formula_gives_are_counted(table):
    table = table.eval("c = a / b")
    table.loc[[3, 4], "c"] = table.loc[[5, 6], "a"] = np.nan
    assert found(table)["c"].exceptions > 0
    table.loc[9, "c"] += 1
    assert found(table) == {}


def test_no_coincidence_is_taken_for_a_relation(table):
    rng = np.random.default_rng(1)
    assert found(table.eval("c = a + b").head(6)) == {}
    assert found(pd.concat([table.eval("c = a + b").head(4)] * 50)) == {}
    flags = table.assign(zero=0, one=1, copy=table.a, other=1 - table.flag, more=rng.integers(0, 2, 200))
    assert found(flags.eval("both = flag * more").eval("count = flag + more")) == {}
    assert found(table.assign(near=table.u.round(), tiny=rng.uniform(0, 1e-3, 200))) == {}
    for rows in (8, 12, 30):
        assert found(pd.DataFrame(rng.poisson(0.6, (rows, 40))).rename(columns=str)) == {}


def test_a_wide_table():
    rng = np.random.default_rng(2)
    cells = np.hstack([rng.normal(size=(300, 150)).round(3), rng.poisson([1, 0.1] * 75, (300, 150))])
    table = pd.DataFrame(np.where(rng.random(cells.shape) < 0.1, np.nan, cells)).add_prefix("x")
    assert formulas(table.eval("c = x7 * x90")) == {"c": "x7 * x90"}
