"""The worlds at which a model's library rejects its input.

An engine sees only the model's form, which has some answer everywhere. So a proof counts only if it met no such world.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from cfcheck.classifiers.forms import Classifier
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL, Categories, Grid, decode
from cfcheck.formula.rewrite import reaching, simplify, subterms
from cfcheck.formula.terms import FALSE, Compare, Const, Modal, Old, Predict, Term, Trait, Var, number
from cfcheck.search.inputs import rounding_edge


def refusal(term: Term, strays: Collection[int] = ()) -> Term:
    """True where reading the term, outside its modal parts and `old`, gives a model a value that it rejects.

    The features in `strays` may have any value, and the others only those of their domains.
    """

    def at(node: Term) -> Term | None:
        if not isinstance(node, Predict):
            return FALSE if isinstance(node, Modal | Old) else None
        refused = node.model.refused if isinstance(node.model, Classifier) else ()
        own = (_within(node.inputs[column], after, last, strays) for column, after, last in refused)
        return build.disjunction([*(reaching(part, at, Trait.TRAINED) for part in node.inputs), *own])

    return simplify(reaching(term, at, Trait.TRAINED))


def _within(term: Term, after: float, last: float, strays: Collection[int]) -> Term:
    """That the term's code is above one end and at most the other or, if those are NaN, that it is missing."""
    if math.isnan(after):
        may_lack = any(_may_lack(part, strays) for part in subterms(term))
        return Compare("=", term, Const(None, term.sort)) if may_lack else FALSE
    first = math.nextafter(after, math.inf)
    if isinstance(term.sort, Categories):
        literals = (Const(decode(code, term.sort), term.sort) for code in term.sort.between(first, last))
        return build.disjunction(Compare("=", term, literal) for literal in literals)
    if isinstance(term, Var) and isinstance(grid := term.domain, Grid) and term.index not in strays:
        meets_range = first <= grid.ends[1] and grid.ends[0] <= last
        is_special = any(first <= code <= last for code in grid.special)
        if not (is_special or (meets_range if grid.real else grid.between(first, last))):
            return FALSE
    above, below = (
        Compare(edge[0], term, number(edge[1])) if (edge := rounding_edge(end)) else Const(end > 0, BOOL)
        for end in (after, last)
    )
    is_present = build.negation(Compare("=", term, Const(None, term.sort)))
    return build.conjunction([build.negation(above), below, is_present])


def _may_lack(part: Term, strays: Collection[int]) -> bool:
    if isinstance(part, Var):
        return part.domain.missing or part.index in strays
    return isinstance(part, Const) and part.value is None
