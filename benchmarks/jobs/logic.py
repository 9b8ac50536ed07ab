"""Entailment against a plain Z3 encoding, since no other prover for these logics can be installed.

Both sides go from a formula to a verdict, and ours includes building its countermodel. Z3 is handed finished
SMT-LIB text. Shrinking, replay and the search for needed premises have no counterpart there, and are left out.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random

from benchmarks import formulas, ranked_z3
from benchmarks.formulas import Problem
from benchmarks.harness import CFCHECK, RELEASE, Ratio, process_seconds, timed
from cfcheck.prove.entailment import Entailment, Prover
from cfcheck.prove.logics import LOGICS, Logic
from cfcheck.spec.principles import COLUMNS

PEER = "Z3, one ranked witness per conditional"
PATIENCE = 10.0

# Conditionals, letters, clauses per conditional and the most letters in a part, near where half have a model.
FLAT = [(20, 4, 2.5, 2), (40, 8, 3.0, 2), (80, 10, 2.4, 2), (120, 20, 2.7, 2), (120, 12, 2.2, 3)]
# Conditionals, letters and depth.
NESTED = [(8, 3, 2), (12, 4, 2), (4, 3, 3)]


def run(data: Path | None, quick: bool) -> Iterator[Ratio]:
    seeds = [Random(seed) for seed in range(1 if quick else 3)]
    for length in [20] if quick else [50, 100]:
        chains = [formulas.sobel_chain(length, valid=valid) for valid in (True, False)]
        yield _in_total(f"Sobel chains of {length}, VC", chains, "VC")
    for size in [30] if quick else [100, 200]:
        bases = [formulas.knowledge_base(random, size) for random in seeds]
        yield _in_total(f"entailment from {size} conditionals, V", bases, "V")
    for logic in ("V", "VW", "VC", "VCS"):
        shapes = FLAT[:2] if quick else FLAT if logic == "V" else FLAT[:3]
        flat = [formulas.flat_clauses(random, *shape) for shape in shapes for random in seeds]
        yield _at_worst(f"random flat formulas, {logic}", flat, logic)
        nested = [formulas.nested_clauses(r, *shape) for shape in NESTED[: 1 if quick else None] for r in seeds]
        yield _at_worst(f"random nested formulas, {logic}", nested, logic)
    yield _slowest_column(COLUMNS[-1:] if quick else COLUMNS)
    yield from _belief_bases(data, quick)


def _slowest_column(logics: Sequence[str]) -> Ratio:
    seconds = {logic: process_seconds(*CFCHECK, "principles", "--logic", logic, repeats=3) for logic in logics}
    slowest = max(seconds, key=seconds.__getitem__)
    case = "one logic's column of `cfcheck principles`, whole process"
    return Ratio("logic", case, seconds[slowest], "a budget of 1 s", 1.0, 1, f"the slowest of {len(logics)}, {slowest}")


def _belief_bases(data: Path | None, quick: bool) -> Iterator[Ratio]:
    """The specs in DATA or in its folder `infocf`, against an earlier release.

    They are random belief bases from InfOCF (github.com/jonasphilipp/InfOCF), with each query written
    `check in V: premises |= conclusion` or `refute …`.
    """
    found = sorted([*data.glob("*.cf"), *data.glob("infocf/*.cf")]) if data else []
    specs = found[: 1 if quick else None]
    if not (specs and RELEASE):
        print("belief bases are skipped: they need specs in DATA, and CFCHECK_RELEASE", file=sys.stderr)
        return
    ours, theirs = (
        sum(process_seconds(*command, "check", spec, repeats=1 if quick else 3) for spec in specs)
        for command in (CFCHECK, RELEASE)
    )
    note = f"total of {len(specs)}, with the premises repeated in each query"
    yield Ratio("logic", "InfOCF's belief bases, whole process", ours, "the previous release", theirs, 5, note)


def _in_total(case: str, problems: Sequence[Problem], logic: str) -> Ratio:
    ours, theirs, gave_up = map(sum, zip(*(_race(problem, LOGICS[logic]) for problem in problems), strict=True))
    return Ratio("logic", case, ours, PEER, theirs, 20, f"total of {len(problems)}{_stopped(gave_up)}")


def _at_worst(case: str, problems: Sequence[Problem], logic: str) -> Ratio:
    races = [_race(problem, LOGICS[logic]) for problem in problems]
    ours, theirs, gave_up = min(races, key=lambda race: race[1] / race[0])
    return Ratio("logic", case, ours, PEER, theirs, 1, f"our worst of {len(problems)}{_stopped(gave_up)}")


def _stopped(times: float) -> str:
    return f"; Z3 was stopped after {PATIENCE:g} s on {times:g}" if times else ""


def _race(problem: Problem, logic: Logic) -> tuple[float, float, bool]:
    """Our seconds, Z3's, and whether it gave up."""
    ours, model = timed(lambda: Entailment(Prover(problem[0], logic), problem[1]).countermodel())
    theirs, valid = timed(partial(ranked_z3.is_valid, ranked_z3.encode(*problem, logic), PATIENCE))
    if valid is not None and valid != (model is None):
        raise AssertionError(f"Z3 disagrees in {logic.name}")
    return ours, theirs, valid is None
