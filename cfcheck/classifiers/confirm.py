"""Holding our reading of a file against the library that wrote it, and remembering that the two agreed."""

from __future__ import annotations

import hashlib
import importlib.util
import json
import pickle
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from cfcheck.classifiers.forms import Classifier
from cfcheck.classifiers.names import Columns

# A major and a minor version. It is empty, and so before any other, where a file does not tell.
Release = tuple[int, ...]

_SECONDS = 120


@dataclass(frozen=True)
class Question:
    """How to ask a library about a file. `release` wrote it, and `newest` is the last that its reader knows."""

    library: str
    release: Release = ()
    newest: Release = ()
    settings: Mapping[str, object] = field(default_factory=dict)


class Unconfirmed(Exception):
    """The library has no opinion to hold our reading against. The message says why."""


class NotAsked(Unconfirmed):
    """It is not installed, or nobody wants its opinion. Neither casts doubt on the file."""


def confirm_file(ours: Classifier, columns: Columns, data: bytes, question: Question) -> str:
    """The name and version of the library, if it agrees with `ours`. A disagreement is an input error."""
    package, version = _installed(question.library)
    library = f"{question.library} {version}"
    # An older library reads past what it does not know.
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < question.release:
        raise Unconfirmed(f"{library} is older than the release that saved the file")
    sources = dict.fromkeys(wire.source for wire in columns.tied)
    domains = [(source.name, source.domain, source.coded) for source in sources]
    ties = [(wire.source.name, wire.cuts.tolist(), wire.table.tolist()) for wire in columns.tied]
    # Our own sources stand for our version, which stays the same while they are edited.
    code = [_stamp(path) for path in (package, *sorted(Path(__file__).parent.rglob("*.py")))]
    key = hashlib.sha256(data)
    key.update(repr((library, question, domains, ties, code)).encode())
    receipt = platformdirs.user_cache_path("cfcheck") / "confirmed" / key.hexdigest()
    with suppress(OSError):
        receipt.stat()
        return library
    _compare(ours, columns, data, question, library)
    with suppress(OSError):
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
    return library


def _installed(name: str) -> tuple[Path, str]:
    """A package's first file and its version. Importing it, or even `importlib.metadata`, would slow every start."""
    found = importlib.util.find_spec(name)
    if not found or not found.origin:
        raise NotAsked(f"{name} is not installed")
    package = Path(found.origin)
    for record in sorted(package.parent.parent.glob(f"{name}*-info")):
        if match := re.match(rf"{name}(?:_cpu|_cu\d+)?-(\d[^-]*?)(?:-.*)?\.\w+-info$", record.name):
            return package, match[1]
    from importlib import metadata

    try:
        return package, metadata.version(name)
    except metadata.PackageNotFoundError:
        raise Unconfirmed(f"the version of {name} is not recorded") from None


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def _compare(ours: Classifier, columns: Columns, data: bytes, question: Question, library: str) -> None:
    from cfcheck.classifiers import live
    from cfcheck.classifiers.opaque import Opaque

    probes, wires = live.probes(ours), columns.tied
    table = [column.tolist() for column in live.spelled(wires, ours.inputs, probes)]
    categories = [wire.source.native for wire in wires]
    reply = _ask(question.library, library, (data, table, categories, len(ours.classes or ()), question.settings))
    answers, chances = reply["answers"], reply["chances"]
    if ours.classes:
        # Only CatBoost answers with the labels themselves, which it may write as text.
        keys = map(str, ours.classes) if question.library == "catboost" else range(len(ours.classes))
        labels: dict[object, object] = dict(zip(keys, ours.classes, strict=True))
        answers = [labels.get(answer, answer) for answer in answers]
    place = {row.tobytes(): i for i, row in enumerate(probes)}

    def among(results: list[Any]) -> Any:
        return lambda rows: [results[place[row.tobytes()]] for row in rows]

    theirs = Opaque(ours.inputs, ours.classes, library, among(answers), chances and among(chances))
    live.require_agreement(ours, theirs, probes, file=True)


def _ask(name: str, library: str, request: object) -> Any:
    import subprocess

    # With -P no module is taken from the working folder, where one may have come along with the model.
    command = [sys.executable, "-P", str(Path(__file__).with_name("oracle.py")), name]
    try:
        done = subprocess.run(command, input=pickle.dumps(request), capture_output=True, timeout=_SECONDS, check=True)
        reply = json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        raise Unconfirmed(f"{library} gave no answer in {_SECONDS} seconds") from None
    except (subprocess.CalledProcessError, ValueError):
        raise Unconfirmed(f"{library} crashed on the file") from None
    except OSError as error:
        raise Unconfirmed(f"{library} could not be started: {error.strerror}") from None
    if "error" in reply:
        raise Unconfirmed(f"{library} could not run the file: {reply['error']}")
    return reply
