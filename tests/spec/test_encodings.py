import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.runtime.errors import InputError

SPEC = 'data rows = "t.csv"\nclassifier c : bool = load("m")\n'


def encoded(rows, chosen):
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(rows, chosen)


def dummies(rows, chosen):
    return DecisionTreeClassifier().fit(pd.get_dummies(rows), chosen)


def load(folder, town, encoding, train, declarations=""):
    rows = pd.DataFrame({"town": ["Bonn", "Wien", town]})
    rows.to_csv(folder / "t.csv", index=False, encoding=encoding)
    return cfcheck.loads(declarations + SPEC, folder=folder, objects={"m": train(rows, rows.town == town)})


@pytest.mark.parametrize("train", [encoded, dummies])
def test_a_model_confirms_a_guessed_encoding_or_refuses_it(tmp_path, train):
    assert load(tmp_path, "Münde", "cp1252", train).ask("c", at=2).value is True
    with pytest.raises(InputError, match="`Plzeò` in column `town` may be misread"):
        load(tmp_path, "Plzeň", "cp1250", train)


def test_an_opaque_model_needs_the_categories_declared(tmp_path):
    def train(*_):
        return lambda town: town == "Münde"

    with pytest.raises(InputError, match="may be misread"):
        load(tmp_path, "Münde", "cp1252", train)
    declared = load(tmp_path, "Münde", "cp1252", train, 'feature town : {Bonn, Wien, "Münde"}\n')
    assert declared.ask("c", at=2).value is True
