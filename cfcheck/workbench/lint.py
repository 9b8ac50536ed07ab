"""Warnings about specs that are legal, but probably do not say what their author meant."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from cfcheck.runtime.errors import Diagnostic, InputError, Undecided
from cfcheck.spec.literals import number_in
from cfcheck.spec.statements import QUERIES
from cfcheck.syntax.quoting import printable
from cfcheck.syntax.tree import Node
from cfcheck.workbench.outline import Declaration, declarations, statements

_WOULD = {"[]->", "□→", "☐→"}
_ORDER = {"<", "<=", "≤", ">", ">=", "≥"}
_ALLOWED = re.compile(r"#\s*allow:([-\w, ]+)")


@dataclass(frozen=True)
class LintWarning:
    rule: str
    node: Node
    message: str
    hint: str | None = None

    @property
    def diagnostic(self) -> Diagnostic:
        return Diagnostic(f"{self.message} [{self.rule}]", self.node.place, self.hint)


def lint(tree: Node) -> list[LintWarning]:
    declared = declarations(tree)
    found = [*_one_step(tree, declared), *_self_comparisons(tree), *_unused(tree, declared), *_same_labels(tree)]
    found += _ordered_specials(tree, declared)
    return sorted((finding for finding in found if not _is_allowed(finding)), key=lambda finding: finding.node.start)


def table_notes(tree: Node) -> list[LintWarning]:
    """What the tables suggest and the spec does not yet say. A table that cannot be read is for `check` to report."""
    every = list(statements(tree))
    tables = [statement for statement in tree.children if statement.kind == "data"]
    if not tables:
        return []
    from cfcheck.spec.context import Context, Supplies
    from cfcheck.workbench.suggestions import suggestions

    try:
        found = list(suggestions(Context([s for s in every if s.kind in ("feature", "data")], Supplies())))
    except (InputError, Undecided):
        return []
    defined = {statement.children[0].text for statement in every if statement.kind == "define"}
    tied = [{node.text for node in s.walk() if node.kind == "name"} for s in every if s.kind == "constraint"]
    notes = [
        LintWarning(one.rule, tables[0].children[1], printable(one.message), f"if so, write: {one.declaration}")
        for one in found
        if defined.isdisjoint(one.features) and not (len(one.features) > 1 and any(t >= {*one.features} for t in tied))
    ]
    return [note for note in notes if not _is_allowed(note)]


def _is_allowed(finding: LintWarning) -> bool:
    """`# allow: RULE` ends the finding's line, or is alone on the line above."""
    source, place = finding.node.source, finding.node.place
    above = source.text[source.line_starts[max(place.line - 2, 0)] : source.line_starts[place.line - 1]]
    comments = [_ALLOWED.search(place.text), _ALLOWED.match(above.lstrip())]
    return any(comment and finding.rule in comment[1].replace(",", " ").split() for comment in comments)


@dataclass(frozen=True)
class _Context:
    closeness: str | None
    weighed: bool = False


def _one_step(tree: Node, declared: dict[str, Declaration]) -> Iterator[LintWarning]:
    closenesses = {name: d.statement.children[1] for name, d in declared.items() if d.statement.kind == "closeness"}
    moving = _moving_defines(declared)
    pending = [(statement, _Context(next(iter(closenesses), None))) for statement in tree.children]
    while pending:
        node, context = pending.pop()
        if node.kind in ("query", "using") and (chosen := node.children[-2 if node.kind == "query" else -1]):
            context = replace(context, closeness=chosen.text)
        # A probability needs the closeness's weights, so `whenever` is no alternative there.
        if node.kind in ("at_most", "at_least") or node.callee == "P":
            context = replace(context, weighed=True)
        if node.kind == "arrow" and node.children[1].text in _WOULD and not context.weighed:
            antecedent, closeness = node.children[0], closenesses.get(context.closeness or "")
            by_distance = not closeness or (closeness.kind == "call" and closeness.callee != "transport")
            if by_distance and antecedent.kind not in ("at_most", "at_least") and _steps(antecedent, moving):
                hint = "to try every one, write whenever(ANTECEDENT, CONSEQUENT)"
                yield LintWarning("one-step", antecedent, "this tries only the smallest such change", hint)
        pending += [(child, context) for child in node.children]


def _moving_defines(declared: dict[str, Declaration]) -> set[str]:
    moving: set[str] = set()
    for name, declaration in declared.items():
        if declaration.statement.kind in ("define", "function") and _steps(declaration.statement.children[-1], moving):
            moving.add(name)
    return moving


def _steps(node: Node, moving: set[str]) -> bool:
    """Whether the formula holds an order comparison with an `old` of its own."""
    if node.kind == "arrow" or node.callee == "whenever":
        return False
    if node.kind == "comparison" and node.children[1].text in _ORDER:
        return any(part.callee == "old" for part in node.walk())
    return (node.kind == "name" and node.text in moving) or any(_steps(child, moving) for child in node.children)


def _self_comparisons(tree: Node) -> Iterator[LintWarning]:
    for node in tree.walk():
        if node.kind == "comparison":
            left, _, right = node.children[:3]
            if left.kind == right.kind == "name" and left.text == right.text:
                hint = f"did you mean `old({left.written})` on one side?"
                yield LintWarning("self-comparison", node, f"`{printable(left.text)}` is compared with itself", hint)


def _ordered_specials(tree: Node, declared: dict[str, Declaration]) -> Iterator[LintWarning]:
    def specials(name: Node) -> list[Fraction | None]:
        parts = declared[name.text].statement.children if name.kind == "name" and name.text in declared else ()
        return [number_in(code) for part in parts if part.kind == "special" for code in part.children[0].children]

    for node in tree.walk():
        if node.kind == "comparison" and node.children[1].text in _ORDER:
            left, _, right = node.children[:3]
            for name, bound in ((left, right), (right, left)):
                if (code := number_in(bound)) is not None and code in specials(name):
                    message = f"{bound.written} is a special value, which fails every order comparison"
                    hint = f"to test for it, write `{name.written} = {bound.written}`"
                    yield LintWarning("special-order", node, message, hint)


def _unused(tree: Node, declared: dict[str, Declaration]) -> Iterator[LintWarning]:
    """A file without queries is there to be included. A model may read any `define`, by its name."""
    if not any(statement.kind in QUERIES for statement in tree.children):
        return
    nodes = [node for statement in statements(tree) for node in statement.walk()]
    mentions = Counter(node.text for node in nodes if node.kind == "name")
    kinds = {"world", "group", "closeness", "explainee", "function", "premises"}
    kinds |= set() if any(node.callee == "load" for node in nodes) else {"define"}
    default = next((name for name, d in declared.items() if d.statement.kind == "closeness"), None)
    for name, declaration in declared.items():
        kind = declaration.statement.kind
        if kind in kinds and mentions[name] == 1 and name != default and declaration.name.source is tree.source:
            hint = f"a query uses the first closeness unless it says `using {declaration.name.written}`"
            message = f"`{printable(name)}` is never used"
            yield LintWarning("unused", declaration.name, message, hint if kind == "closeness" else None)


def _same_labels(tree: Node) -> Iterator[LintWarning]:
    """One principle may keep its label in each logic."""
    first: dict[tuple[str, str], Node] = {}
    for query in (statement for statement in tree.children if statement.kind in QUERIES):
        label, logic = query.children[1], query.children[2].text if query.kind == "logic_query" else ""
        if label and (earlier := first.setdefault((label.text, logic), label)) is not label:
            yield LintWarning("same-label", label, f"the query on line {earlier.place.line} has this label too")
