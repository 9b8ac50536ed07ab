"""XGBoost, LightGBM and CatBoost: what their readers refuse, and the models that are easy to misread."""

import json
import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from cfcheck.classifiers.load import load_classifier
from cfcheck.formula.domains import BOOL, NUMBER, Categories
from cfcheck.runtime.errors import InputError
from tests.classifiers.families import cat, grid, lgb, xgb
from tests.classifiers.test_saved import COLUMNS, SAVED

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "constant": 0,
        "x": RANDOM.integers(0, 5, 300),
        "region": "north",
        "grade": RANDOM.integers(1, 4, 300),
        "city": RANDOM.choice(COLUMNS["city"].names, 300).astype(object),
        "owner": RANDOM.integers(0, 2, 300),
    }
)
ALL = COLUMNS | {"constant": grid(0, 0), "region": Categories(("north",)), "owner": grid(0, 1)}
TARGET = ((TABLE.x > 2) ^ (TABLE.city == "Sion") ^ (TABLE.grade == 1) ^ (TABLE.owner == 1) & (TABLE.x > 0)) * 1


def load(source, columns=ALL, **more):
    return load_classifier(source, columns, trust=False, **more)


def codes(model, table=TABLE, columns=ALL):
    def column(name):
        text = isinstance(domain := columns[name], Categories) and not domain.boolean
        return table[name].map(domain.positions) if text else table[name]

    return np.column_stack([np.array(column(name), float) for name in model.inputs])


def saved(model, folder):
    name = "m.txt" if hasattr(model, "booster_") else "m.cbm" if isinstance(model, catboost.CatBoost) else "m.json"
    getattr(model, "booster_", model).save_model(str(folder / name))
    return folder / name


def objects_in(part):
    """One object of each shape in a document."""
    if isinstance(part, dict):
        yield part
        for key, inner in part.items():
            # These hold users' notes, the settings of training, and tables under names of their own.
            if key not in ("attributes", "model_info", "ctr_data") and not key.endswith(("loss_param", "class_param")):
                yield from objects_in(inner)
    elif isinstance(part, list) and part:
        yield from objects_in(part[-1])


@pytest.mark.parametrize(
    "name", ["xgboost-3.4.1/categories.json", "xgboost-2.1.4/dart.json", "catboost-1.2.10/three.json"]
)
def test_an_unknown_key_is_refused_wherever_it_is(name, tmp_path):
    document = json.loads((SAVED / name).read_bytes())
    parts = list(objects_in(document))
    assert len(parts) > 4
    for part in parts:
        part["novelty"] = 1
        (tmp_path / "m.json").write_text(json.dumps(document))
        with pytest.raises(InputError, match="the key `novelty` is not supported"):
            load(tmp_path / "m.json")
        del part["novelty"]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("xgboost-3.4.1/gamma.json", "reg:gamma", "reg:novel", "objective `reg:novel`"),
        ("xgboost-3.4.1/gamma.json", '"int"', '"text"', "feature type `text`"),
        ("xgboost-3.4.1/gamma.json", r'"split_type":\[0', '"split_type":[2', "kind of split `2`"),
        ("xgboost-3.4.1/gamma.json", r'"split_type":\[0', '"split_type":[1', "categories do not fit"),
        ("xgboost-3.4.1/gamma.json", '"num_trees":"3"', '"num_trees":"4"', "lacks some of its trees"),
        ("xgboost-3.4.1/gamma.json", r"\[3,4,1\]", "[99,0,0]", "xgboost 99.0, which is newer than cfcheck knows"),
        ("xgboost-3.4.1/three.json", "multi:softprob", "reg:squarederror", "`num_class` of 3"),
        ("xgboost-3.4.1/dart.json", r'"weight_drop":\[', '"weight_drop":[1,', "weights do not match"),
        ("xgboost-1.0.2/binary.json", '"name": ?"binary:logistic', '"name":"binary:logitraw', "before XGBoost 1.3.1"),
        ("xgboost-1.5.2/stopped.json", "best_ntree_limit", "note", "how many trees a round has"),
        ("lightgbm-4.7.0/forest.txt", "version=v4", "version=v5", "version `v5`"),
        ("lightgbm-4.7.0/forest.txt", "version=v4", "version=v2", "a forest from before"),
        ("lightgbm-4.7.0/forest.txt", "label_index", "offset", "header, the key `offset`"),
        ("lightgbm-4.7.0/forest.txt", "shrinkage", "offset", "tree, the key `offset`"),
        ("lightgbm-4.7.0/forest.txt", "sigmoid:1", "sigmoid:1 flipped", "setting `flipped`"),
        ("lightgbm-4.7.0/forest.txt", r"decision_type=\d+", "decision_type=18", "kind of split `18`"),
        ("lightgbm-4.7.0/categories.txt", "(?s)end of parameters.*", "", "cut short"),
        ("catboost-1.2.10/three.json", "FloatFeature", "Estimated", "kind of split `Estimated`"),
        ("catboost-1.2.10/three.json", "AsFalse", "AsMean", "`AsMean`"),
        ("catboost-1.2.10/three.json", "class_label_type", "class_order", "key `class_order`"),
        ("catboost-1.2.10/three.json", r"tags\\?/v1", "tags/v99", "catboost 99.2, which is newer"),
    ],
)
def test_an_unknown_value_or_combination_is_refused(name, old, new, message, tmp_path):
    text, count = re.subn(old, new, (SAVED / name).read_text(encoding="utf-8"), count=1)
    (path := tmp_path / name.partition("/")[2]).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load(path, options={"inputs": ("x", "grade")} if "xgboost-1" in name else {})
    assert count == 1


def test_catboost_refuses_a_loss_that_it_does_not_know(tmp_path):
    cat(catboost.CatBoostRegressor).fit(TABLE[["x"]], TARGET).save_model(str(path := tmp_path / "m.json"), "json")
    path.write_text(path.read_text().replace("RMSE", "Novel"))
    with pytest.raises(InputError, match="loss `Novel`"):
        load(path)


@pytest.mark.parametrize("library", ["xgboost-3.4.1/categories.json", "lightgbm-4.7.0/categories.txt"])
def test_a_category_that_the_model_lacks_is_an_error_and_never_missing(library):
    model = load(
        SAVED / library, COLUMNS | {"city": Categories(("Bern", "Genève", "Sion", "Thun")), "grade": grid(1, 4)}
    )
    for world, shown in (([0, 1, 3], "`city` is Thun"), ([0, 4, 0], "`grade` is 4")):
        with pytest.raises(InputError, match=f"{shown}: .* was not trained on that category"):
            model.predict(np.array([world], float))
    numbered = COLUMNS | {"city": grid(0, 2)}
    with pytest.raises(InputError, match="knows none of the values of `city`"):
        load(SAVED / library, numbered)
    worlds = codes(model)
    coded = load(SAVED / library, numbered, coded=frozenset({"city"}))
    assert np.array_equal(coded.scores(worlds), model.scores(worlds))


@pytest.mark.parametrize(
    "names",
    [("Zürich", "x", "y", "z"), ("a", "b", "é"), ("Köln", "Malmö", "Oslo", "Århus"), ("北京", "Rome", "Graz", "Ulm")],
)
@pytest.mark.parametrize("unit", ["characters", "bytes"])
def test_xgboost_counts_its_names_in_characters_or_in_bytes(names, unit, tmp_path):
    table = pd.DataFrame({"city": pd.Categorical([f"c{i}" for i in range(len(names))] * 20)})
    library = xgb(xgboost.XGBRegressor, enable_categorical=True).fit(table, table.city.cat.codes)
    document = json.loads(saved(library, tmp_path).read_bytes()) | {"version": [3, 2, 0]}
    ends = np.cumsum([0, *(len(name if unit == "characters" else name.encode()) for name in names)]).tolist()
    stored = {"offsets": ends, "values": np.frombuffer("".join(names).encode(), np.int8)[: ends[-1]].tolist()}
    document["learner"]["gradient_booster"]["model"]["cats"] = {"enc": [stored]}
    (tmp_path / "m.json").write_text(json.dumps(document))
    model, worlds = (
        load(tmp_path / "m.json", {"city": Categories(names[::-1])}),
        np.arange(len(names))[::-1, None] * 1.0,
    )
    assert np.array_equal(model.predict(worlds), library.predict(table[: len(names)]))
    if "x" in names:
        with pytest.raises(InputError, match="garbles names"):
            load(tmp_path / "m.json", {"city": Categories(("x", "y"))})


def test_a_defined_number_named_in_inputs_is_a_code():
    columns = {"x": grid(0, 4), "rank": NUMBER, "town": NUMBER}
    model = load(SAVED / "xgboost-2.1.4/categories.json", columns, options={"inputs": tuple(columns)})
    assert model.predict(np.array([[2.0, 0, 0], [2, 1, 0]])).tolist() == [0, 1]


@pytest.mark.parametrize("declared", ["auto", ["x"], ["owner", "x"], []])
@pytest.mark.parametrize("typed", [["grade"], ["grade", "owner"], ["city", "constant", "region", "x"], ["owner"]])
@pytest.mark.parametrize("ordered", [False, True])
def test_lightgbm_renumbers_every_category_column(declared, typed, ordered, tmp_path):
    table = TABLE.drop(columns=list({"city", "region"} - set(typed)))
    table = table.astype({name: pd.CategoricalDtype(sorted(set(table[name]))[::-1], ordered) for name in typed})
    library = lgb().fit(table, TARGET, categorical_feature=declared)
    for model in (load(library), load(saved(library, tmp_path))):
        assert np.array_equal(model.scores(codes(model)), library.predict_proba(table))


def test_lightgbm_never_guesses_between_columns(tmp_path):
    table = pd.DataFrame({"a": TABLE.owner, "b": pd.Categorical(TABLE.x % 2, [1, 0])})
    library = lgb(lightgbm.LGBMRegressor).fit(table, TABLE.owner + TABLE.x % 2, categorical_feature=["a"])
    with pytest.raises(InputError, match="could be `a` or `b`"):
        load(saved(library, tmp_path), {"a": grid(0, 1), "b": grid(0, 1)})


def assert_like_catboost(library, tmp_path, table=TABLE, columns=ALL, expected=None):
    for model in (load(library, columns), load(saved(library, tmp_path), columns)):
        answers = expected if expected is not None else library.predict(table, prediction_type="Probability")
        assert model.classes == tuple(library.classes_)
        assert np.allclose(model.scores(codes(model, columns=columns)), answers, rtol=0, atol=1e-12)


def fitted_catboost(target=TARGET, **options):
    return cat(cat_features=["region", "grade", "city"], **options).fit(TABLE, target)


def test_catboost_after_sum_models(tmp_path):
    labels = np.where(TARGET, "yes", "no")
    members = [fitted_catboost(labels), fitted_catboost(labels, random_seed=5)]
    assert_like_catboost(catboost.sum_models(members, [0.3, 0.7]), tmp_path)


def test_a_sum_of_catboost_regressors_is_raw(tmp_path):
    member = cat(catboost.CatBoostRegressor, loss_function="Poisson").fit(TABLE[["x"]], TARGET)
    library = catboost.sum_models([member, member])
    model = load(saved(library, tmp_path))
    assert np.allclose(model.predict(codes(model)), library.predict(TABLE[["x"]]))


def test_catboost_after_drop_unused_features(tmp_path):
    library = fitted_catboost()
    expected = library.predict_proba(TABLE)
    library.drop_unused_features()
    assert_like_catboost(library, tmp_path, columns=COLUMNS | {"owner": grid(0, 1)}, expected=expected)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (TARGET * 2, {"classes_count": 4, "loss_function": "MultiClass"}),
        (TARGET * 2, {"classes_count": 4, "loss_function": "MultiClassOneVsAll"}),
        (np.where(TARGET, "a", "c"), {"class_names": ["c", "b", "a"], "loss_function": "MultiClass"}),
    ],
)
def test_catboost_with_a_class_that_training_lacked(target, options, tmp_path):
    assert_like_catboost(fitted_catboost(target, **options), tmp_path)


@pytest.mark.parametrize("spelling", [("False", "True"), ("false", "true"), ("0.0", "1.0"), ("no", "yes")])
@pytest.mark.parametrize("one_hot_max_size", [0, 2])
def test_catboost_trained_on_a_bool_as_text(spelling, one_hot_max_size):
    table = pd.DataFrame({"x": TABLE.x, "owner": np.array(spelling, object)[TABLE.owner]})
    library = cat(cat_features=["owner"], one_hot_max_size=one_hot_max_size).fit(table, TABLE.owner * (TABLE.x > 1))
    columns = {"x": grid(0, 4), "owner": BOOL}
    if "yes" in spelling:
        with pytest.raises(InputError, match="does not know the values of `owner`"):
            load(library, columns)
    else:
        model = load(library, columns)
        assert np.allclose(model.scores(codes(model, columns=columns)), library.predict_proba(table))


def test_catboost_checks_the_spelling_of_a_category_that_it_only_combines(tmp_path):
    simple = {"max_ctr_complexity": 2, "one_hot_max_size": 0}
    table = TABLE[["grade", "city"]]
    library = cat(cat_features=list(table), **simple).fit(
        table, (table.grade + table.city.str.len() + table.city.eq("Sion")) % 2
    )
    library.save_model(str(path := tmp_path / "m.json"), "json")
    document = json.loads(path.read_bytes())
    ctrs = document["features_info"]["ctrs"]
    combined = next(ctr for ctr in ctrs if len(ctr["elements"]) == 2)
    for i, ctr in enumerate(ctrs):
        ctr |= combined | {"borders": ctr["borders"], "shift": i}
    path.write_text(json.dumps(document))
    assert load(path).inputs == ("grade", "city")
    with pytest.raises(InputError, match="does not know the values of `city`"):
        load(path, ALL | {"city": Categories(("BERN", "SION"))})


@pytest.mark.parametrize("one_hot_max_size", [0, 5])
def test_catboost_tells_that_it_knows_a_category_which_it_cannot_name(one_hot_max_size):
    table = TABLE[["city"]]
    library = cat(cat_features=["city"], one_hot_max_size=one_hot_max_size)
    library.fit(table, (table.city == "Sion") | (table.city == "Bern") & (TABLE.x > 2))
    for names, more in ((COLUMNS["city"].names, False), (("Bern", "Genève"), True)):
        assert load(library, {"city": Categories(names)}).encoder.sources[0].knows_more == more
