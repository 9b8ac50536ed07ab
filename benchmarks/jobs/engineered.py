"""Questions about every input, for credit models of 800 trees whose inputs are ratios, sums and counts of columns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cfcheck
from benchmarks import taiwan
from benchmarks.harness import Ratio, timed

SPEC = f"""include "model.cf"
classifier challenger : {{kept, dropped}} = load("challenger.txt", threshold: {{dropped: {taiwan.CUTOFF}}})
classifier monotone : {{fine, risky}} = load("monotone.txt", threshold: {{risky: {taiwan.CUTOFF}}})
"""
CLAIMS = {
    "an unread feature": "approved -> whenever(sex != old(sex), approved)",
    "monotone through ratios and a sum": "fine -> whenever(paid1 > old(paid1), fine)",
    "monotone through a maximum and a count": "risky -> whenever(late1 > old(late1), risky)",
    "a gap between two models": "abs(score(champion, denied) - score(challenger, dropped)) <= 0.15",
}


def run(data: Path, quick: bool) -> Iterator[Ratio]:
    loading, spec = timed(partial(cfcheck.loads, SPEC, folder=taiwan.folder(data)))
    for case, claim in list(CLAIMS.items())[: 1 if quick else None]:
        seconds, verdict = timed(partial(spec.ask, claim, timeout=20))
        note = f"{verdict.status}; the three models load in {loading:.1f} s"
        yield Ratio("engineered inputs", case, seconds, "a limit of 2 s", 2, 1, note)
