"""Names and strings as a spec writes them. Whatever the text, quoting and then reading gives it back."""

from __future__ import annotations

import re

RESERVED = frozenset({"if", "not", "true", "false"})
_BEST_QUOTED = RESERVED | {"and", "or", "then", "else", "in", "mod", "each", "missing", "ordered", "noise"}

_ESCAPE = re.compile(r'\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|["\\])')
_PLAIN = re.compile(r"[^\W\d]\w*")


def unquote(written: str) -> str:
    """A backslash escapes `"`, itself, or `uXXXX`. Any other stands for itself, as in a Windows path."""
    if written[0] not in '"`':
        return written
    return _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if len(m[1]) > 1 else m[1], written[1:-1])


def quote_name(name: str) -> str:
    return name if _is_plain(name) else f"`{_escaped(name, '`')}`"


def quote_string(text: str) -> str:
    return '"' + _escaped(text, "").replace('"', '\\"') + '"'


def quote_category(name: str) -> str:
    return name if _is_plain(name) else quote_string(name)


def printable(text: str) -> str:
    """Text that cannot steer a terminal or break a line."""
    return "".join(c if c.isprintable() or ord(c) > 0xFFFF else f"\\u{ord(c):04x}" for c in text)


def _is_plain(name: str) -> bool:
    return bool(_PLAIN.fullmatch(name)) and name not in _BEST_QUOTED


def _escaped(text: str, closer: str) -> str:
    text = printable(text.replace("\\", "\\\\"))
    return text.replace(closer, f"\\u{ord(closer):04x}") if closer else text
