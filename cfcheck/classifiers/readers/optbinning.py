"""optbinning's `BinningProcess` and `Scorecard`. We cut each column into its bins, and ask the library their values."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from cfcheck.classifiers.categories import UNKNOWN, is_blank, locate
from cfcheck.classifiers.ensemble import ensemble
from cfcheck.classifiers.floats import below
from cfcheck.classifiers.headed import Headed
from cfcheck.classifiers.heads import Regression
from cfcheck.classifiers.readers.scikit.common import kind_of, unsupported
from cfcheck.classifiers.tables import tabulated
from cfcheck.classifiers.wires import Bundle, Supply, Wire
from cfcheck.formula.arrays import Array
from cfcheck.runtime.errors import InputError

_BINNINGS = ("OptimalBinning", "ContinuousOptimalBinning", "MulticlassOptimalBinning")


@dataclass(frozen=True)
class Points:
    """A scorecard as the regressor of its points."""

    card: Any

    def predict(self, rows: Any) -> Any:
        return self.card.score(rows)


def binned(process: Any, supply: Supply, **metrics: Any) -> Bundle:
    """The output of a `BinningProcess`. `metrics` are the arguments of its `transform`."""
    import pandas as pd

    _require_fitted(process)
    names = [str(name) for name in process.variable_names]
    given = dict(zip(names, supply.wires(names, len(names)), strict=True))
    chosen = [str(name) for name in process.get_support(names=True)]
    cut = {name: _cut(given[name], process.get_binned_variable(name), process.special_codes) for name in chosen}
    size = max((len(values) for _, values in cut.values()), default=0)
    rows = pd.DataFrame({name: pd.Series(np.resize(v, size), dtype=v.dtype) for name, (_, v) in cut.items()})
    table = np.asarray(process.transform(rows, **metrics))
    if table.dtype.kind not in "iuf":
        raise unsupported("a `BinningProcess` with the metric `bins`, in place of `indices`,")
    return Bundle(
        [wire.stepped(table[: len(values), i].astype(np.float64)) for i, (wire, values) in enumerate(cut.values())]
    )


def scorecard(card: Any, supply: Supply) -> Bundle:
    """What a scorecard's estimator is fed."""
    _require_fitted(card)
    return binned(
        card.binning_process_, supply, metric_special=card._metric_special, metric_missing=card._metric_missing
    )


def points(model: Points, supply: Supply) -> Headed:
    card = model.card
    _require_fitted(card)
    metrics = {"metric": "indices", "metric_special": "empirical", "metric_missing": "empirical"}
    wires, listed = binned(card.binning_process_, supply, **metrics).members, card._df_scorecard
    tables, numbered = [], []
    for i, name in enumerate(card.binning_process_.get_support(names=True)):
        own = listed[listed.Variable == name].Points.to_numpy(np.float64)
        # The library gives an unseen category the bin -1, and so the points of the last.
        numbered.append(wires[i].stepped(np.arange(len(own), dtype=np.float64)[wires[i].table.astype(np.intp)]))
        tables.append(([i], own[:, None]))
    intercept = float(np.asarray(card.intercept_).item())
    return ensemble(tabulated(tables, len(wires), np.zeros(1)), numbered, None, Regression(lambda raw: raw + intercept))


def _cut(wire: Wire, binning: Any, shared: Any) -> tuple[Wire, Array]:
    """The wire, cut so that each piece lies in one bin, and a value from each piece as the library spells it."""
    if kind_of(binning) not in _BINNINGS:
        raise unsupported(f"the binning `{type(binning).__name__}`")
    codes = binning.special_codes
    groups = list(codes.values()) if isinstance(codes, dict) else [[] if codes is None else codes]
    specials = _flat(groups)
    # A process gives its codes to every column. Those of which training met none are not values of this one.
    counts = binning.binning_table.build(add_totals=False)["Count"].tolist()[-1 - len(groups) : -1]
    met = _flat(group for group, count in zip(groups, counts, strict=True) if count or codes is not shared)
    match getattr(binning, "dtype", "numerical"):
        case "numerical":
            wire = wire.numeric().split(below(np.asarray(binning.splits, np.float64)))
            wire = wire.singling_out(_numbers(met)).isolate(_numbers(specials))
            return wire, wire.samples()
        case "categorical":
            known = _flat(binning.splits)
            textual = any(isinstance(value, str) for value in known)
            known = list(dict.fromkeys([*known, *(code for code in met if isinstance(code, str) == textual)]))
            wire = wire if textual else wire.singling_out(_numbers(met)).isolate(_numbers(specials))
            wire, position = locate(wire, known)
            pairs = zip(wire.samples().tolist(), position.tolist(), strict=True)
            return wire, np.array([value if at == UNKNOWN else known[at] for value, at in pairs], object)
    raise unsupported(f"a binning of the type `{binning.dtype}`")


def _numbers(codes: list[Any]) -> list[float]:
    return [float(code) for code in codes if isinstance(code, Real)]


def _flat(groups: Any) -> list[Any]:
    members = (group if np.iterable(group) and not isinstance(group, str) else [group] for group in groups)
    return [value for group in members for value in group if not is_blank(value)]


def _require_fitted(model: Any) -> None:
    if not model._is_fitted:
        raise InputError(f"the `{type(model).__name__}` has not been fitted")
