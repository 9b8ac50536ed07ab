"""Floats with error bounds, for numbers that are costly to compute exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Index
from cfcheck.formula.rationals import Rationals
from cfcheck.runtime import rounding

_UNDERFLOW = 1e-300


class TooClose(Exception):
    """Estimates cannot settle a comparison. The query is then run again with `Valuation.exact` set."""


@dataclass(frozen=True, eq=False)
class Estimates:
    """Each true value is within `error` of `value`."""

    value: Floats
    error: Floats

    @classmethod
    def of(cls, numbers: Estimates | Rationals | Array) -> Estimates:
        """An array holds codes, each of which stands for its shortest decimal."""
        if isinstance(numbers, Estimates):
            return numbers
        value = numbers.floats() if isinstance(numbers, Rationals) else numbers.astype(np.float64, copy=False)
        if (isinstance(numbers, Rationals) and numbers.blur) or not np.isfinite(value).all():
            raise TooClose
        whole = numbers.num % numbers.den == 0 if isinstance(numbers, Rationals) else value == np.rint(value)
        return cls(
            value, np.where(whole & (np.abs(value) < 2**53), 0.0, np.abs(value) * rounding.ESTIMATE + _UNDERFLOW)
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Estimates]) -> Estimates:
        return cls(np.concatenate([p.value for p in parts]), np.concatenate([p.error for p in parts]))

    def __len__(self) -> int:
        return len(self.value)

    def take(self, index: Index) -> Estimates:
        return Estimates(self.value[index], self.error[index])

    def floats(self) -> Floats:
        return self.value

    def __neg__(self) -> Estimates:
        return Estimates(-self.value, self.error)

    def __abs__(self) -> Estimates:
        return Estimates(np.abs(self.value), self.error)

    def __add__(self, other: Estimates) -> Estimates:
        return _rounded(self.value + other.value, self.error + other.error)

    def __sub__(self, other: Estimates) -> Estimates:
        return self + -other

    def __mul__(self, other: Estimates) -> Estimates:
        spread = np.abs(self.value) * other.error + (np.abs(other.value) + other.error) * self.error
        zero = ((self.value == 0) & (self.error == 0)) | ((other.value == 0) & (other.error == 0))
        return _rounded(self.value * other.value, spread + ~zero * _UNDERFLOW)

    def __truediv__(self, other: Estimates) -> Estimates:
        least = np.abs(other.value) - other.error
        if not (least > 0).all():
            raise TooClose
        inverse = 1 / other.value
        return self * _rounded(inverse, np.abs(inverse) * other.error / least)

    def floor(self) -> Estimates:
        low = np.floor(self.value - self.error)
        if (low != np.floor(self.value + self.error)).any():
            raise TooClose
        return Estimates(low, np.zeros_like(low))

    def order(self, other: Estimates) -> Floats:
        gap = self - other
        if not ((gap.error == 0) | (np.abs(gap.value) > gap.error)).all():
            raise TooClose
        return np.sign(gap.value)

    def contenders(self, sign: int) -> Index:
        """The places whose value may be the greatest or, with a sign of -1, the least."""
        margin = 2 * self.error
        return np.flatnonzero(sign * self.value + margin >= (sign * self.value - margin).max())

    def totals(self, owner: Index, owners: int) -> Estimates:
        error = self.error + np.abs(self.value) * rounding.ESTIMATE * np.bincount(owner)[owner]
        value, spread = (np.bincount(owner, x, owners).astype(np.float64) for x in (self.value, error))
        return _rounded(value, spread)


def _rounded(value: Floats, error: Floats) -> Estimates:
    return Estimates(value, error * (1 + rounding.SUM) + np.abs(value) * rounding.ESTIMATE)
