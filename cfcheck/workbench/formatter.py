"""Lay a spec out in one style. The author's line breaks, brackets and comments stay."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import lark

from cfcheck.runtime.errors import InputError, Place
from cfcheck.syntax.parser import grammar, parse
from cfcheck.syntax.tree import Node, Source

Operators = Literal["keep", "ascii", "unicode"]

# The ASCII spelling of each operator, its Unicode one, and any others.
_SPELLINGS = [
    *[("[]->", "□→", "☐→"), ("<>->", "◇→"), ("<->", "↔"), ("->", "→"), ("|=", "⊨"), ("in", "∈")],
    *[("[]", "□", "☐"), ("<>", "◇"), ("<~", "≼", "⪯"), ("forall", "∀"), ("exists", "∃")],
    *[("or", "∨", "||"), ("and", "∧", "&", "&&"), ("not", "¬", "~", "!")],
    *[("=", "=", "=="), ("!=", "≠"), ("<=", "≤"), (">=", "≥"), ("-", "-", "−")],
    *[("true", "true", "⊤"), ("false", "false", "⊥")],
]
_ASCII = {written: spellings[0] for spellings in _SPELLINGS for written in spellings} | {"⟨": "<", "⟩": ">"}
_UNICODE = {written: spellings[1] for spellings in _SPELLINGS for written in spellings}

_OPENERS, _CLOSERS = set("([{"), set(")]}")
_NO_SPACE_AFTER = _OPENERS | {"..", "¬", "!", "~"}
_NO_SPACE_BEFORE = _CLOSERS | {"..", ",", ":"}
_INDENT = 2


def format_spec(source: Source, operators: Operators = "keep") -> str:
    tree = parse(source)
    text = _Layout(source.text, _Roles.of(tree), operators).written()
    try:
        faithful = list(_meaning(parse(Source(source.name, text)))) == list(_meaning(tree))
    except InputError:
        faithful = False
    if not faithful:
        raise InputError("this spec cannot be formatted without changing its meaning", Place(source.name))
    return text


def _meaning(tree: Node) -> Iterator[tuple[str, str, int]]:
    for node in tree.walk():
        text = _ASCII.get(node.text, node.text) if node.kind in ("operator", "truth") else node.text
        yield node.kind, text, len(node.children)


@dataclass
class _Roles:
    """What only the tree knows of a token, by the position where it starts."""

    statements: set[int] = field(default_factory=set)
    # The lines of an `scm` or `spheres` block.
    entries: set[int] = field(default_factory=set)
    # A sign, the name before a call's or a row's bracket, or all but the end of a fraction such as 1/4.
    joined: set[int] = field(default_factory=set)
    # Where a declared name ends. A colon after it introduces a type, and stands apart.
    declared: set[int] = field(default_factory=set)
    # The `<` of `<α>`, and where its α ends.
    angles: dict[int, int] = field(default_factory=dict)
    # Where `in` is not membership, nor `or` a disjunction: before a logic's name, and in a domain.
    words: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, tree: Node) -> _Roles:
        roles = cls({statement.start for statement in tree.children})
        for node in tree.walk():
            if node.kind in ("ranking", "noise", "equation"):
                roles.entries.add(node.start)
            elif node.kind in ("signed", "call", "row"):
                roles.joined.add(node.start)
            elif node.kind == "function":
                roles.joined.add(node.children[0].start)
            elif node.kind == "product" and re.fullmatch(r"[0-9]+\s*/\s*[0-9]+", node.written):
                roles.joined.update(part.start for part in node.children[:2])
            elif node.kind in ("feature", "classifier"):
                roles.declared.add(node.children[0].end)
            elif node.kind == "or_missing":
                roles.words.add(node.start)
            elif node.kind == "logic_query":
                roles.words.update(range(node.start, node.children[2].start))
            elif node.kind == "at_least":
                roles.angles[node.start] = node.children[0].end
        return roles


@dataclass(frozen=True)
class _Word:
    """A token as it will be written, and the spaces and comments that came before it."""

    text: str
    start: int
    gap: str
    space_before: bool
    space_after: bool


class _Layout:
    def __init__(self, text: str, roles: _Roles, operators: Operators) -> None:
        self.text, self.roles, self.operators = text, roles, operators
        self.lines: list[list[str]] = []
        # For each open bracket, the indent of its line, and whether it holds entries.
        self.brackets: list[tuple[int, bool]] = []

    def written(self) -> str:
        indent, previous = 0, None
        for word in self._words():
            if word.start in self.roles.entries:
                self.brackets[-1] = (self.brackets[-1][0], True)
            if "\n" in word.gap or word.start in self.roles.statements or not word.text:
                indent = self._indent(word)
                self._break(word.gap, indent + _INDENT * (word.text in _CLOSERS))
                self.lines.append([" " * indent])
            elif previous and (spaces := self._spaces(previous, word)):
                self.lines[-1].append(" " * spaces)
            self.lines[-1].append(word.text)
            if word.text in _OPENERS:
                self.brackets.append((indent, False))
            elif word.text in _CLOSERS:
                self.brackets.pop()
            previous = word
        text = "\n".join(map("".join, self.lines)).strip("\n")
        return text and text + "\n"

    def _spaces(self, previous: _Word, word: _Word) -> int:
        if word.text == "}" and self.brackets[-1][1]:
            return 1
        if word.start in self.roles.entries:
            return 1 if previous.text == "{" else 2
        return previous.space_after and word.space_before

    def _indent(self, word: _Word) -> int:
        if word.start in self.roles.statements or not word.text:
            return 0
        outer, has_entries = self.brackets[-1] if self.brackets else (0, False)
        if word.text in _CLOSERS:
            return outer
        return outer + _INDENT * (2 if has_entries and word.start not in self.roles.entries else 1)

    def _break(self, gap: str, indent: int) -> None:
        """End the line, with the gap's comments and at most one empty line in a row."""
        lines = [line.strip() for line in gap.split("\n")]
        if self.lines and (trailing := lines.pop(0)):
            # Wider spacing is kept, since it aligns comments.
            self.lines[-1].append(" " * max(2, gap.index("#")) + trailing)
        if lines and not lines[-1]:
            lines.pop()
        for at, line in enumerate(lines):
            if line or at == 0 or lines[at - 1]:
                self.lines.append([" " * indent + line] if line else [])

    def _words(self) -> Iterator[_Word]:
        """The tokens, then an empty word that carries the last comments."""
        end, angle_ends = 0, set(self.roles.angles.values())
        for token in grammar().parse_interactive(self.text, "spec").iter_parse():
            start = token.start_pos or 0
            opens, closes = start in self.roles.angles, end in angle_ends
            text = self._spelled(token, "⟨" if opens else "⟩" if closes else None)
            joined = opens or start in self.roles.joined or (text in _NO_SPACE_AFTER and token.type != "TILDE")
            apart = end in self.roles.declared or not (closes or text in _NO_SPACE_BEFORE)
            yield _Word(text, start, self.text[end:start], apart, not joined)
            end = token.end_pos or 0
        yield _Word("", len(self.text), self.text[end:], False, False)

    def _spelled(self, token: lark.Token, angle: str | None) -> str:
        text = str(token)
        if self.operators == "keep" or token.type in ("NAME", "ASSIGNED", "TILDE"):
            return text
        if self.operators == "ascii" or token.start_pos in self.roles.words:
            return _ASCII.get(text, text)
        return angle or _UNICODE.get(text, text)
