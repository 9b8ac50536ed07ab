"""A small table, a model of every family trained on it, and a listing of its whole space."""

import itertools
import warnings
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn import ensemble as balanced
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from optbinning import BinningProcess, Scorecard
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

from cfcheck.formula.domains import BOOL, Categories, Grid


def grid(low, high, step="1"):
    return Grid(Fraction(low), Fraction(high), Fraction(step), Fraction(low))


# Few models are trained on the job `pilot`. Training skips every other rate, so the rest lie on thresholds.
COLUMNS = {
    "rate": grid("0", "0.8", "0.1"),
    "rooms": grid(0, 4),
    "job": Categories(("baker", "clerk", "farm hand", "nurse", "pilot")),
    "owner": BOOL,
}
NUMBERS, JOBS = ["rate", "rooms"], COLUMNS["job"].names


def frame(codes):
    """Rows of codes as a user would have them."""
    table = pd.DataFrame(codes, columns=list(COLUMNS))
    table["job"] = pd.Series([np.nan if job != job else JOBS[int(job)] for job in table["job"]], dtype=object)
    return table.astype({"owner": bool})


def worlds(missing=False):
    values = [domain.at(np.arange(domain.size)).tolist() for domain in COLUMNS.values()]
    return np.array(list(itertools.product(*([*v, np.nan] if missing else v for v in values[:3]), values[3])))


@cache
def training(target, missing):
    random = np.random.default_rng(1)
    rate, rooms = random.integers(0, 5, 400) * 2 / 10, random.integers(0, 5, 400)
    job, owner = random.choice(4, 400, p=[0.4, 0.3, 0.25, 0.05]), random.integers(0, 2, 400)
    value = (
        3 * rate + (rooms == 2) * 1.5 + 0.2 * rooms - (job == 1) * 1.5 + owner * (job != 2) + random.normal(0, 0.6, 400)
    )
    codes = np.column_stack([rate, rooms, job, owner])
    if missing:
        blank = random.random((400, 3)) < 0.08
        codes[:, :3][blank], value = np.nan, value + 2 * blank[:, 0] - 2 * blank[:, 2]
    three = np.digitize(value, [1.2, 2.4])
    targets = {
        "two": (value > 1.8).astype(int),
        "named": np.where(value > 1.8, "yes", "no"),
        "three": three,
        "three named": np.array(["low", "mid", "high"])[three],
        "value": np.abs(value) + 0.1,
    }
    return frame(codes), targets[target]


def dummies(table, **options):
    encoded = pd.get_dummies(table.astype({"job": pd.CategoricalDtype(JOBS)}), dtype=float, **options)
    return encoded.drop(columns="job_pilot")


def first_dropped(table):
    return dummies(table.astype({"rooms": pd.CategoricalDtype([0.0, 1.0, 2.0, 3.0, 4.0])}), drop_first=True)


def with_blank(table):
    return dummies(table, dummy_na=True)


def native(table):
    """The categories are not in the spec's order."""
    return table.astype({"job": pd.CategoricalDtype(["nurse", "baker", "pilot", "farm hand", "clerk"])})


def whole_rooms(table):
    return table.astype({"rooms": int})


def as_is(table):
    return table


@dataclass(frozen=True)
class Family:
    make: object
    encode: object = dummies
    target: str = "two"
    missing: bool = False
    form: str = "TreeEnsemble"
    pilots: bool = False

    def fit(self):
        table, target = training(self.target, self.missing)
        if self.pilots:
            table = table.assign(job=table["job"].mask(table.index < 20, "pilot"))
        with warnings.catch_warnings(action="ignore"):
            return self.make().fit(self.encode(table), target)

    def ask(self, method, codes):
        with warnings.catch_warnings(action="ignore"):
            return method(self.encode(frame(codes)))


def piped(final, numbers=None, job=None, **options):
    numbers = make_pipeline(SimpleImputer(), StandardScaler()) if numbers is None else numbers
    job = OneHotEncoder(handle_unknown="ignore") if job is None else job
    steps = make_column_transformer((numbers, NUMBERS), (job, ["job"]), remainder="passthrough", **options)
    return make_pipeline(steps, final)


def forest(**options):
    return ensemble.RandomForestClassifier(**{"n_estimators": 6, "max_depth": 5, "random_state": 0} | options)


def xgb(kind=XGBClassifier, **options):
    return kind(n_estimators=8, max_depth=3, n_jobs=1, **options)


def lgb(kind=LGBMClassifier, **options):
    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, "max_cat_to_onehot": 1}
    return kind(n_estimators=8, num_leaves=7, learning_rate=0.4, n_jobs=1, verbose=-1, **small, **options)


def cat(kind=CatBoostClassifier, **options):
    return kind(
        iterations=12, depth=3, learning_rate=0.5, thread_count=1, verbose=0, allow_writing_files=False, **options
    )


def mlp(kind=MLPClassifier):
    return kind(hidden_layer_sizes=(5, 3), solver="lbfgs", max_iter=40, random_state=3)


def hist(kind=ensemble.HistGradientBoostingClassifier, **options):
    return kind(max_iter=8, max_depth=3, learning_rate=0.4, min_samples_leaf=5, **options)


def boosted(kind=ensemble.GradientBoostingClassifier, **options):
    return kind(n_estimators=8, learning_rate=0.4, random_state=0, **options)


def rare(**options):
    return OneHotEncoder(min_frequency=40, handle_unknown="infrequent_if_exist", **options)


def ordinal(**options):
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, **options)


def imputed(*steps, **options):
    return make_pipeline(SimpleImputer(**options), *steps)


def binned(encode):
    return imputed(preprocessing.KBinsDiscretizer(4, encode=encode, strategy="uniform"))


def binning(**options):
    return BinningProcess(list(COLUMNS), max_n_prebins=6, **options)


def scorecard(estimator, scaling=None, **options):
    return Scorecard(binning(**options), estimator, **scaling or {})


def machine(kind=ExplainableBoostingClassifier, **options):
    small = {"max_rounds": 15, "smoothing_rounds": 0, "interaction_smoothing_rounds": 0, "learning_rate": 0.3}
    return kind(**{"interactions": 3, "outer_bags": 1, "n_jobs": 1} | small | options)


def voting(*members, kind=ensemble.VotingClassifier, **options):
    return kind([(f"member {i}", member) for i, member in enumerate(members)], **options)


def bagged(member=None, kind=ensemble.BaggingClassifier, **options):
    return kind(member, **{"n_estimators": 4, "max_features": 0.8, "random_state": 0} | options)


def adaptive(kind=ensemble.AdaBoostClassifier, **options):
    return kind(n_estimators=8, random_state=0, **options)


EMPIRICAL = {name: {"metric_special": "empirical", "metric_missing": "empirical"} for name in COLUMNS}
logistic = linear_model.LogisticRegression
NET, ASKED = {"form": "Network"}, {"form": "asked"}
RAW = {"encode": as_is, "missing": True}
FAMILIES = {
    "tree": Family(lambda: tree.DecisionTreeClassifier(random_state=0), target="named", missing=True),
    "stump": Family(lambda: tree.DecisionTreeClassifier(min_samples_leaf=300)),
    "tree regressor": Family(lambda: tree.DecisionTreeRegressor(max_depth=4), target="value"),
    "forest": Family(forest, with_blank, missing=True),
    "forest with ties": Family(lambda: forest(n_estimators=2, max_depth=None), target="three named"),
    "forest on one-hot numbers": Family(forest, first_dropped, missing=True),
    "forest regressor": Family(lambda: ensemble.RandomForestRegressor(3, max_depth=4, random_state=0), target="value"),
    "extra trees": Family(lambda: ensemble.ExtraTreesClassifier(4, max_depth=5, random_state=0), missing=True),
    "boosting": Family(boosted),
    "boosting, exponential": Family(lambda: boosted(loss="exponential", init="zero")),
    "boosting, three": Family(boosted, target="three named"),
    "boosting regressor": Family(lambda: boosted(ensemble.GradientBoostingRegressor), target="value"),
    "histogram": Family(hist, native, missing=True, pilots=True),
    "histogram, numbers as categories": Family(
        lambda: hist(categorical_features=["rooms", "job"]), target="three", pilots=True, **RAW
    ),
    "histogram, a bool passed through": Family(
        lambda: make_pipeline(
            make_column_transformer((ordinal(), ["job"]), remainder="passthrough"), hist(categorical_features=[0, 3])
        ),
        as_is,
    ),
    "histogram regressor": Family(lambda: hist(ensemble.HistGradientBoostingRegressor, loss="poisson"), target="value"),
    "xgboost": Family(xgb, missing=True),
    "xgboost, three": Family(xgb, target="three"),
    "xgboost, softmax": Family(lambda: xgb(objective="multi:softmax", num_parallel_tree=2), target="three"),
    "xgboost, categories": Family(lambda: xgb(enable_categorical=True, max_cat_to_onehot=1), native, missing=True),
    "xgboost, numbers as categories": Family(
        lambda: xgb(enable_categorical=True, feature_types=list("qcqqqqq")), missing=True
    ),
    "xgboost, 0 is missing": Family(lambda: xgb(missing=0)),
    "xgboost, dart": Family(lambda: xgb(booster="dart", rate_drop=0.3)),
    "xgboost forest": Family(lambda: xgb(XGBRFClassifier)),
    "xgboost regressor": Family(lambda: xgb(XGBRegressor), target="value"),
    "xgboost, gamma": Family(lambda: xgb(XGBRegressor, objective="reg:gamma"), target="value"),
    "xgboost, sparse": Family(lambda: piped(xgb(), "passthrough", sparse_threshold=1), as_is),
    "lightgbm": Family(lgb, target="named"),
    "lightgbm, categories": Family(lgb, native, "three named", missing=True),
    "lightgbm, 0 is missing": Family(lambda: lgb(zero_as_missing=True, sigmoid=0.7), missing=True),
    "lightgbm, one against rest": Family(lambda: lgb(objective="multiclassova"), target="three"),
    "lightgbm forest": Family(lambda: lgb(boosting_type="rf", subsample=0.5, subsample_freq=1)),
    "lightgbm regressor": Family(lambda: lgb(LGBMRegressor, reg_sqrt=True), target="value"),
    "catboost": Family(cat, target="named", missing=True),
    "catboost, missing is highest": Family(lambda: cat(nan_mode="Max", grow_policy="Lossguide"), missing=True),
    "catboost, categories": Family(lambda: cat(cat_features=["job", "rooms", "owner"]), whole_rooms),
    "catboost, three": Family(lambda: cat(cat_features=["job"], grow_policy="Depthwise"), as_is, "three named"),
    "catboost, combinations": Family(
        lambda: cat(cat_features=["job", "rooms", "owner"], max_ctr_complexity=3), whole_rooms, **ASKED
    ),
    "catboost, one against rest": Family(lambda: cat(loss_function="MultiClassOneVsAll"), target="three"),
    "catboost regressor": Family(lambda: cat(CatBoostRegressor, cat_features=["job"]), as_is, "value"),
    "logistic": Family(logistic, first_dropped, "named", **NET),
    "logistic, three": Family(logistic, target="three", **NET),
    "support vectors": Family(LinearSVC, **NET),
    "ridge classifier": Family(linear_model.RidgeClassifier, target="three", **NET),
    "stochastic descent": Family(lambda: linear_model.SGDClassifier("log_loss", random_state=0), target="three", **NET),
    "discriminant": Family(LinearDiscriminantAnalysis, **NET),
    "least squares": Family(linear_model.LinearRegression, first_dropped, "value", **NET),
    "poisson": Family(linear_model.PoissonRegressor, target="value", **NET),
    "perceptron": Family(lambda: piped(mlp()), **RAW, **NET),
    "perceptron, three": Family(mlp, target="three named", **NET),
    "perceptron regressor": Family(lambda: mlp(MLPRegressor), target="value", **NET),
    "scaled forest": Family(lambda: piped(forest(), StandardScaler(), rare(drop="first")), **RAW),
    "clipped": Family(lambda: piped(logistic(), imputed(preprocessing.MinMaxScaler(clip=True)), rare()), **RAW, **NET),
    "ordinal": Family(lambda: piped(xgb(), preprocessing.RobustScaler(), ordinal(min_frequency=40)), **RAW),
    "imputed": Family(
        lambda: piped(boosted(), imputed(add_indicator=True), imputed(ordinal(), strategy="constant")), **RAW
    ),
    "0 imputed": Family(lambda: piped(forest(), imputed(preprocessing.MaxAbsScaler(), missing_values=0)), as_is),
    "binned linear": Family(lambda: piped(logistic(), binned("onehot")), **RAW),
    "binned forest": Family(lambda: piped(forest(), binned("onehot-dense"), preprocessing.TargetEncoder()), **RAW),
    "binned ordinal": Family(lambda: piped(lgb(), binned("ordinal")), **RAW),
    "one-hot everything": Family(lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), forest()), **RAW),
    "binarized": Family(lambda: piped(forest(), preprocessing.Binarizer(threshold=0.3)), as_is),
    "logarithm": Family(lambda: piped(forest(), preprocessing.FunctionTransformer(np.log1p)), **RAW),
    "logarithm, linear": Family(lambda: piped(logistic(), preprocessing.FunctionTransformer(np.log1p)), as_is, **ASKED),
    "power": Family(lambda: piped(xgb(), preprocessing.PowerTransformer()), **RAW),
    "quantiles": Family(lambda: piped(forest(), preprocessing.QuantileTransformer(n_quantiles=9)), **RAW),
    "selected": Family(lambda: make_pipeline(SelectKBest(k=4), forest())),
    "searched": Family(lambda: GridSearchCV(piped(logistic()), {"logisticregression__C": [1]}, cv=2), **RAW, **NET),
    "calibrated": Family(lambda: CalibratedClassifierCV(piped(forest()), cv=2, ensemble=False), **RAW),
    "calibrated, isotonic": Family(lambda: CalibratedClassifierCV(xgb(), method="isotonic", cv=2, ensemble=False)),
    "calibrated, temperature": Family(
        lambda: CalibratedClassifierCV(LinearSVC(), method="temperature", ensemble=False), **NET
    ),
    "calibrated, three": Family(lambda: CalibratedClassifierCV(forest(), cv=2, ensemble=False), target="three"),
    "calibrated folds": Family(lambda: CalibratedClassifierCV(lgb(), cv=2), **ASKED),
    "tuned": Family(lambda: TunedThresholdClassifierCV(piped(xgb()), cv=2), **RAW),
    "threshold on a tie": Family(
        lambda: FixedThresholdClassifier(forest(n_estimators=4, max_depth=None), threshold=0.75, pos_label="no"),
        target="named",
    ),
    "threshold on a margin": Family(lambda: FixedThresholdClassifier(LinearSVC(), threshold=0.3, pos_label=0), **NET),
    "scorecard": Family(lambda: scorecard(logistic()), **RAW),
    "scorecard, special codes": Family(
        lambda: scorecard(logistic(), special_codes=[2, "nurse"], binning_transform_params=EMPIRICAL), **RAW
    ),
    "scorecard, named codes": Family(
        lambda: scorecard(
            logistic(),
            special_codes={"none": 3, "odd": [2, 0.4]},
            categorical_variables=["rooms"],
            binning_transform_params=EMPIRICAL,
            binning_fit_params={"job": {"cat_cutoff": 0.1, "cat_unknown": 0.5}},
            selection_criteria={"iv": {"strategy": "highest", "top": 3}},
        ),
        **RAW,
    ),
    "scorecard regressor": Family(lambda: scorecard(linear_model.LinearRegression()), target="value", **RAW),
    "binning process": Family(lambda: make_pipeline(binning(special_codes=[2]), xgb()), **RAW),
    "boosting machine": Family(machine, target="named", **RAW),
    "boosting machine, three": Family(lambda: machine(interactions=0), native, "three named", missing=True),
    "boosting machine, numbers as categories": Family(
        lambda: machine(feature_types=["continuous", "nominal", None, None], interactions=[(0, 1), (0, 1, 2)]), **RAW
    ),
    "boosting machine regressor": Family(
        lambda: machine(ExplainableBoostingRegressor, objective="poisson_deviance"), target="value", **RAW
    ),
    "vote of trees": Family(lambda: voting(forest(), xgb(), lgb()), target="named"),
    "vote of trees, three": Family(
        lambda: voting(piped(forest()), piped(xgb(), job=ordinal()), piped(hist()), weights=[1, 1.5, 1]),
        target="three named",
        **RAW,
    ),
    "vote of networks": Family(lambda: voting(logistic(), mlp(), LinearSVC(), "drop", weights=[1, 1, 2, 9]), **NET),
    "vote of both": Family(lambda: voting(logistic(), forest(), xgb()), **ASKED),
    "soft vote of forests": Family(
        lambda: voting(forest(), tree.DecisionTreeClassifier(max_depth=3), voting="soft", weights=[2, 1]),
        target="three",
    ),
    "soft vote of two": Family(lambda: voting(forest(), xgb(), voting="soft", weights=[1, 2])),
    "soft vote of three": Family(lambda: voting(lgb(), forest(), xgb(), voting="soft"), target="named"),
    "soft vote of both": Family(lambda: voting(logistic(), forest(), xgb(), voting="soft"), **ASKED),
    "mean of trees": Family(
        lambda: voting(xgb(XGBRegressor), lgb(LGBMRegressor), cat(CatBoostRegressor), kind=ensemble.VotingRegressor),
        target="value",
    ),
    "mean of networks": Family(
        lambda: voting(linear_model.Ridge(), mlp(MLPRegressor), kind=ensemble.VotingRegressor, weights=[1, 3]),
        target="value",
        **NET,
    ),
    "bagging": Family(bagged, target="three named", missing=True),
    "bagging of few rows": Family(lambda: bagged(max_samples=4, bootstrap_features=True), target="three"),
    "bagging regressor": Family(lambda: bagged(kind=ensemble.BaggingRegressor), target="value"),
    "bagging of margins": Family(lambda: bagged(LinearSVC()), **NET),
    "bagging of lines": Family(lambda: bagged(linear_model.Ridge(), ensemble.BaggingRegressor), target="value", **NET),
    "adaboost": Family(adaptive, target="named"),
    "adaboost, three": Family(lambda: adaptive(estimator=tree.DecisionTreeClassifier(max_depth=2)), target="three"),
    "adaboost, calibrated": Family(lambda: CalibratedClassifierCV(adaptive(), cv=2, ensemble=False)),
    "adaboost, threshold on a margin": Family(
        lambda: FixedThresholdClassifier(adaptive(), threshold=0.4, response_method="decision_function")
    ),
    "adaboost regressor": Family(lambda: adaptive(ensemble.AdaBoostRegressor), target="value"),
    "balanced forest": Family(lambda: balanced.BalancedRandomForestClassifier(4, max_depth=4, random_state=0)),
    "balanced bagging": Family(lambda: bagged(kind=balanced.BalancedBaggingClassifier), target="named"),
    "balanced boosting": Family(lambda: adaptive(balanced.RUSBoostClassifier)),
    "easy ensemble": Family(lambda: balanced.EasyEnsembleClassifier(3, adaptive(), random_state=0)),
    "isolation forest": Family(
        lambda: ensemble.IsolationForest(n_estimators=5, max_samples=32, max_features=0.8, random_state=0), missing=True
    ),
    "linear kernel": Family(lambda: piped(SVC(kernel="linear")), target="named", **RAW, **NET),
    "linear kernel, three": Family(lambda: SVC(kernel="linear"), target="three named", **NET),
    "linear kernel regressor": Family(lambda: SVR(kernel="linear"), target="value", **NET),
    "components": Family(lambda: make_pipeline(PCA(5, whiten=True), StandardScaler(), logistic()), **NET),
    "components of some": Family(lambda: piped(mlp(), imputed(PCA(2), TruncatedSVD(1))), **RAW, **NET),
    "components, trees": Family(lambda: piped(forest(), imputed(PCA(2))), **RAW, **ASKED),
    "logarithm of the target": Family(
        lambda: TransformedTargetRegressor(xgb(XGBRegressor), func=np.log1p, inverse_func=np.expm1), target="value"
    ),
    "scaled target": Family(lambda: TransformedTargetRegressor(transformer=StandardScaler()), target="value", **NET),
    "quantiles of the target": Family(
        lambda: TransformedTargetRegressor(
            lgb(LGBMRegressor), transformer=preprocessing.QuantileTransformer(n_quantiles=9)
        ),
        target="value",
    ),
    "power of the target": Family(
        lambda: TransformedTargetRegressor(transformer=preprocessing.PowerTransformer()), target="value", **NET
    ),
}


@cache
def fitted(name):
    return FAMILIES[name].fit()


def inputs(model, codes):
    return codes[:, [list(COLUMNS).index(name) for name in model.inputs]]
