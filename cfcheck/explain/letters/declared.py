"""What factors and advice need of a spec, beyond what every analysis does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, cast

from cfcheck.evaluate.judge import Judge
from cfcheck.formula.arrays import mask
from cfcheck.formula.terms import Var
from cfcheck.model.groups import Sample
from cfcheck.search.cost import Cost


@dataclass(frozen=True, eq=False)
class FactorGroup:
    """Features that count as one reason for a refusal, with the lender's code and wording."""

    name: str
    features: tuple[Var, ...]
    code: str | None = None
    wording: str | None = None

    @cached_property
    def mask(self) -> int:
        return mask(feature.index for feature in self.features)


class LetterDeclarations(Protocol):
    @property
    def rows(self) -> dict[str, Sample]: ...
    @property
    def factors(self) -> tuple[FactorGroup, ...]: ...
    @property
    def protected(self) -> frozenset[Var]: ...
    def robust_cost(self, closeness: str) -> Cost | None: ...


def declared(judge: Judge) -> LetterDeclarations:
    """Only a spec's own judge runs analyses."""
    return cast(LetterDeclarations, judge.declarations)
