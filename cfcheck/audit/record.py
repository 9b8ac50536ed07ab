"""The JSON record of an audit. Later releases must go on reading every format that was ever written."""

from __future__ import annotations

import contextlib
import hashlib
import json
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from cfcheck.audit.results import Results
from cfcheck.classifiers.provenance import Provenance
from cfcheck.report.findings import fields
from cfcheck.report.json import result
from cfcheck.runtime.errors import InputError, Place
from cfcheck.spec.statements import input_files
from cfcheck.syntax.quoting import unquote
from cfcheck.workbench.saving import written_path

Record = dict[str, Any]

FORMAT = 1
_KIND = "cfcheck audit"
_PACKAGES = ("numpy", "numba", "scipy", "z3-solver", "highspy", "scikit-learn", "onnxruntime", "catboost")


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def input_hashes(spec: Path) -> dict[str, str]:
    """Of the files that a spec names, by their paths from its folder."""
    return hashes(input_files(spec)[1:], spec.parent)


def hashes(files: Iterable[Path], folder: Path) -> dict[str, str]:
    return {unquote(written_path(file, folder)): sha256(file) for file in files}


def provenance(inputs: Mapping[str, str], modules: Mapping[str, str]) -> Record:
    versions = {"cfcheck": metadata.version("cfcheck"), "python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    head = {"format": FORMAT, "kind": _KIND, "created": created, "versions": versions}
    return head | {"inputs": dict(inputs), "modules": dict(modules)}


def render(head: Record, outputs: Mapping[str, str], results: Results) -> str:
    request = results.plan.request
    asked = fields(request, "protected", "favourable", "trust", "recorded", "allowed", "outcome", "against")
    record: Record = head | {"outputs": dict(outputs), "asked": asked, "exit_code": results.exit_code}
    record |= {"values": "possible", "model": asdict(next(iter(results.plan.models.values()), Provenance()))}
    record["checks"] = sum(topic == "own" for topic, _ in results.verdicts)
    record["left_out"] = list(map(asdict, results.left_out.values()))
    record["results"] = [result(verdict) for verdict in results.verdicts.values()]
    record["digest"] = digest(record)
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items() if key != "results"]
    listed = ",\n".join(json.dumps(entry, allow_nan=False) for entry in record["results"])
    return "{\n" + ",\n".join([*lines, f'"results": [\n{listed}\n]']) + "\n}\n"


def is_earlier(record: Record) -> bool:
    """Whether its proofs range only over steps within the table's range, as in release 0.1."""
    return "values" not in record


def digest(record: Record) -> str:
    """Of all the rest of the record, whatever its layout. It shows an edit, but is no signature."""
    rest = {key: value for key, value in record.items() if key != "digest"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read(path: Path) -> Record:
    try:
        if not path.is_file():
            raise InputError(f"there is no record at {path}", hint="an audit that was interrupted leaves none")
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError("this is not complete JSON", Place(str(path), getattr(error, "lineno", 0))) from None
    if not isinstance(record, dict) or record.get("kind") != _KIND:
        raise InputError(f"{path} is not the record of an audit")
    if record.get("format") != FORMAT:
        raise InputError(f"{path} is in format {record.get('format')}, which this release cannot read")
    for key, kind in {"versions": dict, "inputs": dict, "outputs": dict, "results": list}.items():
        if not isinstance(record.get(key), kind):
            raise InputError(f"{path} is damaged: it lacks its `{key}`")
    for key, absent in {"checks": 0, "modules": {}}.items():
        if not isinstance(record.get(key, absent), type(absent)):
            raise InputError(f"{path} is damaged: its `{key}` cannot be read")
    return record
