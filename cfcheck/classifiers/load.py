"""From a file or a live object to one of the forms."""

from __future__ import annotations

import codecs
import inspect
import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers.confirm import NotAsked, Question, Unconfirmed, confirm_file
from cfcheck.classifiers.forms import Classifier, Label
from cfcheck.classifiers.names import Columns
from cfcheck.classifiers.opaque import describe
from cfcheck.classifiers.options import Options
from cfcheck.classifiers.provenance import Provenance, Unsupported
from cfcheck.formula.domains import Domain, Sort
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, Undecided

ENTRY_POINTS = "cfcheck.classifiers"

_EXTRAS = {
    "sklearn": "sklearn",
    "joblib": "sklearn",
    "skops": "sklearn",
    "onnx": "onnx",
    "onnxruntime": "onnx",
    "catboost": "catboost",
}
_PICKLES = (".joblib", ".pkl", ".pickle", ".sav", ".gz", ".z", ".xz", ".bz2", ".lzma")
_TRUST_HINT = "pass --trust if you trust the file"
_OPAQUE_HINT = "load it with `opaque: true` to check it by asking its own `predict`, world by world"
_FORMATS = "XGBoost's JSON or UBJSON, LightGBM's text, CatBoost's JSON or .cbm, ONNX, skops, joblib, pickle or Python"


def load_classifier(
    source: Path | object,
    columns: Mapping[str, Domain | Sort],
    *,
    trust: bool,
    options: Mapping[str, object] = {},
    labels: tuple[Label, ...] | None = None,
    coded: frozenset[str] = frozenset(),
    confirm: bool = False,
    fallback: bool = False,
    provenance: Provenance | None = None,
) -> Classifier:
    """Read a model, with its inputs tied to `columns`. `labels` are the classes that the spec declares, if any.

    The `coded` columns hold numbers that the user gave as the model's own codes. An object is always held against its
    library, and with `confirm` so is a file. With `fallback`, an estimator that no reader takes is opaque.
    """
    request = _Request(columns, trust, Options(options), labels, coded, confirm, fallback, provenance or Provenance())
    try:
        with _explained(source):
            model = request.from_file(source) if isinstance(source, Path) else request.from_object(source)
    except InputError:
        # A misspelt option is the likelier cause of whatever went wrong.
        request.options.reject_unknown()
        raise
    request.options.reject_unused()
    return model


def with_threshold(classifier: Classifier, label: int, cutoff: Fraction) -> Classifier:
    """Predict the class at position `label` wherever its score is at least `cutoff`, else the likeliest other."""
    from cfcheck.classifiers.thresholds import has_scores, thresholded

    if not has_scores(classifier):
        raise InputError("this model gives no probabilities, so it takes no `threshold`")
    if not 0 <= cutoff <= 1:
        raise InputError("a threshold is a probability, from 0 to 1")
    return thresholded(classifier, label, float(cutoff))


@dataclass
class _Request:
    domains: Mapping[str, Domain | Sort]
    trust: bool
    options: Options
    labels: tuple[Label, ...] | None
    coded: frozenset[str]
    confirm: bool
    fallback: bool
    provenance: Provenance

    def columns(self) -> Columns:
        columns = Columns(self.domains, self.options.names("inputs"))
        for name in self.coded:
            columns.column(name).source.coded = True
        return columns

    def from_file(self, path: Path) -> Classifier:
        """The first bytes tell the format where they can, since people name their files freely."""
        if not path.is_file():
            raise InputError("it is not a file" if path.exists() else "there is no such file")
        if path.stat().st_size > limits.MODEL_BYTES:
            raise InputError(f"it is larger than the limit of {limits.MODEL_BYTES:,} bytes")
        with path.open("rb") as file:
            start, suffix = file.read(256), path.suffix.casefold()
        if suffix == ".py":
            from cfcheck.classifiers.readers import functions

            self._require_trust("Python code")
            return self.from_object(functions.find(path, self.options.text("function")))
        if suffix == ".onnx":
            return self._from_onnx(path)
        if start.startswith(b"PK\x03\x04"):
            from cfcheck.classifiers.readers import skops

            return self.from_object(skops.load(path, self.trust), may_run=self.trust)
        if start.startswith(b"CBM1"):
            from cfcheck.classifiers.readers import catboost

            return self._from_document(catboost.converted(path), path)
        if re.match(rb"\{[iUIlL#$]", start):
            from cfcheck.classifiers.readers import ubjson

            return self._from_document(ubjson.loads(path.read_bytes()), path)
        if re.match(rb"(\xef\xbb\xbf)?\s*tree\s", start):
            from cfcheck.classifiers.readers import lightgbm

            reader = partial(lightgbm.read, path.read_text(encoding="utf-8-sig"))
            return self._from_booster(reader, path, Question("lightgbm"))
        if suffix == ".json" or re.match(rb"(\xef\xbb\xbf)?\s*\{", start):
            return self._from_document(json.loads(path.read_bytes()), path)
        if start.startswith(b"\x80") or suffix in _PICKLES:
            self._require_trust("a pickle")
            from cfcheck.classifiers.readers import pickles

            return self.from_object(pickles.load(path))
        return self._from_plugin(path, InputError("it is not a model in a known format", hint=f"use {_FORMATS}"))

    def from_object(self, model: Any, may_run: bool = True) -> Classifier:
        """Unless `may_run`, none of the object's code runs before a reader has checked it."""
        from cfcheck.classifiers import live
        from cfcheck.classifiers.readers import functions, objects

        if isinstance(model, Classifier):
            return model
        if type(model).__name__ == "ModelProto":
            return self._from_onnx(model)
        if inspect.ismethod(model) and model.__name__ == "predict" and objects.is_known(model.__self__):
            model = model.__self__
        model = objects.selected(model, self.options.text("output", ("points",)))
        is_function = callable(model) and not hasattr(model, "predict")
        if is_function or self.options.flag("opaque"):
            if not may_run:
                self._require_trust("to be run as it is")
            if is_function:
                return functions.read(model, self.columns(), self.labels, self.options.flag("batch"))
            return live.unread(model, self.columns(), self.labels)
        try:
            return self._from_estimator(model)
        except Unsupported as error:
            first = error.diagnostics[0]
            if not self.fallback:
                raise (error if first.hint else Unsupported(first.message, hint=_OPAQUE_HINT)) from None
        if not may_run:
            raise InputError(
                f"{first.message}, so it can only be run as it is, and could run any code", hint=_TRUST_HINT
            )
        self.provenance.fallback = first.message
        return live.unread(model, self.columns(), self.labels)

    def _from_estimator(self, model: Any) -> Classifier:
        from cfcheck.classifiers import live
        from cfcheck.classifiers.readers import objects
        from cfcheck.classifiers.readers.scikit import own_steps

        if not objects.is_known(model):
            return self._from_plugin(model, objects.unknown(model))
        columns = self.columns()
        if steps := self.options.lists("steps"):
            ours = own_steps.read(model, columns, steps, objects.read)
        else:
            ours = columns.read(partial(objects.read, model))
            ours = live.confirmed(ours, live.library(model, columns, ours.inputs, ours.classes))
        self.provenance.library = live.release(model)
        return ours

    def _from_document(self, document: Any, path: Path) -> Classifier:
        keys = document if isinstance(document, dict) else ()
        if "learner" in keys:
            from cfcheck.classifiers.readers import xgboost

            rounds, missing = self.options.text("rounds", ("best", "all")), self.options.number("missing")
            reader = partial(xgboost.read, document, rounds=rounds, missing=missing)
            return self._from_booster(reader, path, xgboost.question(document, missing, rounds))
        if "features_info" in keys:
            from cfcheck.classifiers.readers import catboost

            return self._from_booster(partial(catboost.read, document), path, catboost.question(document))
        hint = "write it with the library's `save_model`, not `dump_model`"
        return self._from_plugin(path, InputError("it is not a model saved by XGBoost or CatBoost", hint=hint))

    def _from_booster(self, reader: Callable[[Columns], Classifier], path: Path, question: Question) -> Classifier:
        columns, unknown = self.columns(), question.release > question.newest
        model = columns.read(reader)
        try:
            if not (self.confirm or unknown):
                raise NotAsked("its library was not asked")
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
            self.provenance.library = confirm_file(model, columns, data, question)
        except Unconfirmed as reason:
            if unknown:
                release = f"{question.library} {'.'.join(map(str, question.release))}"
                raise InputError(
                    f"it is from {release}, which is newer than cfcheck knows, and {reason}",
                    hint=f"upgrade cfcheck, or install {release} so that it can confirm our reading",
                ) from None
            self.provenance.unconfirmed, self.provenance.failed = str(reason), not isinstance(reason, NotAsked)
        return model

    def _from_onnx(self, source: Any) -> Classifier:
        from cfcheck.classifiers.readers import onnx

        model = self.columns().read(partial(onnx.read, source, labels=self.labels))
        self.provenance.library = f"onnxruntime {sys.modules['onnxruntime'].__version__}"
        return model

    def _from_plugin(self, source: object, otherwise: InputError) -> Classifier:
        """A third party's reader is called like `load_classifier`, and returns None for what is not its own."""
        from importlib.metadata import entry_points

        options = self.options.take_all()
        for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
            model = entry.load()(source, self.domains, trust=self.trust, options=options, labels=self.labels)
            if isinstance(model, Classifier):
                return model
        raise otherwise

    def _require_trust(self, what: str) -> None:
        if not self.trust:
            raise InputError(f"it is {what}, and could run any code", hint=_TRUST_HINT)


@contextmanager
def _explained(source: object) -> Iterator[None]:
    """Name the file in every error. A malformed model can trip a reader anywhere, and that too is an input error."""
    prefix = f"cannot load {source.name}: " if isinstance(source, Path) else ""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except InputError as error:
        first = error.diagnostics[0]
        if first.place or not prefix:
            raise
        raise InputError(prefix + first.message, None, first.hint, error.diagnostics[1:]) from None
    except Undecided:
        raise
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        install = f"'cfcheck[{_EXTRAS[package]}]'" if package in _EXTRAS else None
        hint = (
            f"run `pip install {install}`" if install else "install it beside cfcheck, or put its file beside the model"
        )
        raise InputError(f"{prefix}the model needs the module `{package}`", hint=hint) from error
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or describe(error)}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{prefix}line {error.lineno}, column {error.colno} is not JSON: {error.msg}") from error
    except Exception as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else describe(error)
        raise InputError(f"{prefix}the model is damaged, unfitted, or from an unknown version: {cause}") from error
