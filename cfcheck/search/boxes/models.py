"""The gates for what a tree ensemble says, and for how two applications of one can differ."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from cfcheck.classifiers.ensemble import Ensemble
from cfcheck.classifiers.forms import Halfspace, Region, TreeEnsemble
from cfcheck.classifiers.heads import Argmax, Binary, Cutoff, Regression
from cfcheck.formula.domains import Categories, decimal, decode
from cfcheck.formula.rationals import nearest_float
from cfcheck.formula.terms import Compare, Const, Math, Predict, Score, Term, Var, number, output_of
from cfcheck.formula.values import RELATIONS
from cfcheck.runtime import rounding, tuning
from cfcheck.runtime.errors import Declined
from cfcheck.search.boxes import arithmetic
from cfcheck.search.boxes.gaps import least_lead
from cfcheck.search.boxes.graph import JUDGED, ORDER, ROUND, SCREEN, SUM, WITHIN, Gate, GateGraph, Sum
from cfcheck.search.boxes.orders import Facts, implied


class _Claim(NamedTuple):
    """That the class at `position` is predicted or, given a relation, that its score passes the bound."""

    position: int | None
    relation: str = ""
    bound: Fraction = Fraction(0)


def ensemble(prediction: Predict) -> TreeEnsemble:
    assert isinstance(prediction.model, TreeEnsemble)
    return prediction.model


def label(graph: GateGraph, prediction: Predict, position: int) -> int:
    assert isinstance(prediction.sort, Categories)
    if prediction.sort.size == 2 and position == 0:
        return graph.negation(label(graph, prediction, 1))
    term = Compare("=", prediction, Const(decode(position, prediction.sort), prediction.sort))
    model = ensemble(prediction)
    return _region(graph, term, prediction, model.head.label_region(position), _Claim(position))


def exceeds(graph: GateGraph, score: Term, relation: str, bound: Fraction) -> int:
    """The gate for a score's being > or >= the bound."""
    prediction, position = output_of(score)
    region = ensemble(prediction).head.score_region(position, relation, nearest_float(bound))
    claim = _Claim(position, relation, bound)
    return _region(graph, Compare(relation, score, number(bound)), prediction, region, claim)


def contest(graph: GateGraph, relation: str, left: Term, right: Term) -> int:
    """The gate for a comparison of two scores."""
    if relation == "=":
        return graph.every(contest(graph, side, left, right) for side in ("<=", ">="))
    if relation != ">":
        gate = contest(graph, ">", *((left, right) if relation == "<=" else (right, left)))
        return gate if relation == "<" else graph.negation(gate)
    screen, sums = _ahead(graph, left, right, Fraction(0))
    return graph.add(Gate(JUDGED, (graph.add(screen),), sums=sums, term=Compare(">", left, right)))


def lead(graph: GateGraph, relation: str, left: Term, right: Term, bound: Fraction) -> int:
    """The gate for `left - right` being > or >= the bound.

    A gap in scores needs one in the sums. A gap in probabilities is also hemmed in by two staircases of halfspaces.
    """
    if bound < 0:
        return graph.negation(lead(graph, ">=" if relation == ">" else ">", right, left, -bound))
    if bound == 0:
        return contest(graph, relation, left, right)
    screen, sums = _ahead(graph, left, right, bound)
    if screen.low == math.inf:
        return graph.false
    child = graph.add(screen)
    are_chances = isinstance(left, Score) and isinstance(right, Score)
    graph.lacks_stairs |= are_chances and not graph.takes_stairs
    if are_chances and graph.takes_stairs:
        levels = [(1 - bound) * step / tuning.BOX_STAIRS for step in range(tuning.BOX_STAIRS + 1)]
        low = [graph.negation(exceeds(graph, right, ">", level)) for level in levels]
        high = [exceeds(graph, left, relation, level + bound) for level in levels]
        sure = graph.some(map(graph.every, zip(low, high, strict=True)))
        possible = graph.some(map(graph.every, zip(low[1:], high[:-1], strict=True)))
        child = graph.some([sure, graph.every([possible, child])])
    needed = graph.add(screen._replace(high=-math.inf))
    term = Compare(relation, Math("-", (left, right)), number(bound))
    return graph.add(Gate(JUDGED, (graph.every([needed, child]),), sums=sums, term=term))


def _ahead(graph: GateGraph, left: Term, right: Term, gap: Fraction) -> tuple[Gate, tuple[Sum, ...]]:
    """A gate that is false where the left score cannot be the greater by this gap, and the sums that fix both."""
    (first, position), (second, other) = output_of(left), output_of(right)
    up, down = ensemble(first).head.direction(position), ensemble(second).head.direction(other)
    if up is None or down is None or not np.array_equal(up.weights, down.weights):
        raise Declined("it cannot compare these two scores")
    first, second = _applied(graph, first), _applied(graph, second)
    weights, slack = tuple(up.weights.tolist()), 2 * up.slack
    if is_one_score := position == other and first.model is second.model:
        screen = Gate(SCREEN, need=True, low=-slack, high=math.inf, sums=(Sum(first, weights, second, slack=slack),))
    else:
        screen = Gate(SCREEN, low=-math.inf, high=math.inf, sums=(Sum(first, weights, second),))
    if gap or not is_one_score:
        low = least_lead((ensemble(first), position, up), (ensemble(second), other, down), nearest_float(gap))
        screen = screen._replace(low=max(screen.low, low))
    return screen, _covering([Sum(first, weights)]) + _covering([Sum(second, weights)])


def screened(graph: GateGraph, root: int) -> int:
    """An equivalent gate in which opposite claims about two applications also bound their difference.

    Taken tree by tree, the difference is far tighter than the two bounds: what the inputs share cancels.
    """
    gates = graph.gates
    if len({total.of for gate in gates for total in gate.sums}) < 2:
        return root
    ordered = [gates[part] for part in graph.conjuncts(root) if gates[part].kind == ORDER]
    given = {(gate.variable, gate.other) for gate in ordered}

    def facts(position: int) -> Iterator[int]:
        """The sums and the sets of values that a gate requires."""
        for part in graph.conjuncts(position):
            if gates[part].kind == JUDGED:
                yield from facts(gates[part].children[0])
            elif gates[part].kind in (SUM, WITHIN):
                yield part

    def informed(screen: Gate, known: frozenset[int]) -> int:
        (total,) = screen.sums
        assert total.less is not None
        spans = (gates[part] for part in known if gates[part].kind == WITHIN and not gates[part].loose)
        orders = frozenset(implied(graph, total, Facts(given, {g.variable: (g.low, g.high) for g in spans})))
        differing = (total.of.reads ^ total.less.reads).union(*orders)
        within = frozenset(
            gates[part] for part in known if gates[part].kind == WITHIN and gates[part].variable in differing
        )
        return graph.add(screen._replace(sums=(replace(total, orders=orders, within=within),)))

    @cache
    def visit(position: int, known: frozenset[int]) -> int:
        gate = gates[position]
        if gate.kind == SCREEN:
            return informed(gate, known)
        if gate.kind == SUM:
            screens = (_screen(gate, gates[other]) for other in sorted(known) if gates[other].kind == SUM)
            return graph.every([position, *(informed(screen, known) for screen in screens if screen)])
        if not any(gates[part].sums for part in graph.below(position)):
            return position
        known |= frozenset(facts(position))
        return graph.add(gate._replace(children=tuple(visit(child, known) for child in gate.children)))

    return visit(root, frozenset())


def _screen(first: Gate, second: Gate) -> Gate | None:
    """What two sum gates imply together."""
    models = [ensemble(gate.sums[0].of) for gate in (first, second)]
    if first is second or not (twins(*models) or set(signatures(models[0])) & set(signatures(models[1]))):
        return None
    strict = twins(*models) and first.boundary == second.boundary
    if first.sums[0].weights != (-second.sums[0]).weights:
        first, second, strict = _on_one_output(first), _on_one_output(second), False
    if first.sums[0].weights < second.sums[0].weights:
        first, second = second, first
    (one,), (other,) = first.sums, second.sums
    if one.weights != (-other).weights:
        return None
    total = Sum(one.of, one.weights, other.of, slack=2 * (first.high - first.low) if strict else None)
    return Gate(SCREEN, need=strict, low=first.low + second.low, sums=(total,))


def _on_one_output(gate: Gate) -> Gate:
    """A gate that this one implies. For a forest with two classes, whose shares add up to 1, it reads the second."""
    (total,) = gate.sums
    trees = ensemble(total.of).trees
    if len(total.weights) != 2 or total.weights[0] == total.weights[1]:
        return gate
    if np.abs(trees.value[trees.column < 0].sum(axis=1) - 1).max() > rounding.SHARES:
        return gate
    first, second = total.weights
    low = (gate.low - (first + 10 * rounding.SHARES) * len(trees.roots)) / abs(second - first)
    return gate._replace(low=low, sums=(Sum(total.of, (0.0, math.copysign(1, second - first))),))


@lru_cache(maxsize=4)
def signatures(model: TreeEnsemble) -> list[bytes]:
    """Per tree, its columns and leaves level by level. Trees that two models share have equal signatures."""
    trees = model.trees
    nodes, owners = trees.roots, np.arange(len(trees.roots))
    levels = []
    while len(nodes):
        levels.append(np.column_stack([owners, nodes]))
        inner = trees.column[nodes] >= 0
        nodes = np.column_stack([trees.left[nodes], trees.right[nodes]])[inner].ravel()
        owners = owners[inner].repeat(2)
    owners, nodes = np.concatenate(levels).T
    rows = np.column_stack([trees.column[nodes], np.where(trees.column[nodes, None] < 0, trees.value[nodes], 0)])
    ends = np.cumsum(np.bincount(owners))[:-1]
    return [tree.tobytes() for tree in np.split(rows[np.argsort(owners, kind="stable")], ends)]


@lru_cache(maxsize=4)
def twins(first: TreeEnsemble, second: TreeEnsemble) -> bool:
    """Whether both have the same trees, as a model does that was loaded twice."""
    pairs = zip(vars(first.trees).values(), vars(second.trees).values(), strict=False)
    return first is second or (type(first) is type(second) and all(np.array_equal(*p, equal_nan=True) for p in pairs))


def _applied(graph: GateGraph, prediction: Predict) -> Predict:
    """The prediction with a variable for each input that is not a literal."""
    inputs = (t if isinstance(t, Var | Const) else arithmetic.variable(graph, t) for t in prediction.inputs)
    return Predict(prediction.name, prediction.model, tuple(inputs), prediction.labels)


def _region(graph: GateGraph, term: Term, prediction: Predict, region: Region | None, claim: _Claim) -> int:
    if region is None:
        raise Declined("no halfspaces describe this score")
    applied = _applied(graph, prediction)
    if (key := _threshold(graph, applied, region)) in graph.thresholds:
        return graph.thresholds[key]
    sums = []
    options = []
    for halfspaces in region:
        parts = []
        for half in halfspaces:
            sums.append(Sum(applied, tuple((half.weights + 0.0).tolist())))
            bound = half.bound - float(half.weights @ ensemble(prediction).trees.base)
            sign = 1 if sums[-1].weights > (-sums[-1]).weights else -1
            boundary = claim.relation and claim, sign * half.bound, half.slack
            gate = Gate(SUM, low=bound - half.slack, high=bound + half.slack, sums=(sums[-1],), boundary=boundary)
            parts.append(graph.add(gate._replace(need=_tie(ensemble(prediction), half, claim))))
        options.append(graph.every(parts))
    child = graph.some(options)
    if child in (graph.true, graph.false):
        return child
    judged = graph.add(Gate(JUDGED, (child,), sums=_covering(sums), term=term))
    if key is not None:
        *same, sign = key
        graph.thresholds[key], graph.thresholds[*same, -sign] = judged, graph.negation(judged)
    return judged


def _threshold(graph: GateGraph, applied: Predict, region: Region) -> tuple[Any, ...] | None:
    """For a claim that is one exact threshold on the library's own sum: a key that equal claims share, and its side.

    So a label and the score that decides it are one gate, as are the labels of a model and of its copy.
    """
    model = ensemble(applied)
    head = model.head.inner if isinstance(model.head, Cutoff) else model.head
    if not (isinstance(model, Ensemble) and isinstance(head, Binary | Regression)) or head.fuzz:
        return None
    if len(region) != 1 or len(region[0]) != 1 or len(region[0][0].weights) != 1:
        return None
    copies = (key[0] for key in graph.thresholds if key and key[0].single == model.single and twins(key[0], model))
    sign = float(region[0][0].weights[0])
    return next(copies, model), applied.inputs, sign * region[0][0].bound, sign


def _tie(model: TreeEnsemble, half: Halfspace, claim: _Claim) -> int:
    """1 or -1 if the halfspace holds or fails where round leaves add up to its very bound, and 0 if that is not known.

    Forests meet such ties at every turn, far too often to ask the model each time.
    """
    if not isinstance(model, Ensemble) or model.single or model.trees.base.any() or half.slack * ROUND > 2**-10:
        return 0
    head, read = model.head, np.flatnonzero(half.weights)
    if isinstance(head, Argmax) and not claim.relation:
        return 1 if claim.position == read[0] else -1
    if len(read) > 1 or abs(half.weights[read[0]]) != 1 or (len(half.weights) > 2 and not claim.relation):
        return 0
    raw = half.weights[None, :] * round(half.bound * ROUND) / ROUND
    if not claim.relation:
        return 1 if head.decide(raw)[0] == claim.position else -1
    score = head.decide(raw)[0] if claim.position is None else head.scores(raw)[0, claim.position]
    return 1 if RELATIONS[claim.relation](decimal(float(score)), claim.bound) else -1


def _covering(sums: Iterable[Sum]) -> tuple[Sum, ...]:
    """These sums of one application, and if they leave out some trees, another that has those."""
    given = tuple(dict.fromkeys(sums))
    unread = ~np.array([total.weights for total in given]).any(axis=0)
    trees = ensemble(given[0].of).trees
    if unread.any():
        adds = np.logical_or.reduceat(trees.value != 0, trees.roots)
        if (adds[:, unread].any(axis=1) & ~adds[:, ~unread].any(axis=1)).any():
            return *given, Sum(given[0].of, tuple(unread.astype(float).tolist()))
    return given
