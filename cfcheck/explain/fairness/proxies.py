"""Short formulas that nearly define a property: its proxies (section 5.2).

The search is greedy, so a better formula may exist. The precision and recall of those it finds are exact.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfcheck.evaluate.analysis import Finding, Formula, Site, analysis, whole
from cfcheck.explain.fairness.definitions import labelled, one_of
from cfcheck.explain.regions import has_order
from cfcheck.formula.arrays import Floats, Index, Mask
from cfcheck.formula.domains import decode
from cfcheck.formula.printer import literal_text
from cfcheck.formula.terms import Var
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError
from cfcheck.syntax.quoting import quote_name

# A test names at most this many categories, and a formula grows only if its correlation gains this much.
_NAMED = 3
_GAIN = 0.02


@dataclass(frozen=True)
class Proxy:
    """`correlation` is the geometric mean of precision and recall, each corrected for chance (Matthews's)."""

    formula: str
    features: tuple[str, ...]
    precision: Fraction
    recall: Fraction
    correlation: float


@dataclass(frozen=True)
class Proxies(Finding):
    property: str
    share: Fraction
    ranked: tuple[Proxy, ...]

    def count(self) -> int:
        return len(self.ranked)


@dataclass(frozen=True, eq=False)
class _Formula:
    """Tests of distinct features, all joined by one connective, and the members of whom that is true."""

    tests: dict[Var, str]
    connective: str
    true: Mask
    correlation: float


@analysis(of_group=True)
def proxies(
    site: Site,
    property: Formula,
    by: tuple[Var, ...] = (),
    length: Fraction = Fraction(2),
    limit: Fraction = Fraction(5),
) -> Proxies:
    """Short formulas that nearly define a property in the group, with their precision and recall."""
    longest, most = whole(length, "length"), whole(limit, "limit")
    site.population.require_weights()
    features, sample, has = labelled(site, property, by)
    text = site.text(property)

    def weight(chosen: Mask) -> Fraction:
        return sample.weights.take(np.flatnonzero(chosen)).total()

    inside, outside = weight(has), weight(~has)
    if not inside or not outside:
        raise InputError(f"`{text}` is true of {'all' if inside else 'none'} of the group, so it has no proxy")
    search = _GreedySearch(sample.points.codes, features, has, sample.weights.floats())
    best: dict[frozenset[Var], _Formula] = {}
    for formula in sorted(search.formulas(longest), key=lambda found: (-found.correlation, len(found.tests))):
        best.setdefault(frozenset(formula.tests), formula)

    def measured(formula: _Formula) -> Proxy:
        both, names = weight(formula.true & has), tuple(feature.name for feature in formula.tests)
        written = f" {formula.connective} ".join(formula.tests.values())
        return Proxy(written, names, both / weight(formula.true), both / inside, formula.correlation)

    return Proxies(text, inside / (inside + outside), tuple(map(measured, list(best.values())[:most])))


class _GreedySearch:
    def __init__(self, codes: Floats, features: Sequence[Var], has: Mask, weights: Floats) -> None:
        self.columns = {feature: np.unique(codes[:, feature.index], return_inverse=True) for feature in features}
        # Each member's share of the weight, and that share again if the member has the property.
        self.weights = np.array([weights, weights * has]) / weights.sum()
        self.rate = float(self.weights[1].sum())

    def formulas(self, length: int) -> Iterator[_Formula]:
        """Each feature's best test, and its best extensions that beat all their parts."""
        nothing = _Formula({}, "and", np.ones(self.weights.shape[1], dtype=np.bool_), 0.0)
        singles = {feature: found for feature in self.columns if (found := self.extended(nothing, "and", feature))}
        for formula in singles.values():
            yield formula
            for _ in range(length - 1):
                longer = [
                    found
                    for feature, single in singles.items()
                    for connective in (("and", "or") if len(formula.tests) == 1 else (formula.connective,))
                    if feature not in formula.tests
                    and (found := self.extended(formula, connective, feature))
                    and found.correlation >= max(formula.correlation, single.correlation) + _GAIN
                ]
                if not longer:
                    break
                yield (formula := max(longer, key=lambda found: found.correlation))

    def extended(self, formula: _Formula, connective: str, feature: Var) -> _Formula | None:
        """The formula with the test of one more feature that does most for its correlation."""
        clock.check()
        values, kind = self.columns[feature]
        open_ = formula.true if connective == "and" else ~formula.true
        sums = np.array([np.bincount(kind, row * open_, len(values)) for row in self.weights], dtype=float)
        settled = (self.weights @ formula.true)[:, None] * (connective == "or")
        best = None
        for order, most, relation in _orders(feature, values, sums):
            listed = np.cumsum(sums[:, order[:most]], axis=1)
            passing = sums.sum(axis=1, keepdims=True) - listed if relation == "not" else listed
            scores = self._correlations(*(settled + passing))
            if len(scores) and scores.max() > (1e-9 if best is None else best[0] + 1e-12):
                best = float(scores.max()), order[: scores.argmax() + 1], relation
        if best is None:
            return None
        score, chosen, relation = best
        passes = np.isin(np.arange(len(values)), chosen, invert=relation == "not")[kind]
        true = formula.true & passes if connective == "and" else formula.true | passes
        return _Formula(formula.tests | {feature: _test(feature, values, chosen, relation)}, connective, true, score)

    def _correlations(self, chosen: Floats, both: Floats) -> Floats:
        """Of formulas that are true of a share `chosen` of the weight, and with the property of a share `both`."""
        spread = chosen * (1 - chosen) * self.rate * (1 - self.rate)
        return np.where(spread > 1e-15, (both - chosen * self.rate) / np.sqrt(np.maximum(spread, 1e-15)), 0.0)


def _orders(feature: Var, values: Floats, sums: Floats) -> Iterator[tuple[Index, int, str]]:
    """Orders of the values whose beginnings, up to some length, are the candidate tests."""
    if has_order(feature.domain):
        present = np.flatnonzero(~np.isnan(values))
        yield present, len(present), "<="
        yield present[::-1], len(present), ">="
        yield np.flatnonzero(np.isnan(values)), 1, "in"
        return
    excess = sums[1] - sums[0] * sums[1].sum() / max(sums[0].sum(), 1e-300)
    for key in (sums[1] / np.maximum(sums[0], 1e-300), excess):
        order = np.argsort(key, kind="stable")
        order = order[sums[0, order] > 0]
        yield order[::-1], _NAMED, "in"
        yield order, _NAMED, "not"


def _test(feature: Var, values: Floats, chosen: Index, relation: str) -> str:
    relation = "!=" if relation == "not" and len(chosen) == 1 else relation
    if relation in ("<=", ">=", "!="):
        return f"{quote_name(feature.name)} {relation} {literal_text(decode(float(values[chosen[-1]]), feature.sort))}"
    listed = one_of(feature, np.sort(values[chosen]).tolist(), values)
    return listed if relation == "in" else f"not {listed}"
