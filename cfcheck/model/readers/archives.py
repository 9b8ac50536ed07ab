"""Compressed tables."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import PurePath
from typing import IO

from cfcheck.model.readers.cells import TableSource, shown
from cfcheck.runtime import limits
from cfcheck.runtime.errors import did_you_mean

_STREAMS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK_BYTES = 2**20
# zipfile raises RuntimeError for a password, or for a method that it lacks.
_FAULTS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def unpacked(data: bytes, name: PurePath, member: str | None, reading: TableSource) -> tuple[bytes, PurePath]:
    """The table inside, and its name."""
    try:
        if open_stream := _STREAMS.get(name.suffix.lower()):
            return _within_limit(open_stream(io.BytesIO(data)), reading), PurePath(name.stem)  # type: ignore[operator]
        archive = zipfile.ZipFile(io.BytesIO(data))
        member = _chosen(archive, member, reading)
        return _within_limit(archive.open(member), reading), PurePath(member)
    except _FAULTS as error:
        raise reading.error(f"this is not a readable {name.suffix} file: {shown(str(error))}") from None


def _chosen(archive: zipfile.ZipFile, member: str | None, reading: TableSource) -> str:
    # macOS adds a hidden file beside each real one.
    names = [name for name in archive.namelist() if not name.endswith("/") and PurePath(name).name[:1] != "."]
    if member is not None and member not in names:
        raise reading.error(f"the archive has no file `{member}`", hint=did_you_mean(member, names))
    if not names:
        raise reading.error("the archive is empty")
    if member is None and len(names) > 1:
        listed = ", ".join(f"`{shown(name)}`" for name in names[:12]) + ", …" * (len(names) > 12)
        hint = f'name one, as in "{reading.source}#{shown(names[0])}"'
        raise reading.error(f"the archive holds several files: {listed}", hint=hint)
    return member or names[0]


def _within_limit(stream: IO[bytes], reading: TableSource) -> bytes:
    contents = io.BytesIO()
    with stream:
        while contents.write(stream.read(_CHUNK_BYTES)):
            if contents.tell() > limits.TABLE_BYTES:
                raise reading.error(f"a table may take at most {limits.TABLE_BYTES / 2**30:g} GiB once unpacked")
    return contents.getvalue()
