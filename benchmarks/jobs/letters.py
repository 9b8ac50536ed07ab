"""Principal factors beside interventional SHAP, and how much advice outlasts a retraining with another seed."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import shap

import cfcheck
from benchmarks import taiwan
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED

ROWS = 200
REFERENCE = 64
DECIDED_SECONDS = 2.0
TIMEOUT = 20


@dataclass(frozen=True)
class Lender:
    """Both models give the chance of default from `encode(table)`. `parts` are the features behind each input."""

    name: str
    spec: cfcheck.Spec
    table: pd.DataFrame
    encode: Callable[[pd.DataFrame], pd.DataFrame]
    champion: lightgbm.Booster
    challenger: lightgbm.Booster
    cutoff: float
    changeable: str
    parts: list[set[str]]

    def approves(self, model: lightgbm.Booster, rows: pd.DataFrame) -> np.ndarray:
        return model.predict(self.encode(rows)) < self.cutoff


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    for make in (_german,) if quick else (_german, _taiwan):
        lender = make(data)
        refused = lender.table[~lender.approves(lender.champion, lender.table)]
        rows = refused.sample(min(3 if quick else ROWS, len(refused)), random_state=SEED).index.tolist()
        yield factors(lender, rows)
        yield advice(lender, rows)


def factors(lender: Lender, rows: list[int]) -> Ratio:
    """The peer's top driver is the input that raises the risk most. It is held if a factor is one of its parts."""
    inputs = lender.encode(lender.table).to_numpy(float)
    approved = inputs[lender.approves(lender.champion, lender.table)]
    ranked = approved[np.argsort(-lender.champion.predict(approved))]
    reference = ranked[((np.arange(REFERENCE) + 0.5) * len(ranked) / REFERENCE).astype(int)]
    explainer = shap.TreeExplainer(lender.champion, reference, feature_perturbation="interventional")
    explain = partial(explainer.shap_values, check_additivity=False)
    explain(inputs[rows[:1]])
    theirs, values = timed(partial(explain, inputs[rows]))

    lender.spec.ask("factors(approved)", rows[0])
    ours, verdicts = timed(lambda: [lender.spec.ask("factors(approved)", row) for row in rows])
    listed = [{name for factor in verdict.value.factors for name in factor.features} for verdict in verdicts]
    held = statistics.mean(
        bool(lender.parts[top] & own) for top, own in zip(values.argmax(axis=1), listed, strict=True)
    )
    note = f"holds its top driver for {held:.1%} of {len(rows)} refusals"
    return Ratio("factors", lender.name, ours / len(rows), "interventional SHAP", theirs / len(rows), 2, note)


def advice(lender: Lender, rows: list[int]) -> Ratio:
    """The time within which 95% of the refusals are decided, against a fixed limit."""
    ask = partial(lender.spec.ask, f"advice(approved, allowed: only({lender.changeable}))", timeout=TIMEOUT)
    ask(rows[0])
    seconds, verdicts = zip(*(timed(partial(ask, row)) for row in rows), strict=True)
    found = [(row, verdict.value.options) for row, verdict in zip(rows, verdicts, strict=True) if verdict]
    offered = [(row, option) for row, options in found for option in options]
    worlds = pd.DataFrame([{**lender.table.loc[row], **_plain(option.changes)} for row, option in offered])
    assert lender.approves(lender.champion, worlds).all()
    survives = lender.approves(lender.challenger, worlds)
    sturdy = np.array([not option.fragile for _, option in offered])
    note = (
        f"the challenger approves {survives.mean():.1%} of {len(offered)} options, and {survives[sturdy].mean():.1%} "
        f"without the {(~sturdy).sum()} called fragile; of {len(rows)} refusals, "
        f"{sum(not options for _, options in found)} have no way and {len(rows) - len(found)} are unknown"
    )
    slow = float(np.quantile(seconds, 0.95, method="higher"))
    return Ratio("advice, 95th percentile", lender.name, slow, "a fixed limit", DECIDED_SECONDS, 1, note)


def _plain(changes: dict[str, Any]) -> dict[str, Any]:
    return {name: float(value) if isinstance(value, Fraction) else value for name, value in changes.items()}


def _taiwan(data: Path) -> Lender:
    folder = taiwan.folder(data)
    spec, table = cfcheck.load(folder / "model.cf"), pd.read_csv(folder / "rows.csv")
    first, second = (lightgbm.Booster(model_file=folder / f"{name}.txt") for name in ("champion", "challenger"))
    changeable = "late1, bill1, bill2, paid1, paid2"
    parts = [set(re.findall(r"\w+", taiwan.DEFINES.get(name, name))) & set(table) for name in first.feature_name()]
    return Lender("Taiwan, 800 trees", spec, table, taiwan.engineered, first, second, taiwan.CUTOFF, changeable, parts)


def _german(data: Path) -> Lender:
    table = pd.read_csv(data / "german.csv")
    defaulted = (table.pop("credit") == "bad").astype(int)
    columns = pd.get_dummies(table).columns

    def encode(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.get_dummies(rows, dtype=float).reindex(columns=columns, fill_value=0.0)

    shape = {"learning_rate": 0.03, "num_leaves": 12, "subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.6}
    first, second = (
        lightgbm.LGBMClassifier(n_estimators=300, random_state=seed, n_jobs=1, verbose=-1, **shape)
        .fit(encode(table), defaulted)
        .booster_
        for seed in (SEED, SEED + 1)
    )
    text = 'data rows = "rows"\nclassifier champion : {approved, denied} = load("champion")'
    spec = cfcheck.loads(text, objects={"rows": table, "champion": first})
    changeable = "duration_months, credit_amount, installment_rate, savings, checking"
    parts = [{name for name in table if column == name or column.startswith(f"{name}_")} for column in columns]
    return Lender("german, 300 trees", spec, table, encode, first, second, 0.5, changeable, parts)
