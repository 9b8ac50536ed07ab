"""The value of `bounds(t)`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from cfcheck.formula.printer import value_text


@dataclass(frozen=True)
class Bounds:
    """A number lies between `low` and `high` in every model that is left open. An end is a float only if infinite.

    If `sharp`, models come as close to each end as one likes. Otherwise the bounds are outer: proved, but perhaps wide.
    It unpacks as `low, high`, and so is `[low, high]` in JSON.
    """

    low: Fraction | float
    high: Fraction | float
    sharp: bool = True

    def __iter__(self) -> Iterator[Fraction | float]:
        return iter((self.low, self.high))

    def __str__(self) -> str:
        if self.low == self.high:
            return f"exactly {value_text(self.low)}"
        return f"{'in' if self.sharp else 'within'} [{value_text(self.low)}, {value_text(self.high)}]"
