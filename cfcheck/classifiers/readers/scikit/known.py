"""What the readers know of scikit-learn. Anything else that could affect a prediction is refused, not passed over."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from cfcheck.classifiers.readers.scikit.common import kind_of, unsupported
from cfcheck.runtime.errors import InputError

# The newest release whose files we have held against its own predictions.
_NEWEST = [1, 10]
# The release from which the same fitted attributes mean something else.
_CHANGED = {"CalibratedClassifierCV": [1, 10]}
# Parameters that act only in training, so that all their effect is in the fitted attributes.
_TRAINING = """
    C Cs aggressive_elimination alpha alpha_1 alpha_2 alpha_init alpha_per_target alphas average base_estimator
    batch_size beta_1 beta_2 binning_fit_params binning_process bootstrap bootstrap_features cache_size
    categorical_features categorical_variables categories ccp_alpha check_inverse class_weight coef0 compute_score
    contamination copy copy_X covariance_estimator criterion cv decision_function_shape degree direction drop dual
    early_stopping ensemble eps epsilon error_score estimator estimators eta0 factor feature_name_combiner
    feature_names_out features fill_value fit_intercept fit_path fixed_variables flatten_transform
    force_int_remainder_cols gamma gcv_mode hidden_layer_sizes ignore_implicit_zeros importance_getter init
    interaction_cst intercept_based intercept_scaling iterated_power jitter k l1_ratio l1_ratios l2_regularization
    lambda_1 lambda_2 lambda_init learning_rate learning_rate_init link max_bin_size max_bins max_categories max_depth
    max_features max_fun max_iter max_leaf_nodes max_n_alphas max_n_bins max_n_prebins max_pvalue max_pvalue_policy
    max_resources max_samples max_subpopulation memory min_bin_size min_features_to_select min_frequency
    min_impurity_decrease min_n_bins min_prebin_size min_resources min_samples_leaf min_samples_split
    min_weight_fraction_leaf mode momentum monotonic_cst n_alphas n_bins n_candidates n_components n_estimators
    n_features_to_select n_iter n_iter_no_change n_jobs n_nonzero_coefs n_oversamples n_quantiles n_subsamples
    nesterovs_momentum noise_variance norm_order nu oob_score param param_distributions param_grid penalty percentile
    positive power power_iteration_normalizer power_t pre_dispatch precompute prefit priors probability quantile
    quantile_method quantile_range random_state refit regressor remainder replacement resource return_train_score
    reverse_scorecard rounding sampler sampling_strategy scaling_method scaling_method_params score_func scoring
    selection selection_criteria shrinkage shrinking shuffle smooth solver solver_options sparse_threshold special_codes
    split_digits splitter step store_covariance store_cv_results store_cv_values strategy subsample svd_solver
    target_type threshold_lambda thresholds tol transform_input transformer transformers unit_variance
    use_legacy_attributes validation_fraction verbose verbose_feature_names_out warm_start
"""
# Parameters that act in prediction, by the start of the names of the classes whose readers allow for them.
_READ = {
    "Binarizer|FixedThreshold|SelectFromModel|VarianceThreshold": "threshold",
    "BinningProcess": "binning_transform_params variable_names",
    "ColumnTransformer|FeatureUnion": "transformer_list transformer_weights",
    "FixedThreshold": "pos_label",
    "FunctionTransformer|TransformedTarget": "accept_sparse func inv_kw_args inverse_func kw_args validate",
    "KBins|OneHot|Ordinal": "dtype encoded_missing_value sparse_output unknown_value",
    "MaxAbs|MinMax": "clip feature_range",
    "MissingIndicator|SimpleImputer": "add_indicator error_on_new keep_empty_features missing_values sparse",
    "PCA|IncrementalPCA": "whiten",
    "Pipeline": "steps",
    "PowerTransformer": "standardize",
    "RobustScaler|StandardScaler": "with_centering with_mean with_scaling with_std",
    "TruncatedSVD": "algorithm",
    "Voting": "weights",
    "AdaBoost|GradientBoosting|HistGradientBoosting|LinearSV|MLP|PassiveAggressive|Perceptron|SGDRegressor": "loss",
}
# Those that choose among behaviours, with the ones that we know. A file keeps some that its library has since dropped.
_CHOICES: dict[str, dict[str, tuple[object, ...]]] = {
    "AdaBoost|RUSBoost": {"algorithm": ("SAMME", "deprecated")},
    "Calibrated": {"method": ("sigmoid", "isotonic", "temperature")},
    "FixedThreshold|TunedThreshold": {"response_method": ("auto", "predict_proba", "decision_function")},
    "KBins": {"encode": ("onehot", "onehot-dense", "ordinal")},
    "LinearSVC|Logistic": {"multi_class": ("ovr", "crammer_singer", "multinomial", "auto", "deprecated")},
    "MLP": {"activation": ("relu", "identity")},
    "OneHot": {"handle_unknown": ("error", "ignore", "infrequent_if_exist", "warn")},
    "Ordinal": {"handle_unknown": ("error", "use_encoded_value")},
    "PowerTransformer": {"method": ("box-cox", "yeo-johnson")},
    "QuantileTransformer": {"output_distribution": ("uniform", "normal")},
    "SGDClassifier": {
        "loss": (
            *("hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron"),
            *("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"),
        )
    },
    "(Nu)?SV[CR]": {"kernel": ("linear",), "break_ties": (False,)},
    "Voting": {"voting": ("hard", "soft")},
}


def require_known(model: Any) -> None:
    """A parameter that a later release adds may only have its default, which keeps the behaviour that we read."""
    kind, state = kind_of(model), vars(model)
    choices, defaults = _parameters(cast(Hashable, type(model)))
    for name, value in state.items():
        if inspect.isroutine(getattr(type(model), name, None)):
            raise unsupported(f"a `{kind}` whose method `{name}` has been replaced")
        allowed = choices.get(name, (defaults[name],) if name in defaults else None)
        if allowed is not None and not any(value is v or (isinstance(value, type(v)) and value == v) for v in allowed):
            raise unsupported(f"a `{kind}` with `{name}={value!r:.40}`")


@cache
def _parameters(kind: Any) -> tuple[dict[str, tuple[object, ...]], dict[str, object]]:
    """The class's choices, and the defaults of the parameters that we do not know."""
    choices = {name: v for start, own in _CHOICES.items() if re.match(start, kind.__name__) for name, v in own.items()}
    known = " ".join([_TRAINING, *(names for start, names in _READ.items() if re.match(start, kind.__name__))]).split()
    return choices, {name: p.default for name, p in inspect.signature(kind).parameters.items() if name not in known}


@contextmanager
def from_a_like_release() -> Iterator[None]:
    """Around unpickling. A release that reads a stored model in another way gives a `predict` that is wrong too."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    found: Any
    for found in (warning.message for warning in caught if hasattr(warning.message, "original_sklearn_version")):
        versions = found.original_sklearn_version, found.current_sklearn_version
        saved, installed = map(_release, versions)
        changed = _CHANGED.get(found.estimator_name, [])
        if saved > max(installed, _NEWEST) or (saved < changed) != (installed < changed):
            raise InputError(
                "its `{}` was saved by scikit-learn {}, and {} is installed".format(found.estimator_name, *versions),
                hint=f"run `pip install 'scikit-learn=={'.'.join(map(str, saved))}.*'`, or fit the model again",
            )


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
