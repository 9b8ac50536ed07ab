"""Merges the values of a feature that no comparison with a literal and no tree threshold tells apart."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from cfcheck.classifiers.forms import TreeEnsemble
from cfcheck.formula.domains import Grid
from cfcheck.formula.rationals import Rationals
from cfcheck.formula.rewrite import subterms
from cfcheck.formula.terms import And, Compare, Const, Predict, Term, Var
from cfcheck.weigh.circuit import Input


def merged_inputs(terms: Iterable[Term], features: Iterable[Var]) -> dict[int, Input]:
    """For each feature, the first value of each stretch on which the terms agree, weighted by its length."""
    starts: dict[Var, set[int] | None] = {feature: {0} for feature in features}
    for node in subterms(And(tuple(terms))):
        for place, child in enumerate(node.children):
            if isinstance(child, Var) and (known := starts.get(child)) is not None:
                cuts = _cuts(node, place, child)
                starts[child] = None if cuts is None else known.union(cuts)
    return {feature.index: _stretches(feature, cuts) for feature, cuts in starts.items()}


def _cuts(node: Term, place: int, feature: Var) -> Iterable[int] | None:
    """The positions at which this use of a feature may see a change. None means at any."""
    domain = feature.domain
    if isinstance(node, Compare) and isinstance(other := node.children[1 - place], Const) and isinstance(domain, Grid):
        if not isinstance(other.value, Fraction):
            return []
        position = (other.value - domain.first) / domain.step
        below, above = math.ceil(position), math.floor(position) + 1
        relation = node.relation
        return [below, above] if relation == "=" else [below if (relation in ("<", ">=")) == (place == 0) else above]
    if isinstance(node, Predict) and isinstance(node.model, TreeEnsemble):
        trees = node.model.trees
        tests = trees.column == place
        if (trees.subset[tests] < 0).all():
            return (len(domain.between(-math.inf, cut)) for cut in np.unique(trees.threshold[tests]).tolist())
    return None


def _stretches(feature: Var, starts: set[int] | None) -> Input:
    if starts is None:
        return Input.evenly(feature.domain)
    first = np.array(sorted(start for start in starts if 0 <= start < feature.domain.size))
    return Input(feature.domain.at(first), Rationals.whole(np.diff(first, append=feature.domain.size)))
