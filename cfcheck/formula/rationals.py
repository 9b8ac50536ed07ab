"""Arrays of exact rationals: machine integers while they fit, and Python's beyond that."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.formula.arrays import Array, Floats, Index, Mask
from cfcheck.formula.domains import decimal
from cfcheck.runtime import limits
from cfcheck.runtime.errors import TooLarge

# A float here is an infinity, and None is `missing`.
Scalar = Fraction | float | None

_ROOM = 2**62
_SHARP = Fraction(0)


def _largest(integers: Array) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _integers(values: Sequence[int]) -> Array:
    return np.array(values, dtype=np.int64 if max(map(abs, values), default=0) < _ROOM else object)


def _times(left: Array, right: Array) -> Array:
    """A product that cannot overflow, and leaves room for one addition."""
    bits = _largest(left).bit_length() + _largest(right).bit_length()
    if bits > limits.NUMBER_BITS:
        raise TooLarge(f"a number grows longer than {limits.NUMBER_BITS:,} bits")
    if bits > _ROOM.bit_length() - 1:
        left = left.astype(object, copy=False)
    product: Array = left * right
    return product


@dataclass(frozen=True, eq=False)
class Rationals:
    """`num / den`, not reduced. A `den` of length 1 is shared. 0/0 is `missing`, and ±1/0 is infinite.

    Values within `blur` of each other are equal. It is 0 except for square roots and tied transport plans.
    """

    num: Array
    den: Array
    blur: Fraction = _SHARP

    @classmethod
    def of(cls, values: Iterable[Scalar | int], blur: Fraction = _SHARP) -> Rationals:
        pairs = [
            (0, 0) if v is None else (1 if v > 0 else -1, 0) if isinstance(v, float) else v.as_integer_ratio()
            for v in values
        ]
        return cls(_integers([n for n, _ in pairs]), _integers([d for _, d in pairs]), blur)

    @classmethod
    def full(cls, size: int, value: Fraction | int) -> Rationals:
        return cls(_integers([value.numerator]).repeat(size), _integers([value.denominator]))

    @classmethod
    def whole(cls, integers: Array) -> Rationals:
        return cls(integers.astype(np.int64), np.ones(1, dtype=np.int64))

    @classmethod
    def decimals(cls, codes: Floats) -> Rationals:
        """The numbers that these codes stand for."""
        finite = np.isfinite(codes)
        plain = codes if finite.all() else np.where(finite, codes, np.sign(np.nan_to_num(codes)))
        largest = float(np.abs(plain).max(initial=0))
        for digits in range(16):
            unit = 10**digits
            if largest * unit >= 1e15:
                break
            scaled = np.rint(plain * unit)
            if (scaled / unit == plain).all():
                return cls(scaled.astype(np.int64), np.array([unit]) if plain is codes else finite * unit)
        distinct, kind = np.unique(codes, return_inverse=True)
        exact = [decimal(c) if math.isfinite(c) else None if c != c else c for c in distinct.tolist()]
        return cls.of(exact).take(kind)

    @classmethod
    def near(cls, floats: Floats, blur: Fraction) -> Rationals:
        """Probabilities that are known only to within `blur`."""
        return cls(np.rint(floats * 1e15).astype(np.int64), np.array([10**15]), blur)

    @classmethod
    def concatenate(cls, parts: Sequence[Rationals]) -> Rationals:
        shared = all(len(part.den) == 1 and part.den[0] == parts[0].den[0] for part in parts)
        den = parts[0].den if shared else np.concatenate([part.dens for part in parts])
        return cls(np.concatenate([part.num for part in parts]), den, max(part.blur for part in parts))

    def __len__(self) -> int:
        return len(self.num)

    @property
    def dens(self) -> Array:
        return np.broadcast_to(self.den, self.num.shape)

    @property
    def missing(self) -> Mask:
        missing: Mask = (self.den == 0) & (self.num == 0)
        return missing

    def take(self, index: Index) -> Rationals:
        return Rationals(self.num[index], self.den if len(self.den) == 1 else self.den[index], self.blur)

    def tolist(self) -> list[Scalar]:
        dens = self.den.tolist() * (len(self.num) if len(self.den) == 1 else 1)
        return [
            Fraction(n, d) if d else None if n == 0 else math.inf if n > 0 else -math.inf
            for n, d in zip(self.num.tolist(), dens, strict=True)
        ]

    def in_units(self) -> tuple[Array, int]:
        """These finite numbers as whole ones, and how many of those make 1."""
        unit = math.lcm(*set(self.den.tolist()))
        return (self.num if len(self.den) == 1 else self.num * (unit // self.den.astype(object))), unit

    def floats(self) -> Floats:
        """The nearest floats."""
        if max(_largest(self.num), _largest(self.den)) < 2**53:
            with np.errstate(divide="ignore", invalid="ignore"):
                return self.num.astype(np.float64) / self.den.astype(np.float64)
        with suppress(ZeroDivisionError, OverflowError):
            # Python rounds a quotient of integers correctly, however long they are.
            return (self.num.astype(object) / self.den.astype(object)).astype(np.float64)  # type: ignore[no-any-return]
        return np.array([nearest_float(value) for value in self.tolist()], dtype=np.float64)

    def __neg__(self) -> Rationals:
        return Rationals(-self.num, self.den, self.blur)

    def __abs__(self) -> Rationals:
        return Rationals(np.abs(self.num), self.den, self.blur)

    def __add__(self, other: Rationals) -> Rationals:
        blur = max(self.blur, other.blur)
        if len(self.den) == len(other.den) == 1 and self.den[0] and other.den[0]:
            den = math.lcm(int(self.den[0]), int(other.den[0]))
            left, right = (_times(r.num, _integers([den // int(r.den[0])])) for r in (self, other))
            return Rationals(left + right, _integers([den]), blur)
        num = _times(self.num, other.den) + _times(other.num, self.den)
        return Rationals(np.where(self._same_infinity(other), self.num, num), _times(self.den, other.den), blur)

    def __sub__(self, other: Rationals) -> Rationals:
        return self + -other

    def __mul__(self, other: Rationals) -> Rationals:
        return Rationals(_times(self.num, other.num), _times(self.den, other.den), max(self.blur, other.blur))

    def __truediv__(self, other: Rationals) -> Rationals:
        uniform = len(other.den) == 1 and len(other) > 0 and (other.num == other.num[0]).all()
        divisor = other.num[:1] if uniform else other.num
        flipped = np.broadcast_to(np.where(divisor < 0, -other.den, other.den), other.num.shape)
        return self * Rationals(flipped, np.abs(divisor), other.blur)

    def floor(self) -> Rationals:
        finite = self.den != 0
        num = np.where(finite, self.num // np.where(finite, self.den, 1), self.num)
        return Rationals(num, finite.astype(np.int64))

    def order(self, other: Rationals) -> Floats:
        """The sign of `self - other`, and NaN where either is missing."""
        gap = self - other
        signs = (gap.num > 0).astype(np.float64) - (gap.num < 0)
        if gap.blur:
            blur = Rationals.full(1, gap.blur)
            signs[_times(np.abs(gap.num), blur.den) <= _times(gap.den, blur.num)] = 0
        signs[self.missing | other.missing] = np.nan
        return signs

    def total(self) -> Fraction:
        """The sum of finite values."""
        sums: dict[int, int] = defaultdict(int)
        if len(self.den) == 1:
            sums[int(self.den[0])] = int(self._summable().sum())
        else:
            for num, den in zip(self.num.tolist(), self.den.tolist(), strict=True):
                sums[den] += num
        # Adding in pairs keeps the denominators small for longest.
        parts = [Fraction(num, den) for den, num in sums.items() if num] or [_SHARP]
        while len(parts) > 1:
            parts = [sum(parts[i : i + 2], _SHARP) for i in range(0, len(parts), 2)]
        return parts[0]

    def totals(self, owner: Index, owners: int) -> Rationals:
        """The sum of the finite values of each owner."""
        dens = set(self.den.tolist())
        if len(dens) > 64:
            sums = [_SHARP] * owners
            for i, num, den in zip(owner.tolist(), self.num.tolist(), self.den.tolist(), strict=True):
                sums[i] += Fraction(num, den)
            return Rationals.of(sums, self.blur)
        common = _integers([math.lcm(*dens)])
        num = Rationals(_times(self.num, common // self.den), common)._summable()
        totals = np.zeros(owners, dtype=num.dtype)
        np.add.at(totals, owner, num)
        return Rationals(totals, common, self.blur)

    def _summable(self) -> Array:
        return self.num if _largest(self.num) * len(self) < _ROOM else self.num.astype(object)

    def _same_infinity(self, other: Rationals) -> Mask:
        alike: Mask = (self.den == 0) & (other.den == 0) & (np.sign(self.num) == np.sign(other.num))
        return alike


def nearest_float(value: Scalar) -> float:
    if value is None:
        return math.nan
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def square_root(value: Fraction) -> tuple[Fraction, Fraction]:
    """The root and its blur: exact for a square, and otherwise to 80 decimals."""
    root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
    if root * root == value:
        return root, _SHARP
    return Fraction(math.isqrt(value.numerator * 10**160 // value.denominator), 10**80), Fraction(1, 10**60)
