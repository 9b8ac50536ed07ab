"""CatBoost's categories. A model knows them only by hash, and most only through statistics of the target."""

from __future__ import annotations

import json
import math
import tempfile
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from cfcheck.classifiers import limits
from cfcheck.classifiers.categories import UNKNOWN, comparable, is_blank, matched, note_known
from cfcheck.classifiers.floats import single
from cfcheck.classifiers.provenance import Unsupported
from cfcheck.classifiers.readers.known import require_known
from cfcheck.classifiers.structure import require
from cfcheck.classifiers.wires import Wire
from cfcheck.formula.arrays import Array, Floats, Mask
from cfcheck.formula.domains import Grid
from cfcheck.model.table import Guessed
from cfcheck.runtime.errors import InputError

Style = Callable[[str], str]

_STATISTICS = "Borders Buckets Counter FeatureFreq BinarizedTargetMeanValue FloatTargetMeanValue"
_ELEMENTS = "cat_feature_value cat_feature_exact_value float_feature"
_OTHER_SPELLING = "declare every value that it was trained on, spelled as it was then"
_MULTIPLIER = np.uint64(0x4906BA494954CB65)
_EMPTY_SLOT = 2**64 - 1
_UNSEEN = 2**31 - 1
_TRUTHS = {"0": "False", "1": "True"}
# How the training data may have spelled our values. The misspellings are never taken without asking.
_SPELLINGS: tuple[Style, ...] = (
    *(str, " {}".format, "{} ".format),
    lambda text: f"{text}.0" if text.lstrip("-").isdecimal() else text,
    lambda text: _TRUTHS.get(text, text),
    lambda text: _TRUTHS[text].lower() if text in _TRUTHS else text,
    lambda text: _TRUTHS[text].upper() if text in _TRUTHS else text,
)
_STYLES = (*_SPELLINGS, str.lower, str.upper, str.title)
_TRIALS = 64


def counters_of(document: dict[str, Any], missing_left: Sequence[bool]) -> list[Counter]:
    info = document["features_info"]
    numbers, categories, ctrs = (info.get(key, []) for key in ("float_features", "categorical_features", "ctrs"))
    inputs = {("float_feature_index", feature["feature_index"]): i for i, feature in enumerate(numbers)}
    inputs |= {("cat_feature_index", feature["feature_index"]): i for i, feature in enumerate(categories, len(numbers))}
    # The document has one table for each identifier, so it loses the others that such a sum keeps.
    if len({json.dumps(ctr | {"borders": None}) for ctr in ctrs}) < len(ctrs):
        raise Unsupported('a sum of CatBoost models with `ctr_merge_policy="KeepAllTables"` is not supported')
    return [Counter(ctr, document["ctr_data"][ctr["identifier"]], inputs, missing_left) for ctr in ctrs]


class Counter:
    """A statistic of one category, or of a combination of categories and tests on numbers."""

    def __init__(
        self,
        ctr: dict[str, Any],
        data: dict[str, Any],
        inputs: dict[tuple[str, int], int],
        missing_left: Sequence[bool],
    ) -> None:
        require_known([ctr["ctr_type"]], _STATISTICS, "CatBoost's statistic")
        require_known(data, "counter_denominator hash_map hash_stride", "in CatBoost's `ctr_data`, the key")
        require_known((element["combination_element"] for element in ctr["elements"]), _ELEMENTS, "CatBoost's element")
        kinds = ("float_feature_index" if "border" in element else "cat_feature_index" for element in ctr["elements"])
        # Each element, with the input of the trees that it reads.
        self.elements = [
            (inputs[key, element[key]], element) for key, element in zip(kinds, ctr["elements"], strict=True)
        ]
        self._missing_left = missing_left
        self.only_input = self.elements[0][0] if len(self.elements) == 1 else None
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

    def __len__(self) -> int:
        """How many values, or combinations of them, training saw."""
        return len(self._keys)

    def has_seen(self, inputs: Any) -> Mask:
        return np.asarray(self._rows(inputs) < len(self._keys))

    def _rows(self, inputs: Any) -> Array:
        key: Any = np.uint64(0)
        for i, element in self.elements:
            values = inputs[i]
            if "border" in element:
                right = single(values) > np.float32(element["border"])
                part = np.where(np.isnan(values), not self._missing_left[i], right)
            elif "value" in element:
                part = values == element["value"] % 2**32
            else:
                part = values.astype(np.uint32).view(np.int32)
            key = _MULTIPLIER * (key + _MULTIPLIER * part.astype(np.int64).view(np.uint64))
        rows = self._keys.searchsorted(key)
        return np.where(np.append(self._keys, np.uint64(0))[rows] == key, rows, len(self._keys))


def hashed(wires: Sequence[Wire], info: dict[str, Any], counters: Sequence[Counter]) -> list[Wire]:
    """The wires of the model's categories, with each value turned into its hash."""
    first, texts = len(info.get("float_features", [])), [_texts(wire) for wire in wires]
    hashes = _hashes({style(text) for values in texts for text in values for style in _STYLES}, info)
    styled = {
        i: np.array([[hashes.get(style(text), _UNSEEN) for text in values] for style in _STYLES], np.float64)
        for i, values in enumerate(texts, first)
    }
    # What the model knows of a category alone settles its spelling, and so helps to recognise its combinations.
    likely, alone = {i: spellings[0] for i, spellings in styled.items()}, {counter.only_input for counter in counters}
    waiting, result = sorted(styled, key=lambda i: i not in alone), list(wires)
    for turn, i in enumerate(waiting):
        wire, values, feature = wires[i - first], texts[i - first], info["categorical_features"][i - first]
        recognises = _recogniser(i, feature.get("values"), counters, likely)
        seen = np.array([recognises(hashes) for hashes in styled[i]]) if recognises else np.zeros(styled[i].shape, bool)
        best = int(seen.sum(axis=1).argmax())
        unknown = recognises is not None and len(values) > 1 and not seen.any()
        if unknown and turn < len(wires):
            waiting.append(i)
            continue
        if not wire.fault and (unknown or best >= len(_SPELLINGS)):
            hint = f"it was trained on values such as `{_STYLES[best](values[0])}`" if best else _OTHER_SPELLING
            raise InputError(
                f"the model does not know the values of `{wire.source.name}` as they are spelled", hint=hint
            )
        if recognises:
            # Combinations do not tell how many values a category has, so it may always have more.
            count = next((len(c) for c in counters if c.only_input == i), len(feature.get("values", ())) or math.inf)
            _note(wire, dict(zip(values, seen[best].tolist(), strict=True)), _named(info), recognises, count)
        likely[i] = styled[i][best][seen[best]] if i in alone and seen.any() else styled[i][best]
        wire, position = matched(wire, [_STYLES[best](text) for text in values])
        wire = wire.refusing(position == UNKNOWN, "CatBoost takes only text and whole numbers as categories")
        result[i - first] = wire.stepped(np.append(styled[i][best], _UNSEEN)[position])
    return result


def _note(
    wire: Wire, seen: dict[str, bool], named: dict[str, int], recognises: Callable[[Floats], Mask], count: float
) -> None:
    """Tell the source which of its values the model has `seen`, and any that the file names, of `count` in all."""
    if isinstance(domain := wire.source.domain, Guessed):
        domain.require_confirmed(wire.source.name, (value for value in seen if not seen[value]))
    others = compress(named, recognises(np.array(list(named.values()), np.float64)))
    note_known(wire, known := [*filter(seen.get, seen), *others])
    wire.source.knows_more |= len(comparable(known)) < count


def _recogniser(
    i: int, tested: Sequence[int] | None, counters: Sequence[Counter], others: dict[int, Floats]
) -> Callable[[Floats], Mask] | None:
    """A test of which hashes the model is seen to know for input i, or None if it never reads that input."""
    if own := [counter for counter in counters if counter.only_input == i]:
        return lambda hashes: own[0].has_seen({i: hashes})
    if tested:
        return lambda hashes: np.isin(hashes, np.array(tested, np.int64) % 2**32)
    if not (combined := [counter for counter in counters if i in dict(counter.elements)]):
        return None
    counter, random = min(combined, key=lambda counter: len(counter.elements)), np.random.default_rng(0)
    # Each hash is tried beside random values of the other inputs, whose numbers are on either side of any border.
    trials = {j: random.choice(others.get(j, [-1e30, 1e30]), (_TRIALS, 1)) for j, _ in counter.elements}
    return lambda hashes: np.asarray(counter.has_seen(trials | {i: hashes}).any(axis=0))


def _texts(wire: Wire) -> list[str]:
    """The wire's values, as CatBoost writes them before it hashes them."""
    domain = wire.source.domain
    if wire.is_stepped:
        values = [value for value in dict.fromkeys(wire.table.tolist()) if not is_blank(value)]
    elif isinstance(domain, Grid):
        limits.require("categories in one input", int(domain.span), limits.CATEGORY_NUMBERS)
        values = wire(
            np.append(np.arange(math.ceil(domain.low), domain.high // 1 + 1.0), [*domain.special, np.nan])
        ).tolist()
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
    return _named(info)


def _named(info: dict[str, Any]) -> dict[str, int]:
    return {entry["value"]: entry["hash"] % 2**32 for entry in info.get("cat_features_hash", [])}
