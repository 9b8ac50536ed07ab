"""Errors for a caller in Python, whose hints name the API's keywords and not a spec's options or a command's."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from cfcheck.runtime.errors import Diagnostic, InputError
from cfcheck.syntax.quoting import quote_string, unquote

_WORD = re.compile(r'`[^`]*`|"(?:\\.|[^"\\])*"|(?<![\w.])[^\W\d]\w*')
_SET = re.compile(r'\{((?:"(?:\\.|[^"\\])*"|[^{}:"])*)\}')
_CONSTANTS = {"true": "True", "false": "False", "missing": "None"}
# How a hint writes an option, and the keyword for it. The last group is its value.
_OPTIONS = (
    (r'`load\("file", inputs: (\{.*?\})\)`', "inputs"),
    (r"`classifier c : (\{.*?\}) = load\(…\)`", "labels"),
    (r"(?<=write a map: )(\{.*\})", "labels"),
    (r"`except (\{.*\})`", "exclude"),
    *((rf"`{key}: (\{{.*?\}}|true)`(?![,:}}]\S| ?\}})", key) for key in ("inputs", "codes", "steps", "opaque")),
)


def for_python(error: InputError) -> InputError:
    """Commands load specs through the API too, so this names both ways."""
    return _changed(error, lambda hint: f"{hint}; in Python, `trust=True`" if "--trust" in hint else hint)


def for_keywords(error: InputError, source: str, written: int) -> InputError:
    """For `from_model`, whose caller has seen only the first `written` lines of the source."""

    def placed(found: Diagnostic) -> Diagnostic:
        unseen = found.place and found.place.file == source and found.place.line > written
        return replace(found, place=None) if unseen else found

    return _changed(InputError.of(map(placed, error.diagnostics)), _with_keywords)


def _changed(error: InputError, change: Callable[[str], str]) -> InputError:
    return InputError.of(replace(found, hint=found.hint and change(found.hint)) for found in error.diagnostics)


def _with_keywords(hint: str) -> str:
    for pattern, key in _OPTIONS:
        for found in reversed(list(re.finditer(pattern, hint))):
            hint = f"{hint[: found.start()]}`{key}={_python(found[1])}`{hint[found.end() :]}"
    hint = hint.replace(" in `load`", "").replace("under `except`", "in `exclude`")
    declares = re.search(r"\bdeclare\b|`define`", hint) and "`labels=" not in hint
    return f"{hint} (declarations go in `declarations=`)" if declares else hint


def _python(written: str) -> str:
    quoted = _WORD.sub(lambda word: _CONSTANTS.get(word[0]) or quote_string(unquote(word[0])), written)
    return _SET.sub(r"[\1]", quoted)
