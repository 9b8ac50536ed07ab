"""Declarations that a spec's tables suggest: likely codes, and order between columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cfcheck.explain.letters.columns import columns
from cfcheck.formula.domains import Grid, decimal
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Var
from cfcheck.spec.context import Context
from cfcheck.spec.literals import described
from cfcheck.syntax.quoting import quote_name


@dataclass(frozen=True)
class Suggestion:
    rule: str
    features: tuple[str, ...]
    message: str
    declaration: str


def suggestions(context: Context) -> Iterator[Suggestion]:
    seen = columns(context.judge)
    for feature, codes in seen.codes.items():
        listed = " and ".join(literal_text(decimal(code)) for code in codes)
        looks = "look like codes, not amounts" if len(codes) > 1 else "looks like a code, not an amount"
        domain = _without(feature, codes, float(seen.values[feature][0]), float(seen.values[feature][-1]))
        declaration = f"feature {quote_name(feature.name)} : {described(domain)}"
        yield Suggestion("likely-code", (feature.name,), f"in `{feature.name}`, {listed} {looks}", declaration)
    orders = set(seen.orders)
    strict = {pair for pair in orders if pair[::-1] not in orders}
    for low, high in seen.orders:
        if not any((low, between) in strict and (between, high) in strict for between in seen.values):
            small, large = quote_name(low.name), quote_name(high.name)
            odd = any(f.domain.missing or f.domain.special or f in seen.codes for f in (low, high))
            # A missing or special value fails every order comparison.
            declaration = f"constraint not {small} > {large}" if odd else f"constraint {small} <= {large}"
            message = f"`{low.name}` is at most `{high.name}` in every row"
            yield Suggestion("likely-relation", (low.name, high.name), message, declaration)


def _without(feature: Var, codes: tuple[float, ...], least: float, greatest: float) -> Grid:
    """The domain with these codes as special values. An end that was a code moves in to the other values."""
    domain = feature.domain
    assert isinstance(domain, Grid)
    if codes[0] < least:
        domain = replace(domain, low=decimal(least), first=decimal(least))
    if codes[-1] > greatest:
        domain = replace(domain, high=decimal(greatest))
    return replace(domain, special=tuple(sorted({*domain.special, *codes})))
