"""Start-up, a million rows, growth with size, and two cores."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from xgboost import XGBClassifier

import cfcheck
from benchmarks.harness import CFCHECK, Ratio, process_seconds, timed
from benchmarks.models import SEED, Case, case

FLIP = "P(sex = male □→ approved)"
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
SCRIPT = """
import sys, pandas, xgboost
model = xgboost.XGBClassifier()
model.load_model(sys.argv[2])
table = pandas.get_dummies(pandas.read_csv(sys.argv[1]), dtype=float)
table = table.reindex(columns=model.feature_names_in_, fill_value=0.0)
print(model.predict(table.assign(sex_male=1.0, sex_female=0.0)).mean())
"""


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    ours = process_seconds(*CFCHECK, "check", "specs/basics/loan.cf", repeats=7)
    imports = process_seconds(sys.executable, "-c", "import numpy, lark, click", repeats=7)
    yield Ratio(
        "a small spec, whole process", "loan.cf, 22 queries", ours, "importing numpy, lark, click", imports, 1 / 3
    )

    rows = 20_000 if quick else 1_000_000
    for model in ("xgb4",) if quick else ("xgb4", "xgb6", "rf10"):
        yield _many_rows(case(data, "adult", model), rows)
    adult = case(data, "adult", "xgb4")
    yield _many_rows_from_a_file(adult, rows)
    yield from _growth(adult, rows)

    table = (
        "eval",
        case(data, "adult", "xgb6").spec,
        "distance(approved)",
        "--at",
        f"each people where row < {rows // 33}",
    )
    one, two = (process_seconds(*CFCHECK, *table, "--format", "csv", "-j", jobs) for jobs in "12")
    yield Ratio("two processes", "a distance for each row, adult xgb6", two, "one process", one, 1)


def _best(work: Callable[[], object]) -> float:
    return min(timed(work)[0] for _ in range(3))


def _spec(model: object, features: pd.DataFrame) -> cfcheck.Spec:
    return cfcheck.from_model(model, features, labels=["denied", "approved"])


def _many_rows(given: Case, rows: int) -> Ratio:
    chosen = given.features.sample(rows, replace=True, random_state=SEED)
    encoded = given.encoded.loc[chosen.index].assign(sex_male=1.0, sex_female=0.0)
    spec = _spec(given.estimator, chosen)
    theirs, predicted = timed(lambda: given.estimator.predict(encoded))
    assert spec.ask(FLIP, "data").value * rows == predicted.sum()
    ours = _best(lambda: spec.ask(FLIP, "data"))
    return Ratio("an assigning antecedent", f"{rows:,} rows, {given.name}", ours, "one batch predict", theirs, 1 / 3)


def _many_rows_from_a_file(given: Case, rows: int) -> Ratio:
    with tempfile.TemporaryDirectory() as folder:
        table, spec = Path(folder, "people.csv"), Path(folder, "spec.cf")
        given.features.sample(rows, replace=True, random_state=SEED).to_csv(table, index=False)
        spec.write_text(
            given.spec.read_text().split("\n")[1].replace(given.model_file.name, given.model_file.as_posix())
        )
        spec.write_text(f'{spec.read_text()}\ndata people = "people.csv"\nshow at people: {FLIP}', encoding="utf-8")
        ours = process_seconds(*CFCHECK, "check", spec, repeats=2)
        theirs = process_seconds(sys.executable, "-c", SCRIPT, table, given.model_file, repeats=2)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *CFCHECK, "check", spec])) / 2**20
    about = f"{rows:,} rows from CSV, {given.name}"
    return Ratio("the same, whole process", about, ours, "pandas and predict", theirs, 1 / 3, f"peak {peak:.2f} GB")


def _growth(given: Case, rows: int) -> Iterator[Ratio]:
    labels = given.estimator.predict(given.encoded)

    def by_rows(size: int) -> Callable[[], object]:
        features = given.features.sample(size * rows // 10, replace=True, random_state=SEED)
        return lambda: _spec(given.estimator, features).ask(FLIP, "data")

    def by_trees(size: int) -> Callable[[], object]:
        model = XGBClassifier(n_estimators=50 * size, max_depth=4, learning_rate=0.3 / size).fit(given.encoded, labels)
        return partial(_loaded_and_asked, model, given.features, given.refused(50))

    def by_formula(top: int, size: int) -> Callable[[], object]:
        claims = " and ".join(f"(x = {n % 30} □→ x + y >= {n % 30} - {n})" for n in range(200 * size))
        return lambda: cfcheck.loads(f"feature x, y : 0..{top - 1} check: {claims}").check()

    formulas = [(f"formula size, {top**2:,} worlds", partial(by_formula, top)) for top in (30, 10_000)]
    for what, work in [("rows", by_rows), ("trees", by_trees), *formulas]:
        small, large = _best(work(1)), _best(work(10))
        # Linear growth gives 1. The target allows for the noise of two timings.
        yield Ratio("ten times the size", what, large, "ten runs at the small size", 10 * small, 0.8)


def _loaded_and_asked(model: object, features: pd.DataFrame, rows: list[int]) -> None:
    spec = _spec(model, features)
    for row in rows:
        spec.ask("nearest(approved)", at=row)
