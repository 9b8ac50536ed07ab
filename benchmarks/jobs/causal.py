"""Counterfactuals in SCMs: against pyAgrum on a twin network, and against one batch `predict`."""

from __future__ import annotations

import itertools
import random
import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum

import cfcheck
from benchmarks.harness import Ratio, timed
from benchmarks.models import SEED, case

STATES = 4
OBSERVED = 7
PEER_SECONDS = 12

LAW = """
closeness causes = scm {
  ugpa := fit(race, sex)
  lsat := fit(race, sex)
  first_year_avg := fit(race, sex, lsat, ugpa)
}
"""


@dataclass(frozen=True)
class Mechanism:
    """A Boolean variable is true when its noise is in `responses[values of the parents]`."""

    parents: tuple[int, ...]
    percents: tuple[int, ...]
    responses: dict[tuple[bool, ...], list[int]]


class Random:
    """A seeded SCM, in which each variable has the one before it, or any two before it, as parents."""

    def __init__(self, shape: str, size: int) -> None:
        self.dice = dice = random.Random(f"{SEED} {shape} {size}")
        self.mechanisms = []
        for index in range(size):
            parents = tuple(range(index)[-1:] if shape == "chain" else sorted(dice.sample(range(index), min(index, 2))))
            cuts = [0, *sorted(dice.sample(range(1, 100), STATES - 1)), 100]
            responses = {
                values: sorted(dice.sample(range(STATES), dice.randrange(1, STATES)))
                for values in itertools.product((False, True), repeat=len(parents))
            }
            self.mechanisms.append(Mechanism(parents, tuple(np.diff(cuts).tolist()), responses))
        # The earliest variable with parents that affects the last, which makes the twin part large.
        self.effect = size - 1
        self.cause = next(index for index in range(1, size) if self.effect in self.descendants(index))

    def descendants(self, start: int) -> set[int]:
        found = {start}
        for index, mechanism in enumerate(self.mechanisms):
            found |= {index} if found.intersection(mechanism.parents) else set()
        return found

    def rows(self, count: int) -> pd.DataFrame:
        columns: list[list[bool]] = []
        for m in self.mechanisms:
            noises = self.dice.choices(range(STATES), m.percents, k=count)
            columns.append(
                [u in m.responses[tuple(columns[p][row] for p in m.parents)] for row, u in enumerate(noises)]
            )
        return pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)})

    def text(self) -> str:
        def response(index: int, values: tuple[bool, ...]) -> str:
            m = self.mechanisms[index]
            if len(values) == len(m.parents):
                return f"u{index} in {set(m.responses[values])}"
            then, otherwise = (response(index, (*values, value)) for value in (True, False))
            return f"(if x{m.parents[len(values)]} then {then} else {otherwise})"

        lines = [
            f"noise u{i} ~ {{{', '.join(f'{u}: {p}%' for u, p in enumerate(m.percents))}}}  x{i} := {response(i, ())}"
            for i, m in enumerate(self.mechanisms)
        ]
        names = ", ".join(f"x{index}" for index in range(len(lines)))
        return "\n".join([f"feature {names} : bool", 'data rows = "rows"', "closeness c = scm {", *lines, "}"])

    def twin(self) -> pyagrum.BayesNet:
        """The network with a copy of each descendant of the cause, which is set to true there."""
        net, copied = pyagrum.BayesNet(), self.descendants(self.cause)
        for index, m in enumerate(self.mechanisms):
            net.add(f"u{index}", STATES)
            net.cpt(f"u{index}").fillWith([percent / 100 for percent in m.percents])
            for world in "xy" if index in copied else "x":
                net.add(name := f"{world}{index}", 2)
                if name == f"y{self.cause}":
                    net.cpt(name).fillWith([0, 1])
                    continue
                parents = [f"{world if parent in copied else 'x'}{parent}" for parent in m.parents]
                for parent in [f"u{index}", *parents]:
                    net.addArc(parent, name)
                for (values, true_at), u in itertools.product(m.responses.items(), range(STATES)):
                    where = {f"u{index}": u, **{p: int(value) for p, value in zip(parents, values, strict=True)}}
                    net.cpt(name)[where] = [0, 1] if u in true_at else [1, 0]
        return net


def peer(model: Random, rows: pd.DataFrame, budget: float) -> tuple[float, pd.Series, str]:
    """pyAgrum's seconds and answers. It is asked each distinct row once, and past the budget its time is scaled."""
    net, distinct, answers = model.twin(), rows.drop_duplicates(), {}
    evidence = distinct.astype(int).to_dict("index")
    started = time.perf_counter()
    engine = pyagrum.LazyPropagation(net)
    engine.setNumberOfThreads(1)
    engine.setTargets({f"y{model.effect}"})
    for row, seen in evidence.items():
        engine.updateEvidence(seen)
        answers[row] = engine.posterior(f"y{model.effect}")[1]
        if time.perf_counter() - started > budget:
            break
    seconds = (time.perf_counter() - started) * len(distinct) / len(answers)
    scaled = f", timed on {len(answers)} and scaled" if len(answers) < len(distinct) else ""
    return seconds, pd.Series(answers), f"{len(distinct):,} distinct rows{scaled}"


def against_pyagrum(shape: str, size: int, quick: bool) -> Iterator[Ratio]:
    model = Random(shape, size)
    rows = model.rows(100 if quick else 1000)
    seen = [f"x{index}" for index in sorted(model.dice.sample(range(size), OBSERVED))]
    arrow = f"x{model.cause} □→ x{model.effect}"
    for label, formula, columns, target in [
        ("all", f"P({arrow})", list(rows), 20),
        (str(OBSERVED), f"posterior({arrow}, seen: {{{', '.join(seen)}}})", seen, 2),
    ]:
        # Neither side's time includes building its model. Each of our runs has a spec of its own, with no cache.
        first, second = (cfcheck.loads(model.text(), objects={"rows": rows}) for _ in range(2))
        tracemalloc.start()
        first.ask(formula, "each rows", timeout=None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        ours, verdict = timed(lambda: second.ask(formula, "each rows"))  # noqa: B023
        theirs, answers, note = peer(model, rows[columns], 1 if quick else PEER_SECONDS)
        chances = np.array(verdict.value.values, dtype=float)[answers.index, 0]
        assert np.allclose(chances, answers, rtol=0, atol=1e-9), f"{shape} {size}: the answers differ"
        assert peak < 2 * 10**9
        name = f"{shape} {size}, {label} seen, {len(rows):,} rows"
        yield Ratio("causal", name, ours, "pyAgrum twin network", theirs, target, f"{note}; {peak / 1e6:.0f} MB")


def fairness(data: Path) -> Ratio:
    law = case(data, "law", "xgb4")
    first, spec = (cfcheck.loads(law.spec.read_text() + LAW, folder=law.spec.parent) for _ in range(2))
    formula = "share(sex != old(sex) □→ model = old(model))"
    first.ask(formula, "people")  # Loads numba and the compiled kernels, once per process.
    ours, verdict = timed(lambda: spec.ask(formula, "people"))
    theirs = min(timed(lambda: law.estimator.predict(law.encoded))[0] for _ in range(3))

    table, other = law.features, law.features.assign(sex=law.features.sex.map({"male": "female", "female": "male"}))
    for name, causes, unit in [("ugpa", [], 10), ("lsat", [], 10), ("first_year_avg", ["lsat", "ugpa"], 100)]:
        before, after = (pd.get_dummies(t[["race", "sex", *causes]], dtype=float).to_numpy() for t in (table, other))
        shift = (after - before) @ np.linalg.lstsq(before, table[name], rcond=None)[0]
        other[name] = (np.floor((table[name] + shift) * unit + 0.5) / unit).clip(table[name].min(), table[name].max())
    kept = law.estimator.predict(pd.get_dummies(other, dtype=float)) == law.estimator.predict(law.encoded)
    assert verdict.value * len(table) == kept.sum(), "counterfactual fairness differs from plain numpy"
    name = f"fitted SCM, law xgb4, {len(table):,} rows"
    return Ratio("causal", name, ours, "one batch predict", theirs, 0.1, "with the model loaded and the SCM fitted")


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    for size, shape in itertools.product((50,) if quick else (50, 200), ("chain", "random")):
        yield from against_pyagrum(shape, size, quick)
    yield fairness(data)
