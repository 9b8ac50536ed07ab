"""What a job reports, and how it takes times."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

CFCHECK = (sys.executable, "-m", "cfcheck")
# The command of cfcheck 0.1.0, for the targets that are set against it. Without it they have no rows.
RELEASE = tuple(shlex.split(os.environ.get("CFCHECK_RELEASE", "")))


@dataclass(frozen=True)
class Ratio:
    """Our seconds beside a peer's. `target` is the least `theirs / ours` that we aim at."""

    job: str
    case: str
    ours: float
    peer: str
    theirs: float
    target: float
    note: str = ""

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def process_seconds(*command: str | Path, repeats: int = 1) -> float:
    """The quickest of several runs of a whole process. Exit code 1, a failed query, is an answer too."""
    runs = [timed(lambda: subprocess.run(command, capture_output=True, text=True)) for _ in range(repeats)]
    for _, done in runs:
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            raise RuntimeError(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return min(seconds for seconds, _ in runs)
