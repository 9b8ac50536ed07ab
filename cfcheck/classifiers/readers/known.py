"""Refusing what a file holds and its reader does not know, since it could change a prediction."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from cfcheck.classifiers.provenance import Unsupported


def require_known(found: Iterable[object], known: str, what: str) -> None:
    """`known` is a list of words, and `what` describes one, as in "XGBoost's objective"."""
    if strange := set(map(str, found)).difference(known.split()):
        raise Unsupported(f"{what} `{min(strange)[:80]}` is not supported")


def require_keys(document: dict[str, Any], keys: Mapping[str, str], library: str) -> None:
    """`keys` has the keys that we know at each place, starting at "file". A key that is a place itself is entered."""
    parts = {"file": [document]}
    while parts:
        place, objects = parts.popitem()
        found = set().union(*objects)
        require_known(found, keys[place], f"in {library}'s `{place}`, the key")
        for key in sorted(found & keys.keys()):
            for inner in filter(None, (part.get(key) for part in objects)):
                parts.setdefault(key, []).extend(inner if isinstance(inner, list) else [inner])
