"""Reads a Bayesian network in the Bayesian Interchange Format."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from cfcheck.closeness.scm.tables import Row
from cfcheck.formula.rationals import nearest_float
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, Place, did_you_mean
from cfcheck.syntax.tree import Node, Source

_TOKEN = re.compile(
    r"""(?P<skipped>//[^\n]*|/\*.*?(?:\*/|\Z)|[\s,]+)|"(?P<string>[^"\n]*)"|(?P<word>[^\s,"{}()\[\];|]+)|(?P<mark>.)""",
    re.DOTALL,
)
_CHANCE = re.compile(r"(\d{1,30}\.?\d{0,60}|\.\d{1,60})([eE][+-]?\d{1,3})?", re.ASCII)
# Files round their chances. A row that is within one part in this many of 1 is scaled to it.
_ROUNDING = 1000
MOST_ROWS = 2**16


@dataclass(eq=False)
class Variable:
    """`rows` gives the chances of the states, for each tuple of the parents' states."""

    name: Node
    states: tuple[str, ...]
    parents: tuple[Variable, ...] = ()
    rows: dict[tuple[str, ...], Row] = field(default_factory=dict)
    place: Place | None = None


def read_network(source: Source) -> list[Variable]:
    blocks = list(_Reader(source).blocks())
    variables: dict[str, Variable] = {}
    for keyword, head, body in blocks:
        if keyword.text == "variable":
            if len(head) != 1 or head[0].text in variables:
                raise keyword.error("a variable needs one name, and one of its own")
            variables[head[0].text] = Variable(head[0], _states(head[0], body))
    for keyword, head, body in blocks:
        if keyword.text == "probability":
            _fill(keyword, [_known(name, variables) for name in _words(head)], body)
    for variable in variables.values():
        if not variable.rows:
            raise variable.name.error(f"`{variable.name.text}` has no table of probabilities")
    if not variables:
        raise InputError("this file declares no variable", Place(source.name))
    return list(variables.values())


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._tokens = (
            Node(kind, (), match[kind], source, *match.span())
            for match in _TOKEN.finditer(source.text)
            if (kind := match.lastgroup or "") != "skipped"
        )

    def blocks(self) -> Iterator[tuple[Node, list[Node], list[list[Node]]]]:
        """Each block's keyword, what follows it, and the statements in its braces."""
        for keyword in self._tokens:
            if keyword.text not in ("network", "variable", "probability"):
                raise keyword.error("expected `network`, `variable` or `probability`", "this reads the BIF format")
            head = list(itertools.takewhile(lambda token: not _is(token, "{"), self._tokens))
            yield keyword, head, [part for part in self._statements(keyword) if part and part[0].text != "property"]

    def _statements(self, keyword: Node) -> Iterator[list[Node]]:
        statement: list[Node] = []
        depth = 1
        for token in self._tokens:
            depth += _is(token, "{") - _is(token, "}")
            if depth == 0 or _is(token, ";"):
                yield statement
                statement = []
            else:
                statement.append(token)
            if depth == 0:
                return
        raise keyword.error("this block is not closed")


def _is(token: Node, mark: str) -> bool:
    return token.kind == "mark" and token.text == mark


def _words(tokens: list[Node]) -> list[Node]:
    return [token for token in tokens if token.kind != "mark"]


def _known(name: Node, variables: dict[str, Variable]) -> Variable:
    if name.text not in variables:
        raise name.error(f"`{name.text}` is not a declared variable", did_you_mean(name.text, variables))
    return variables[name.text]


def _states(name: Node, body: list[list[Node]]) -> tuple[str, ...]:
    words = [word.text for word in _words(body[0])] if len(body) == 1 else []
    if words[:2] != ["type", "discrete"] or len(words) < 4:
        raise name.error(f"`{name.text}` needs one line such as `type discrete [ 2 ] {{ yes, no }};`")
    states = tuple(words[3:])
    if not words[2] == str(len(states)) == str(len(set(states))):
        raise body[0][0].error(
            f"`{name.text}` announces {words[2]} states, and lists {len(set(states))} different ones"
        )
    if len(states) > limits.NESTING:
        raise name.error(f"a variable may have at most {limits.NESTING} states")
    return states


def _fill(keyword: Node, named: list[Variable], body: list[list[Node]]) -> None:
    if not named or named[0].rows or len(set(named)) < len(named):
        raise keyword.error("a table names a variable that has no other table, and then each parent once")
    variable, *parents = named
    variable.parents, variable.place = tuple(parents), keyword.place
    if math.prod(len(parent.states) for parent in parents) > MOST_ROWS:
        raise keyword.error(f"a table may have at most {MOST_ROWS:,} rows")
    given: dict[tuple[str, ...], Row | None] = dict.fromkeys(itertools.product(*(p.states for p in parents)))
    default = None
    for first, *rest in body:
        rows = {}
        if first.text == "default" and default is None:
            default = _row(first, rest, variable)
        elif first.text == "table":
            if len(rest) != len(given) * len(variable.states):
                raise first.error(f"this table needs {len(given) * len(variable.states)} numbers, and has {len(rest)}")
            # The variable's own state changes slowest, and the last parent's fastest.
            rows = {key: _row(first, rest[place :: len(given)], variable) for place, key in enumerate(given)}
        elif _is(first, "(") and len(rest) > len(parents) and _is(rest[len(parents)], ")"):
            for state, parent in zip(rest, parents, strict=False):
                if state.text not in parent.states:
                    raise state.error(f"`{state.text}` is not a state of `{parent.name.text}`")
            rows = {
                tuple(state.text for state in rest[: len(parents)]): _row(first, rest[len(parents) + 1 :], variable)
            }
        else:
            raise first.error("expected `table`, one `default`, or a state of each parent in brackets")
        if any(given[key] for key in rows):
            raise first.error("this row is given twice")
        given.update(rows)
    for key, row in given.items():
        if not (row := row or default):
            raise keyword.error(f"the table of `{variable.name.text}` has no row for ({', '.join(key)})")
        variable.rows[key] = row


def _row(start: Node, numbers: list[Node], variable: Variable) -> Row:
    chances = []
    for number in numbers:
        if (chance := _ratio(number.text)) is None:
            raise number.error(f"`{number.text}` is not a probability", "is a `;` missing?")
        chances.append(chance)
    if len(numbers) != len(variable.states):
        raise start.error(
            f"`{variable.name.text}` has {len(variable.states)} states, and this row {len(numbers)} numbers"
        )
    unit = math.lcm(*[below for _, below in chances])
    row = tuple([above * (unit // below) for above, below in chances])
    if abs(sum(row) - unit) * _ROUNDING > unit:
        total = nearest_float(Fraction(sum(row), unit))
        raise start.error(f"these chances of `{variable.name.text}` sum to {total:g}, not to 1")
    return row


@lru_cache(maxsize=4096)
def _ratio(text: str) -> tuple[int, int] | None:
    return Decimal(text).as_integer_ratio() if _CHANCE.fullmatch(text) else None
