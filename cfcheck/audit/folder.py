"""The folder of an audit. Its files appear together at the end, the record last, or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cfcheck.audit.request import OUTPUTS
from cfcheck.runtime.errors import InputError
from cfcheck.runtime.files import writing


@dataclass(frozen=True)
class Drafts:
    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / f".{name}.{os.getpid()}.partial"

    def write(self, name: str, pieces: Iterable[str]) -> None:
        # Excel reads a CSV file as UTF-8 only if it has the mark.
        encoding = "utf-8-sig" if name.endswith(".csv") else "utf-8"
        path = self.path(name)
        with writing(f"in {self.folder}"), path.open("x", -1, encoding, errors="backslashreplace", newline="") as file:
            file.writelines(pieces)


@contextlib.contextmanager
def drafting(folder: Path, inputs: Collection[Path], replace: bool) -> Iterator[Drafts]:
    """The block writes a draft of every output. `replace` lets them take the place of earlier ones."""
    drafts, made = Drafts(folder), list[Path]()
    try:
        with writing(f"in {folder}"):
            _require_room(folder, inputs, replace)
            made = [path for path in (folder, *folder.parents) if not path.exists()]
            folder.mkdir(parents=True, exist_ok=True)
        yield drafts
        with writing(f"in {folder}"):
            _require_room(folder, inputs, replace)
            for name in reversed(OUTPUTS):
                (folder / name).unlink(missing_ok=True)
            for name in OUTPUTS:
                drafts.path(name).rename(folder / name)
    finally:
        with contextlib.suppress(OSError):
            for name in OUTPUTS:
                drafts.path(name).unlink(missing_ok=True)
            for path in made:
                path.rmdir()


def _require_room(folder: Path, inputs: Collection[Path], replace: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    for path in filter(os.path.lexists, (folder / name for name in OUTPUTS)):
        if path.is_dir() or (path.exists() and any(given.exists() and path.samefile(given) for given in inputs)):
            raise InputError(f"{path} is a folder or an input, so it cannot be replaced", hint="choose another --out")
        if not replace:
            raise InputError(f"{path} already exists", hint="choose another --out, or replace it with --force")
