"""Write users' files without ever leaving one half written."""

from __future__ import annotations

import codecs
import os
from pathlib import Path

from cfcheck.runtime.errors import InputError
from cfcheck.runtime.files import replacing
from cfcheck.syntax.quoting import quote_string


def replace_text(path: Path, text: str) -> None:
    """Keep the file's line endings, byte-order mark, permissions, and any link that leads to it."""
    before = path.read_bytes()
    ending = "\r\n" if before.count(b"\r\n") == before.count(b"\n") > 0 else "\n"
    with replacing(path) as file:
        file.write("\ufeff" * before.startswith(codecs.BOM_UTF8) + text.replace("\n", ending))


def create_text(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} already exists", hint="choose another name, or remove it first") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def written_path(path: Path, folder: Path) -> str:
    """Relative, so that the spec can move with its files, unless they share only the root."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    related = path.parts[:2] == folder.parts[:2]
    return quote_string((Path(os.path.relpath(path, folder)) if related else path).as_posix())
