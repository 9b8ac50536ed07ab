"""Properties of every possible input, beside a plain Z3 encoding of the same trees.

Our time is the whole query on a loaded spec, and Z3's leaves out the building of its terms. The spec has no data
rows to try first, so a witness has to come from the search.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import z3

import cfcheck
from benchmarks import models
from benchmarks.harness import Ratio, timed
from cfcheck.classifiers.load import load_classifier
from cfcheck.formula.domains import Categories

Z3_SECONDS = 15
SEX = "sex != old(sex) []->"


@dataclass(frozen=True)
class Property:
    """`breach` is its negation for Z3, given the encoding. `files` are the models `model` and `other`."""

    job: str
    case: str
    files: tuple[Path, ...]
    formula: str
    breach: Callable[[Encoding], Any]
    holds: bool


class Encoding:
    """A whole number per feature, and each tree as nested conditionals over the reals."""

    def __init__(self, spec: cfcheck.Spec, files: tuple[Path, ...]) -> None:
        self.domains = {feature.name: feature.domain for feature in spec.context.space.features}
        self.models: list[Any] = [load_classifier(file, self.domains, trust=True) for file in files]
        self.solver = z3.Solver(ctx=z3.Context())
        self.solver.set(timeout=1000 * Z3_SECONDS)
        self.world = {name: self.copy(name) for name in self.domains}

    def copy(self, name: str) -> Any:
        value, domain = z3.FreshInt(name, self.solver.ctx), self.domains[name]
        low, high = (0, domain.size - 1) if isinstance(domain, Categories) else (int(domain.low), int(domain.high))
        self.solver.add(low <= value, value <= high)
        return value

    def margin(self, model: int = 0, **changes: Any) -> Any:
        """Above 0 where the model approves."""
        form, world = self.models[model], self.world | changes
        trees, ((half,),) = form.trees, form.head.label_region(1)
        values = trees.value @ half.weights

        def value(node: int) -> Any:
            if trees.column[node] < 0:
                return z3.RealVal(float(values[node]), self.solver.ctx)
            code = world[form.inputs[trees.column[node]]]
            if trees.subset[node] < 0:
                return z3.If(
                    code <= int(np.floor(trees.threshold[node])), value(trees.left[node]), value(trees.right[node])
                )
            listed = trees.subsets[trees.subset[node], : self.domains[form.inputs[trees.column[node]]].size]
            rare = 2 * listed.sum() <= len(listed)
            test = z3.Or([code == category for category in np.flatnonzero(listed == rare).tolist()])
            first, second = (trees.left, trees.right) if rare else (trees.right, trees.left)
            return z3.If(test, value(first[node]), value(second[node]))

        return z3.Sum([value(root) for root in trees.roots]) + float(trees.base @ half.weights - half.bound)

    def decide(self, breach: Callable[[Encoding], Any]) -> tuple[float, bool | None]:
        """The solver's seconds, and whether the property holds."""
        self.solver.add(breach(self))
        seconds, outcome = timed(self.solver.check)
        return seconds, None if outcome == z3.unknown else outcome == z3.unsat


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    case = models.case(data, "adult", "xgb4")
    # Loads the compiled code, as importing z3 has loaded the peer's.
    _spec(case, (case.model_file,)).ask("model = approved")
    with tempfile.TemporaryDirectory() as folder:
        for claim in _properties(data, case, Path(folder), quick):
            spec = _spec(case, claim.files)
            ours, verdict = timed(partial(spec.ask, claim.formula))
            assert verdict.status == ("pass" if claim.holds else "fail"), (claim.case, verdict)
            theirs, holds = Encoding(spec, claim.files).decide(claim.breach)
            assert holds in (None, claim.holds), claim.case
            note = "" if holds is not None else f"Z3 had no answer after {Z3_SECONDS} s"
            kind = "proof" if claim.holds else "witness"
            yield Ratio(f"{claim.job}, {kind}", f"adult {claim.case}", ours, "plain Z3", theirs, 5, note)


def _properties(data: Path, case: models.Case, folder: Path, quick: bool) -> Iterator[Property]:
    names = ("xgb4",) if quick else ("xgb4", "xgb6", "rf6")
    files = {name: models.case(data, "adult", name).model_file for name in names}
    rising = "model = approved -> whenever(education_num > old(education_num), model = approved)"
    for name, file in files.items():
        yield Property(
            "independence", name, (file,), f"model = approved -> ({SEX} model = approved)", _sex_matters, False
        )
        yield Property("monotonicity", name, (file,), rising, _schooling_hurts, False)

    monotone = folder / "monotone.json"
    booster = models.MODELS["xgb4"]().set_params(monotone_constraints={"education_num": 1})
    booster.fit(case.encoded, case.estimator.predict(case.encoded)).save_model(monotone)
    yield Property("monotonicity", "xgb4 trained to be monotone", (monotone,), rising, _schooling_hurts, True)

    sure = f"score(model, approved) >= 0.99 -> ({SEX} model = approved)"
    yield Property(
        "independence",
        "xgb4, where it is 99% sure",
        (files["xgb4"],),
        sure,
        partial(_sex_matters, lead=np.log(99)),
        True,
    )

    yield Property("agreement", "xgb4 and a copy", (files["xgb4"],) * 2, "model = other", _disagree, True)
    shorter = folder / "shorter.json"
    case.estimator.get_booster()[:80].save_model(shorter)
    kept = "score(model, approved) >= 0.99 -> other = approved"
    yield Property(
        "agreement",
        "xgb4 and its first 80 trees, where it is 99% sure",
        (files["xgb4"], shorter),
        kept,
        _shortening_hurts,
        True,
    )
    if not quick:
        yield Property("agreement", "xgb4 and rf6", (files["xgb4"], files["rf6"]), "model = other", _disagree, False)


def _sex_matters(z: Encoding, lead: float = 0.0) -> Any:
    return z3.And(z.margin() > lead, z.margin(sex=1 - z.world["sex"]) <= 0)


def _schooling_hurts(z: Encoding) -> Any:
    more = z.copy("education_num")
    return z3.And(more > z.world["education_num"], z.margin() > 0, z.margin(education_num=more) <= 0)


def _shortening_hurts(z: Encoding) -> Any:
    return z3.And(z.margin(0) > np.log(99), z.margin(1) <= 0)


def _disagree(z: Encoding) -> Any:
    return (z.margin(0) > 0) != (z.margin(1) > 0)


def _spec(case: models.Case, files: tuple[Path, ...]) -> cfcheck.Spec:
    lines = [
        f"feature {name} : {column.min()}..{column.max()}"
        for name, column in case.features.select_dtypes("number").items()
    ]
    for name, column in case.features.select_dtypes(exclude="number").items():
        lines.append(f"feature {name} : {{{', '.join(sorted(column.unique()))}}}")
    for name, file in zip(("model", "other"), files, strict=False):
        lines.append(f"classifier {name} : {{denied, approved}} = load({json.dumps(file.as_posix())})")
    return cfcheck.loads("\n".join(lines), trust=True)
