"""Text to syntax trees, with Lark's errors put into the language's own words."""

from __future__ import annotations

import contextlib
import hashlib
import io
import re
import sys
from functools import cache
from importlib import resources
from operator import itemgetter
from typing import Any

import lark
import platformdirs

from cfcheck.runtime import limits
from cfcheck.runtime.errors import Diagnostic, InputError, did_you_mean
from cfcheck.syntax.quoting import printable, unquote
from cfcheck.syntax.repeats import Repeats
from cfcheck.syntax.tree import Node, Source

STATEMENTS = (
    *("feature", "constraint", "data", "classifier", "define", "world", "group", "measure", "closeness"),
    *("explainee", "factor", "premises", "include", "check", "refute", "show"),
)
_STATEMENT_START = re.compile(rf"^[ \t]*({'|'.join(STATEMENTS)})\b(?!\s*[=<>!≠≤≥])", re.MULTILINE)
_WORD = re.compile(r'\w+|"[^"\n]*"|`[^`\n]+`|\|=|\S')
_QUANTIFIER = re.compile(r"\b(forall|exists)\s+$")
_MOST_ERRORS = 10

_LEAVES = {"NAME": "name", "ASSIGNED": "name", "STRING": "string", "NUMBER": "number", "TRUTH": "truth"}
_EXPECTED = {
    "NAME": "a name",
    "STRING": "a quoted string",
    "NUMBER": "a number",
    "ASSIGNED": "an equation such as `x := …`",
    **{name: f"`{text}`" for name, text in [("RPAR", ")"), ("RBRACE", "}"), ("RSQB", "]"), ("LBRACE", "{")]},
    **{name: f"`{text}`" for name, text in [("COLON", ":"), ("_EQUAL", "="), ("LPAR", "("), ("TILDE", "~")]},
    **{name: f"`{name[1:].lower()}`" for name in ("_THEN", "_ELSE", "_BY", "_UNIFORM", "_NOISE", "_MISSING")},
}
_HINTS = {
    "|": "write `or` for a disjunction; `|` means “given”, inside P, share, mean and median",
    "|=": "premises need a logic, as in `check in VC: a |= b`",
    '"': "this string is not closed on its line",
    "`": "this name is not closed on its line",
    "if": "put the `if … then … else …` in brackets",
    "not": "put the `not …` in brackets",
    "=>": "write `->` for an implication, or `[]->` for a counterfactual",
    ";": "statements need no separator",
    **dict.fromkeys("'“”‘’„", 'write strings in straight double quotes, as in "text"'),
}

# Every later pass recurses over trees that are up to `limits.NESTING` deep.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * limits.NESTING))


@cache
def grammar() -> lark.Lark:
    """The parser. Most of its steps only pass an operand up one level of precedence, so those skip the tree builder."""
    parser = _tables()
    builders: dict[Any, Any] = parser.parse_interactive("", "spec").parser_state.parse_conf.callbacks
    for rule in parser.rules:
        operands = [part for part in rule.expansion if not (part.is_term or part.name.startswith("_"))]
        if rule.options.expand1 and not rule.alias and len(rule.expansion) == len(operands) == 1:
            builders[rule] = itemgetter(0)
    return parser


def _tables() -> lark.Lark:
    """The table is a pickle, so it is cached in the user's own folder, not a shared one."""
    text = resources.files("cfcheck.grammar").joinpath("cf.lark").read_text(encoding="utf-8")
    starts = ["spec", "terms", "entailment", "target"]

    def seal(table: bytes) -> bytes:
        """Lark's own cache has no checksum, and a damaged table finds errors in a good spec."""
        return hashlib.sha256(f"{lark.__version__}{starts}{text}".encode() + table).digest()

    file = platformdirs.user_cache_path("cfcheck") / f"parser-{sys.implementation.cache_tag}.lark"
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        if stored[:32] == seal(stored[32:]):
            return lark.Lark.load(io.BytesIO(stored[32:]))
    parser = lark.Lark(text, parser="lalr", start=starts, propagate_positions=True)
    parser.save(table := io.BytesIO())
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(seal(table.getvalue()) + table.getvalue())
    return parser


def parse(source: Source, start: str = "spec") -> Node:
    """`start` is spec, terms, entailment or target. In a spec, each statement may report one error."""
    if len(source.text) > limits.SPEC_BYTES:
        raise InputError(f"a spec may have at most {limits.SPEC_BYTES:,} bytes")
    if start == "spec" and (repeats := Repeats(source.text)):
        # Any error is found again below, in the text as it was written.
        with contextlib.suppress(lark.UnexpectedInput, InputError):
            if whole := repeats.restored(_node(grammar().parse(repeats.shortened, start), source, 0)):
                return whole
    errors: list[Diagnostic] = []
    skipped = 0
    while len(errors) < _MOST_ERRORS:
        try:
            tree = grammar().parse(source.text[skipped:], start)
        except (lark.UnexpectedToken, lark.UnexpectedCharacters) as error:
            position = skipped + _position(error, len(source.text) - skipped)
            errors.append(_diagnostic(error, source, position))
            resume = _STATEMENT_START.search(source.text, max(position, skipped + 1))
            if start != "spec" or not resume:
                break
            skipped = resume.start()
        else:
            if errors:
                break
            return _node(tree, source, 0)
    raise InputError.of(errors)


def _position(error: lark.UnexpectedToken | lark.UnexpectedCharacters, length: int) -> int:
    at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
    return length if at_end else error.pos_in_stream or 0


def _diagnostic(error: lark.UnexpectedToken | lark.UnexpectedCharacters, source: Source, at: int) -> Diagnostic:
    accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    expected = [text for name, text in _EXPECTED.items() if name in accepted]
    if "_AND" in accepted:
        expected = [text for text in expected if text not in ("`=`", "`(`")]
    if {"NUMBER", "LPAR"} <= accepted:
        expected = ["a formula or a value"]
    elif "VERB" in accepted:
        expected = ["the next statement"]
    wanted = f": expected {' or '.join(expected)}" if expected else ""

    word = _WORD.match(source.text, at)
    if not word:
        end = len(source.text.rstrip())
        return Diagnostic(f"the text ends too soon{wanted}", source.place(end, end + 1))
    hint = _HINTS.get("=>" if source.text[at - 1 : at + 1] == "=>" else word[0])
    if "VERB" in accepted and not hint:
        hint = did_you_mean(word[0], [*STATEMENTS, "and", "or", "where", "using"])
    if _QUANTIFIER.search(source.text, max(0, at - 40), at):
        hint = "write `forall x in {a, b}: …`, or `forall x in 1..5: …`"
    line_start = source.text.rfind("\n", 0, at) + 1
    if line_start and source.text[line_start:at].strip() in STATEMENTS and "_AND" in accepted:
        hint = "the statement before this one seems to be unfinished"
    return Diagnostic(f"unexpected `{printable(word[0][:40])}`{wanted}", source.place(at, word.end()), hint)


def _node(tree: lark.Tree[lark.Token] | lark.Token | None, source: Source, depth: int) -> Node:
    if tree is None:
        return Node("absent", (), "", source, 0, 0)
    if isinstance(tree, lark.Token):
        kind = _LEAVES.get(tree.type, "operator")
        return Node(kind, (), unquote(str(tree)), source, tree.start_pos or 0, tree.end_pos or 0)
    start, end = (0, 0) if tree.meta.empty else (tree.meta.start_pos, tree.meta.end_pos)
    if depth > limits.NESTING:
        raise InputError(f"this is nested more than {limits.NESTING} deep", source.place(start, start + 1))
    return Node(str(tree.data), tuple([_node(c, source, depth + 1) for c in tree.children]), "", source, start, end)


def one_term(source: Source, complaint: str, hint: str | None = None) -> Node:
    """The text of an option that takes a single term."""
    first, *more = parse(source, "terms").children
    if more:
        raise more[0].error(complaint, hint)
    return first
