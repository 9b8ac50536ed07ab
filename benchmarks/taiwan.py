"""A production-like credit model: LightGBM on the Taiwan data with 17 engineered inputs, and two others like it."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
import platformdirs
from lightgbm import LGBMClassifier

from benchmarks.models import SEED

CUTOFF = 0.3
HELD_OUT = 2000
_MONTHS = range(1, 7)
_LATE, _BILLS, _PAID = ([f"{name}{month}" for month in _MONTHS] for name in ("late", "bill", "paid"))
_SIGNS = {"paid1": -1, "repaid1": -1, "paid_in_all": -1, "late1": 1, "latest": 1, "times_late": 1}
DEFINES = {
    **{f"used{i}": f"bill{i} / limit" for i in _MONTHS},
    **{f"repaid{i}": f"if bill{i + 1} > 0 then paid{i} / bill{i + 1} else missing" for i in _MONTHS[:-1]},
    "latest": f"max({', '.join(_LATE)})",
    "times_late": " + ".join(f"(if {name} > 0 then 1 else 0)" for name in _LATE),
    "paid_in_all": " + ".join(_PAID),
    "mean_bill": f"({' + '.join(_BILLS)}) / 6",
    "room": "limit - bill1",
    "trend": "bill1 - bill6",
}


def engineered(rows: pd.DataFrame) -> pd.DataFrame:
    """The model's inputs."""
    return rows.drop(columns="sex").assign(
        **{f"used{i}": rows[f"bill{i}"] / rows["limit"] for i in _MONTHS},
        **{
            f"repaid{i}": (rows[f"paid{i}"] / rows[f"bill{i + 1}"]).where(rows[f"bill{i + 1}"] > 0)
            for i in _MONTHS[:-1]
        },
        latest=rows[_LATE].max(axis=1),
        times_late=(rows[_LATE] > 0).sum(axis=1),
        paid_in_all=rows[_PAID].sum(axis=1),
        mean_bill=rows[_BILLS].sum(axis=1) / 6,
        room=rows["limit"] - rows.bill1,
        trend=rows.bill1 - rows.bill6,
    )


def folder(data: Path) -> Path:
    """Where rows.csv, model.cf and the three models are kept. They are made on the first call."""
    kept = platformdirs.user_cache_path("cfcheck-benchmarks") / f"taiwan-engineered-{SEED}"
    if (kept / "model.cf").exists():
        return kept
    kept.mkdir(parents=True, exist_ok=True)
    table = pd.read_csv(data / "taiwan.csv").sample(frac=1, random_state=SEED)
    defaulted = (table.pop("default") == "yes").astype(int)
    table[:HELD_OUT].to_csv(kept / "rows.csv", index=False)
    inputs = engineered(table[HELD_OUT:])
    for seed, name in enumerate(("champion", "challenger", "monotone"), SEED):
        model = LGBMClassifier(
            n_estimators=800,
            learning_rate=0.015,
            min_child_samples=80,
            subsample=0.8,
            subsample_freq=1,
            colsample_bytree=0.6,
            monotone_constraints=[_SIGNS.get(column, 0) * (name == "monotone") for column in inputs],
            random_state=seed,
            n_jobs=1,
            verbose=-1,
        )
        model.fit(inputs, defaulted[HELD_OUT:]).booster_.save_model(kept / f"{name}.txt")
    lines = ['data rows = "rows.csv"', *(f"define {name} = {term}" for name, term in DEFINES.items())]
    lines.append(f'classifier champion : {{approved, denied}} = load("champion.txt", threshold: {{denied: {CUTOFF}}})')
    (kept / "model.cf").write_text("\n".join(lines) + "\n")
    return kept
