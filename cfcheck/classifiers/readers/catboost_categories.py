"""CatBoost's categories. A model knows them only by hash, and most only through statistics of the target."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.categories import UNKNOWN, is_blank, locate
from cfcheck.classifiers.floats import single
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Array, Floats, Mask
from cfcheck.formula.domains import Grid
from cfcheck.runtime.errors import InputError

_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_EMPTY_SLOT = 2**64 - 1
_UNSEEN = 2**31 - 1
# How the training data may have spelled our values. Only the first `_HARMLESS` are taken without asking.
_STYLES: tuple[Callable[[str], str], ...] = (str, " {}".format, "{} ".format, str.lower, str.upper, str.title)
_HARMLESS = 3


class Counter:
    """A statistic of one category, or of a combination of categories and tests on numbers."""

    def __init__(self, ctr: dict[str, Any], data: dict[str, Any], missing_left: Sequence[bool]) -> None:
        self._elements, self._missing_left = ctr["elements"], missing_left
        self.only_input = self._input(self._elements[0]) if len(self._elements) == 1 else None
        stride, cells = int(data["hash_stride"]), data["hash_map"]
        require(stride > 1 and len(cells) % stride == 0, "a table of statistics is cut short")
        keys = np.array([int(key) for key in cells[::stride]], np.uint64)
        counts = np.array([cells[i::stride] for i in range(1, stride)], np.float64).T
        order = np.flatnonzero(keys != _EMPTY_SLOT)
        order = order[keys[order].argsort()]
        # The last row is for what training never saw.
        self._keys, counts = keys[order], np.vstack([counts[order], np.zeros(stride - 1)])
        kind, border = ctr["ctr_type"], ctr["target_border_idx"]
        if kind in ("Counter", "FeatureFreq"):
            good, total = counts[:, 0], np.full(len(counts), data["counter_denominator"])
        elif kind in ("Borders", "Buckets"):
            good, total = counts[:, border + 1 :].sum(axis=1) if kind == "Borders" else counts[:, border], counts.sum(1)
        else:
            good, total = counts.T
        good, total = good.astype(np.float32), total.astype(np.float32)
        share = (good + np.float32(ctr["prior_numerator"])) / (total + np.float32(ctr["prior_denomerator"]))
        self._values: Floats = ((share + np.float32(ctr["shift"])) * np.float32(ctr["scale"])).astype(np.float64)

    def __call__(self, inputs: Any) -> Floats:
        """`inputs[i]` holds the values of the trees' input i."""
        return self._values[self._rows(inputs)]

    def has_seen(self, hashes: Floats) -> Mask:
        return np.asarray(self._rows({self.only_input: hashes}) < len(self._keys))

    def _rows(self, inputs: Any) -> Array:
        key: Any = np.uint64(0)
        for element in self._elements:
            values = inputs[self._input(element)]
            if "border" in element:
                left = self._missing_left[self._input(element)]
                part = np.where(np.isnan(values), not left, single(values) > np.float32(element["border"]))
            elif "value" in element:
                part = values == element["value"] % 2**32
            else:
                part = values.astype(np.uint32).view(np.int32)
            key = _MULTIPLIER * (key + _MULTIPLIER * part.astype(np.int64).view(np.uint64))
        rows = self._keys.searchsorted(key)
        return np.where(np.append(self._keys, np.uint64(0))[rows] == key, rows, len(self._keys))

    def _input(self, element: dict[str, Any]) -> int:
        if "border" in element:
            return int(element["float_feature_index"])
        return len(self._missing_left) + int(element["cat_feature_index"])


def hashed(wires: Sequence[Wire], info: dict[str, Any], counters: Sequence[Counter]) -> list[Wire]:
    """The wires of the model's categories, with each value turned into its hash."""
    texts = [_texts(wire) for wire in wires]
    hashes = _hashes({style(text) for values in texts for text in values for style in _STYLES}, info)
    result = []
    for i, (wire, values) in enumerate(zip(wires, texts, strict=True)):
        tested = np.array(info["categorical_features"][i].get("values", []), np.int64) % 2**32
        own = [counter for counter in counters if counter.only_input == len(info.get("float_features", [])) + i]
        styled = [np.array([hashes.get(style(text), _UNSEEN) for text in values], np.float64) for style in _STYLES]
        hits = [(own[0].has_seen(codes) if own else np.isin(codes, tested)).sum() for codes in styled]
        best = int(np.argmax(hits))
        if not wire.fault and (best >= _HARMLESS or (own and len(values) > 1 and not hits[best])):
            hint = f"it was trained on values such as `{_STYLES[best](values[0])}`" if hits[best] else None
            raise InputError(
                f"the model does not know the values of `{wire.source.name}` as they are spelled", hint=hint
            )
        wire, position = locate(wire, [_STYLES[best](text) for text in values])
        wire = wire.refusing(position == UNKNOWN, "CatBoost takes only text and whole numbers as categories")
        result.append(wire.stepped(np.append(styled[best], _UNSEEN)[position]))
    return result


def _texts(wire: Wire) -> list[str]:
    """The wire's values, as CatBoost writes them before it hashes them."""
    domain = wire.source.domain
    if wire.is_stepped:
        values = [value for value in dict.fromkeys(wire.table.tolist()) if not is_blank(value)]
    elif isinstance(domain, Grid):
        limits.require("categories in one input", int(domain.span), limits.CATEGORY_NUMBERS)
        values = wire(np.append(np.arange(math.ceil(domain.low), domain.high // 1 + 1.0), np.nan)).tolist()
    else:
        values = np.arange(-1000.0, 1001).tolist()
    return list(
        dict.fromkeys(v if isinstance(v, str) else str(int(v)) for v in values if isinstance(v, str) or v.is_integer())
    )


def _hashes(texts: set[str], info: dict[str, Any]) -> dict[str, int]:
    """CatBoost tells its hashes only when it saves a model together with data, so we have it save a trivial one."""
    if texts and "cat_features_hash" not in info:
        import catboost

        rows = [[i % 2, text] for i, text in enumerate([*texts, *texts])]
        pool = catboost.Pool(rows, [row[0] for row in rows], cat_features=[1], thread_count=1)
        model = catboost.CatBoost({"iterations": 1, "depth": 1, "thread_count": 1, "allow_writing_files": False})
        with tempfile.TemporaryDirectory() as folder:
            model.fit(pool, verbose=False).save_model(str(path := Path(folder, "m.json")), format="json", pool=pool)
            info = json.loads(path.read_bytes())["features_info"]
    return {entry["value"]: entry["hash"] % 2**32 for entry in info.get("cat_features_hash", [])}
