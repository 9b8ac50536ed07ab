"""numba's machine code on disk. A cache that is damaged or cannot be written costs a compilation, and nothing else."""

from __future__ import annotations

import os
import pickle
import stat
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config, serialize


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would still load, and then crash or give wrong answers."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        data = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(data), data

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, data = stored
        return super().rebuild(context, pickle.loads(data)) if zlib.crc32(data) == checksum else None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # The disk is full, or the index is damaged and could not be replaced.
            super().save_overload(signature, compiled)


def cache_of(function: Callable[..., Any]) -> Any:
    """In numba's usual folders, or else in a temporary one, or else nowhere."""
    with suppress(RuntimeError):
        return _Cache(function)
    usual = config.CACHE_DIR
    try:
        config.CACHE_DIR = str(_private_folder())
        return _Cache(function)
    except (OSError, RuntimeError):
        return caching.NullCache()
    finally:
        config.CACHE_DIR = usual


def _private_folder() -> Path:
    """What is in the cache gets run, so nobody else may be able to write there."""
    if not hasattr(os, "getuid"):
        return Path(tempfile.gettempdir(), "cfcheck")  # On Windows each user has a temporary folder.
    folder = Path(tempfile.gettempdir(), f"cfcheck-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
