"""The bytes of a text table, as UTF-8."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from cfcheck.model.readers.cells import TableSource

_HINT = 'save it as "CSV UTF-8", or give a workbook, a Parquet file or a compressed file its usual extension'


def as_utf8(data: bytes, reading: TableSource) -> tuple[bytes, TableSource]:
    if not _is_utf8(data):
        import webencodings

        try:
            text, encoding = webencodings.decode(data, "windows-1252", errors="strict")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise reading.error("the table is not text in UTF-8, UTF-16 or Windows-1252", line, _HINT) from None
        data, reading = text.encode(), replace(reading, guessed=encoding.name == "windows-1252")
    if (at := data.find(b"\0")) >= 0:
        raise reading.error("the table is not text: it holds a zero byte", data.count(b"\n", 0, at) + 1, _HINT)
    return data, reading


def _is_utf8(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return data.isascii() or bool(data.decode())
    return False
