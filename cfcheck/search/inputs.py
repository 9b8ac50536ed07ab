"""What the solvers need to know about a trained model's inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from weakref import WeakKeyDictionary

import numpy as np

from cfcheck.classifiers.forms import Halfspace, Head, Network, Piecewise, Region
from cfcheck.formula.domains import Categories, Grid, decimal, encode
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import TRUE, Compare, Const, Math, Not, Predict, Score, Term, Var, output_of

OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}

_HEADS: WeakKeyDictionary[Network, dict[tuple[float, ...], Head]] = WeakKeyDictionary()


def matters(piecewise: Piecewise) -> bool:
    """Whether an input adds anything to a network."""
    return any(row is not None and row.any() for row in (piecewise.slope, piecewise.offset, piecewise.missing))


@lru_cache(maxsize=4096)
def size_of(term: Term) -> float:
    """A bound on a feature's codes. For other terms it is a generous guess, and must not be relied on."""
    sizes: dict[Term, float] = {}
    for part in sorted(subterms(term), key=lambda part: part.depth):
        inner = [sizes[child] for child in part.children]
        match part:
            case _ if isinstance(part.sort, Categories):
                size = float(part.sort.size)
            case Var(domain=Grid() as grid):
                size = math.nextafter(max(map(abs, grid.extent)), math.inf)
            case Const(Fraction() as value):
                size = abs(nearest_float(value))
            case Math("*"):
                size = math.prod(inner)
            case Math("/", (_, divisor, *_)):
                least = divisor.domain.low if isinstance(divisor, Var) and isinstance(divisor.domain, Grid) else 0
                size = inner[0] / ((sizes[divisor] if isinstance(divisor, Const) else max(float(least), 0)) or 1e-3)
            case _:
                size = sum(inner) + 1
        sizes[part] = min(size, 1e100)
    return sizes[term] * (1 if isinstance(term, Var) else 2)


def head_for(model: Network, sizes: Sequence[float]) -> Head:
    """A head that is sound for inputs up to these sizes. They are rounded up, so that few heads are made."""
    reach = tuple(2.0 ** math.frexp(size)[1] for size in sizes)
    heads = _HEADS.setdefault(model, {})
    if reach not in heads:
        if len(heads) > 1000:
            heads.clear()
        heads[reach] = model.head_within(np.array(reach))
    return heads[reach]


def as_comparison(condition: Term) -> tuple[str, Term, Term]:
    """A simplified formula as a comparison. Only right for sides that are never missing."""
    if isinstance(condition, Not):
        relation, left, right = as_comparison(condition.body)
        return OPPOSITE[relation], left, right
    return condition.parts if isinstance(condition, Compare) else ("=", condition, TRUE)


def boundary(condition: Term) -> tuple[Predict, Region] | None:
    """The network that a condition is about, and where its raw outputs then have to be."""
    relation, left, right = as_comparison(condition)
    if not (isinstance(left, Predict | Score) and isinstance(right, Const)) or right.value is None:
        return None
    use, label = output_of(left)
    if not isinstance(model := use.model, Network):
        return None
    head, regions = head_for(model, [size_of(term) for term in use.inputs]), []
    if not isinstance(right.value, Fraction) and relation in ("=", "!="):
        named, holds = encode(right.value, right.of), relation == "="
        regions = [head.label_region(other) for other in range(len(model.classes or ())) if (other == named) == holds]
    elif isinstance(right.value, Fraction) and relation[0] in "<>" and abs(right.value) < 1e300:
        code = float(right.value)
        regions = [head.score_region(label, relation, code) if decimal(code) == right.value else None]
    return (use, [part for region in regions for part in region or ()]) if regions and None not in regions else None


def only_halfspace(region: Region | None) -> Halfspace | None:
    return region[0][0] if region and len(region) == len(region[0]) == 1 else None


def rounding_edge(threshold: float) -> tuple[str, Fraction] | None:
    """The comparison that holds of the numbers whose nearest float is at most this, or None if it is infinite."""
    above = math.nextafter(threshold, math.inf)
    if math.isinf(threshold) or math.isinf(above):
        return None
    middle = (Fraction(threshold) + Fraction(above)) / 2
    return "<=" if float(middle) == threshold else "<", middle
