"""Universal Binary JSON, as XGBoost writes it."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from cfcheck.classifiers.structure import require

_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(data: bytes) -> Any:
    stream = _Stream(data)
    return stream.value(stream.take(1))


class _Stream:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def take(self, count: int) -> bytes:
        require(0 <= count <= len(self._data) - self._at, "it is cut short")
        self._at += count
        return self._data[self._at - count : self._at]

    def value(self, marker: bytes) -> Any:
        if marker in _NUMBERS:
            return struct.unpack(_NUMBERS[marker], self.take(struct.calcsize(_NUMBERS[marker])))[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == b"S":
            return self.take(self._length()).decode()
        require(marker in b"[{", f"byte {self._at} is not UBJSON")
        kind = self.take(1) if self._skip(b"$") else None
        count = self._length() if self._skip(b"#") else None
        if kind is not None:
            require(marker == b"[" and kind in _NUMBERS and count is not None, f"byte {self._at} is not UBJSON")
            dtype = np.dtype(_NUMBERS[kind])
            return np.frombuffer(self.take((count or 0) * dtype.itemsize), dtype).tolist()
        items: list[Any] = []
        while len(items) < count if count is not None else not self._skip(b"]" if marker == b"[" else b"}"):
            items.append(self.value(self.take(1)) if marker == b"[" else (self.value(b"S"), self.value(self.take(1))))
        return items if marker == b"[" else dict(items)

    def _skip(self, marker: bytes) -> bool:
        found = self._data.startswith(marker, self._at)
        self._at += found
        return found

    def _length(self) -> int:
        require((marker := self.take(1)) in b"iUIlL", f"byte {self._at} is not UBJSON")
        return int(self.value(marker))
