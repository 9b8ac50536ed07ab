"""Which premises a valid entailment needs, in any logic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cfcheck.runtime import clock
from cfcheck.runtime.errors import Undecided

# Given some premises, and whether to deny the conclusion too: those of them that already have no model, or
# None if there is a model.
Clash = Callable[[Sequence[int], bool], list[int] | None]


@dataclass(frozen=True)
class Proof:
    """The premises at the positions `needed` entail the conclusion. If `minimal`, none of them can be spared.

    `consistent` says whether all the premises hold in some model that counts, and is None if that could not be decided.
    """

    needed: tuple[int, ...]
    minimal: bool
    consistent: bool | None


def proof(premises: int, clash: Clash) -> Proof:
    """For an entailment that is known to be valid, and stays so if these further questions go unanswered."""
    needed, minimal = list(range(premises)), False
    consistent = None if premises else True
    try:
        with clock.TimeLimit(0.9 * clock.remaining()):
            if premises:
                consistent = clash(needed, False) is None
                needed = clash(needed, True) or []
            for premise in needed[::-1]:
                if premise in needed and (fewer := clash([p for p in needed if p != premise], True)) is not None:
                    needed = fewer
            minimal = True
    except Undecided:
        pass
    return Proof(tuple(needed), minimal, consistent)
