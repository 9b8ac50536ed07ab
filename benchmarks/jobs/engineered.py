"""Questions about every input, for credit models of 800 trees whose inputs are ratios, sums and counts of columns."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED, kept

LATE, BILLS, PAID = ([f"{name}{month}" for month in range(1, 7)] for name in ("late", "bill", "paid"))
SIGNS = {"paid1": -1, "repaid1": -1, "paid_in_all": -1, "late1": 1, "latest": 1, "times_late": 1}
LABELS = {"champion": ("approved", "denied"), "challenger": ("kept", "dropped"), "monotone": ("fine", "risky")}
QUESTIONS = {
    "an unread feature": "approved -> whenever(sex != old(sex), approved)",
    "monotone through ratios and a sum": "fine -> whenever(paid1 > old(paid1), fine)",
    "monotone through a maximum and a count": "risky -> whenever(late1 > old(late1), risky)",
    "a gap between two models": "abs(score(champion, denied) - score(challenger, dropped)) <= 0.15",
}


def engineered(rows: pd.DataFrame) -> dict[str, tuple[str, pd.Series]]:
    """Each further input, as a `define` and as a column."""
    inputs = {f"used{month}": (f"{bill} / limit", rows[bill] / rows["limit"]) for month, bill in enumerate(BILLS, 1)}
    for paid, bill in zip(PAID, BILLS[1:], strict=False):
        share = (rows[paid] / rows[bill]).where(rows[bill] > 0)
        inputs[f"re{paid}"] = f"if {bill} > 0 then {paid} / {bill} else missing", share
    return inputs | {
        "latest": (f"max({', '.join(LATE)})", rows[LATE].max(axis=1)),
        "times_late": (" + ".join(f"(if {late} > 0 then 1 else 0)" for late in LATE), (rows[LATE] > 0).sum(axis=1)),
        "paid_in_all": (" + ".join(PAID), rows[PAID].sum(axis=1)),
        "mean_bill": (f"({' + '.join(BILLS)}) / 6", rows[BILLS].sum(axis=1) / 6),
        "room": ("limit - bill1", rows["limit"] - rows.bill1),
        "trend": ("bill1 - bill6", rows.bill1 - rows.bill6),
    }


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    table = pd.read_csv(data / "taiwan.csv").sample(frac=1, random_state=SEED)
    label, audited, training = table.pop("default") == "yes", table[:2000], table[2000:]
    derived = engineered(training)
    inputs = training.drop(columns="sex").assign(**{name: column for name, (_, column) in derived.items()})
    trees = 20 if quick else 800
    shape = {"learning_rate": 0.015, "min_child_samples": 80, "subsample": 0.8, "subsample_freq": 1, "verbose": -1}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        audited.to_csv(folder / "rows.csv", index=False)
        lines = ['data rows = "rows.csv"', *(f"define {name} = {term}" for name, (term, _) in derived.items())]
        for seed, (model, (good, bad)) in enumerate(LABELS.items(), SEED):
            signs = [SIGNS.get(column, 0) * (model == "monotone") for column in inputs]
            estimator = LGBMClassifier(
                n_estimators=trees, colsample_bytree=0.6, monotone_constraints=signs, random_state=seed, **shape
            )
            fitted = kept(f"taiwan {model} {trees}", estimator.fit, inputs, label[2000:] * 1)
            fitted.booster_.save_model(folder / f"{model}.txt")
            lines.append(f'classifier {model} : {{{good}, {bad}}} = load("{model}.txt", threshold: {{{bad}: 0.3}})')
        (folder / "credit.cf").write_text("\n".join(lines))
        loading, spec = timed(lambda: cfcheck.load(folder / "credit.cf"))
        for case, claim in QUESTIONS.items():
            seconds, verdict = timed(lambda claim=claim: spec.ask(claim, timeout=20))
            note = f"{verdict.status}; the three models load in {loading:.1f} s"
            yield Ratio("engineered inputs", case, seconds, "a limit of 2 s", 2, 1, note)
