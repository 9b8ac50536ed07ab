"""A goal about a network at several inputs, in cases where it is plain how the inputs differ.

Bounds on a difference are far tighter once its sign is known, and a case need hold only the inputs that it is about.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

from cfcheck.classifiers.forms import Network
from cfcheck.formula import build
from cfcheck.formula.rewrite import simplify, substitute, subterms
from cfcheck.formula.terms import FALSE, Or, Predict, Term, Trait
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import InputError
from cfcheck.search.moves import Moves


def cases(moves: Moves) -> Iterator[Moves]:
    """Questions whose worlds together are this one's."""
    waiting, spare = [moves.problem.goal], tuning.MILP_CASES
    while waiting:
        goal = waiting.pop(0)
        if (parts := _split(moves, goal)) is not None and len(parts) <= spare:
            waiting += [part for part in parts if part is not FALSE]
            spare -= len(parts)
        else:
            yield replace(moves, problem=replace(moves.problem, goal=goal))


def _split(moves: Moves, goal: Term) -> list[Term] | None:
    uses = [
        part
        for part in subterms(goal)
        if isinstance(part, Predict) and part.reads and isinstance(part.model, Network) and part.model.layers
    ]
    if len(uses) < 2:
        return None
    pairs = (zip(a.inputs, b.inputs, strict=True) for a, b in combinations(uses, 2) if a.model is b.model)
    differing = {index for pair in pairs for a, b in pair if a is not b for index in a.reads | b.reads}
    for index in sorted(differing - moves.problem.real):
        if len(positions := moves.positions(index)) <= tuning.MILP_CASE_VALUES:
            feature, codes = moves.problem.features[index], moves.choices(index, positions).tolist()
            try:
                pinned = [simplify(substitute(goal, {index: build.literal(feature, code)})) for code in codes]
            except InputError:
                continue  # The model refuses a value, which the goal's own guards keep from it.
            return [
                build.conjunction([build.has_code(feature, c), part]) for c, part in zip(codes, pinned, strict=True)
            ]
    parts = build.required(goal)
    for i, part in enumerate(parts):
        if isinstance(part, Or) and part.has(Trait.TRAINED):
            return [build.conjunction([*parts[:i], way, *parts[i + 1 :]]) for way in part.terms]
    return None
