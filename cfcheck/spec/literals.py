"""Numbers and domains as a spec writes them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from cfcheck.formula.domains import BOOL, Categories, Domain, Grid, Sort, Unlisted, decimal, grid_through
from cfcheck.formula.printer import literal_text
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError, did_you_mean
from cfcheck.syntax.tree import Node


def number_in(node: Node) -> Fraction | None:
    """The value of a literal number, with any sign."""
    if node.kind == "signed":
        sign, operand = node.children
        value = number_in(operand)
        return None if value is None else value if sign.text == "+" else -value
    if node.kind != "number":
        return None
    digits, _, exponent = node.text.rstrip("%").lower().partition("e")
    if len(node.text) > limits.NUMBER_DIGITS or abs(int(exponent or 0)) > 3 * limits.NUMBER_DIGITS:
        raise node.error(f"a number may have at most {limits.NUMBER_DIGITS} digits, and an exponent up to ±300")
    return Fraction(digits) * Fraction(10) ** int(exponent or 0) / (100 if node.text.endswith("%") else 1)


def required_number(node: Node) -> Fraction:
    value = number_in(node)
    if value is None:
        raise node.error("expected a literal number")
    return value


def category_in(node: Node) -> str:
    if node.kind not in ("name", "string") and number_in(node) is None:
        raise node.error("expected a name or a quoted string")
    return node.text if node.kind in ("name", "string") else node.written


def categories(node: Node) -> Categories:
    """`{a, b}` or `ordered {a, b}`."""
    listed = node.children[0] if node.kind == "ordered" else node
    names: dict[str, None] = {}
    for member in listed.children:
        if (name := category_in(member)) in names:
            raise member.error(f"`{name}` is listed twice")
        names[name] = None
    if not 0 < len(names) <= limits.CATEGORIES:
        raise node.error(f"a domain needs from 1 to {limits.CATEGORIES:,} values")
    return Categories(tuple(names), ordered=node.kind == "ordered")


def declared(statement: Node) -> Domain:
    """The domain of a `feature` statement."""
    _, written, *more = statement.children
    found = domain(written)
    for part in more:
        if part.kind == "or_missing":
            found = replace(found, missing=True)
        elif isinstance(found, Grid):
            found = with_special(found, [required_number(code) for code in part.children[0].children], part)
        else:
            raise part.error("only a number has special values", "list it among the categories")
    return found


def with_special(grid: Grid, codes: Iterable[Fraction], node: Node | None = None) -> Grid:
    """The grid with these special values too. Steps at either end that are special leave the range."""
    special = {*map(decimal, grid.special), *codes}
    first, last = grid.first, grid.last
    while first in special:
        first += grid.step
    while last in special:
        last -= grid.step
    if first > last:
        raise InputError("a feature needs a value that is not special", node.place if node else None)
    low, high = grid.low if first == grid.first else first, grid.high if last == grid.last else last
    for code in special:
        checked(Grid(code, code, Fraction(1, code.denominator), code), node)
    return replace(grid, low=low, high=high, first=first, special=tuple(sorted(map(float, special))))


def domain(node: Node) -> Domain:
    if node.kind == "real":
        return _range(node.children[0], real=True)
    if node.kind == "name":
        if node.text != "bool":
            hint = did_you_mean(node.text, ["bool"]) or "write bool, {a, b}, ordered {a, b} or a range such as 0..100"
            raise node.error(f"`{node.text}` is not a domain", hint)
        return BOOL
    if node.kind == "range":
        return _range(node, real=False)
    if values := listed_numbers(node):
        return checked(grid_through(values), node)
    return categories(node)


def _range(node: Node, *, real: bool) -> Grid:
    low, high = map(required_number, node.children[:2])
    step = required_number(node.children[2]) if node.children[2] else Fraction(1)
    if low > high or step <= 0:
        raise node.error("a range runs upwards, in steps above 0")
    first = low
    if real and not node.children[2]:
        step = finest_step(low, high)
        first = math.ceil(low / step) * step
    return checked(Grid(low, max(high, first), step, first, real), node)


def finest_step(low: Fraction, high: Fraction) -> Fraction:
    """The finest power of ten, 1 at most, that is at least a millionth of the range."""
    finer = (Fraction(1, 10**digits) for digits in range(22, 0, -1))
    fits = (step for step in finer if max(-low, high, step) < step * 10**limits.GRID_DIGITS)
    return next((step for step in fits if step * 10**6 >= high - low), Fraction(1))


def listed_numbers(node: Node) -> list[Fraction]:
    """The sorted values of a domain such as `{1, 2, 5}`, and otherwise none."""
    values = [number_in(member) for member in node.children] if node.kind == "set" else []
    return [] if None in values else sorted({value for value in values if value is not None})


def checked(grid: Grid, node: Node | None) -> Grid:
    """The grid, if floats can hold each of its values exactly."""
    place = node.place if node else None
    if grid.size > limits.DOMAIN_VALUES:
        raise InputError(f"a domain may have at most {limits.DOMAIN_VALUES:,} values", place, "use a larger step")
    digits = next((d for d in range(23) if 10**d % grid.scaled[2] == 0), None)
    if digits is None or max(abs(grid.low), abs(grid.high), grid.step) * 10**digits >= 10**limits.GRID_DIGITS:
        raise InputError(f"a domain's values may have at most {limits.GRID_DIGITS} digits", place)
    return grid


def described(domain: Domain | Sort) -> str:
    """A domain as a spec would declare it."""
    if isinstance(domain, Unlisted):
        return domain.value
    if isinstance(domain, Grid):
        low = domain.low if domain.real else domain.first
        usual = finest_step(low, domain.high) if domain.real else 1
        text = f"{'real ' * domain.real}{literal_text(low)}..{literal_text(domain.high)}"
        text += "" if domain.step == usual else f" step {literal_text(domain.step)}"
    else:
        names = [*map(literal_text, domain.names[:8]), *(["…"] if domain.size > 8 else [])]
        text = "true or false" if domain.boolean else "{" + ", ".join(names) + "}"
    if domain.special:
        text += " special {" + ", ".join(literal_text(decimal(code)) for code in domain.special) + "}"
    return text + " or missing" * domain.missing
