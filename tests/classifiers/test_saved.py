"""Files from old and new releases of each library, against the answers that the same release gave."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from cfcheck.classifiers.load import load_classifier
from cfcheck.formula.domains import Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import grid

SAVED = Path(__file__).parent / "saved"
COLUMNS = {"x": grid(0, 4), "grade": grid(1, 3), "city": Categories(("Bern", "Genève", "Sion"))}
WORLDS = np.array(list(itertools.product([0, 1, 2, 3, 4, np.nan], [1, 2, 3], [0, 1, 2])))
ENTRIES = {
    f"{answers.parent.name}/{entry['file']}": entry
    for answers in sorted(SAVED.glob("*/answers.jsonl"))
    for entry in map(json.loads, answers.read_text().splitlines())
}
WITHOUT_NAMES = ["xgboost-1.7.6/categories.json", "xgboost-2.1.4/categories.json"]


def assert_answers(name, columns=COLUMNS, worlds=WORLDS, **more):
    entry = ENTRIES[name]
    model = load_classifier(SAVED / name, columns, trust=False, options=entry["options"], **more)
    rows = worlds[:, [list(columns).index(column) for column in model.inputs]]
    rows = np.nan_to_num(rows) if name.startswith("sk") else rows
    # XGBoost and LightGBM are repeated to the last bit, but for the order in which XGBoost added before 1.4.
    rounded = name.startswith(("skl2onnx", "xgboost-1.0", "xgboost-1.3"))
    tolerance = 1e-6 if rounded else 0 if name.startswith(("xgboost", "lightgbm")) else 1e-12
    if model.classes is None:
        np.testing.assert_allclose(model.predict(rows), entry["predict"], rtol=tolerance)
    else:
        assert [model.classes[int(i)] for i in model.predict(rows)] == entry["predict"]
        np.testing.assert_allclose(model.scores(rows)[:, -1], entry["last_score"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in WITHOUT_NAMES])
def test_a_file_gives_the_answers_of_the_release_that_saved_it(name):
    assert_answers(name)


@pytest.mark.parametrize("name", WITHOUT_NAMES)
def test_categories_from_before_xgboost_3_1_need_their_codes(name):
    with pytest.raises(InputError, match=r"codes: \{grade: \{1: 0, 2: 1, 3: 2\}\}"):
        assert_answers(name)
    columns = COLUMNS | {"grade": grid(0, 2), "city": grid(0, 2)}
    assert_answers(name, columns, WORLDS - [0, 1, 0], coded=frozenset({"grade", "city"}))
