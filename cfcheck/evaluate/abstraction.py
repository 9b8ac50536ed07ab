"""Find a world at which a formula with arrows is true, in a space too large to list.

This is abstraction refinement, guided by counterexamples. The abstraction is an arrow-free formula that the given
one implies. "Some world" becomes fresh copies of features,
and "every world" becomes the finitely many *moves* that have been learned so far. A world that satisfies the
abstraction is then judged by the evaluator. If it is spurious, the counterparts that showed this become new
moves and the world is ruled out, so the loop ends, with a witness or with a proof that there is none.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from cfcheck.evaluate import whenever
from cfcheck.evaluate.judge import Judge
from cfcheck.evaluate.unfolding import unfold
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.domains import Grid, decimal, extras, is_possible
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import bottom_up, substitute, subterms, total
from cfcheck.formula.terms import (
    FALSE,
    TRUE,
    Alone,
    And,
    Call,
    Compare,
    Const,
    If,
    Keep,
    Math,
    Modal,
    Not,
    Old,
    Or,
    Term,
    Trait,
    Var,
    Whenever,
    Would,
    number,
)
from cfcheck.formula.values import MIRRORED
from cfcheck.model.space import Space
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.search.extras import Extras, missable
from cfcheck.search.finder import finder

# The features of a point as terms, for the point itself and then for each `old` point in turn.
Stack = tuple[Mapping[int, Term], ...]
Move = tuple[tuple[int, Term], ...]


def satisfying(
    formula: Term, space: Space, judge: Judge, guess: Callable[[], Floats | None] = lambda: None
) -> Floats | None:
    """A world of `space`, which is the judge's or its steps.

    `guess` may know a world that satisfies the formula. It is asked once, if the first round has not decided.
    """
    unfolded = _with_radii(unfold(formula, judge, space.wider), judge)
    support = [space.features[index] for index in sorted(judge.depends_on(formula))]
    moves: dict[Term, dict[Move, None]] = defaultdict(dict)
    ruled_out: list[Term] = []
    while True:
        abstraction = _Abstraction(judge, moves)
        goal = build.conjunction([abstraction.of(unfolded, True, ({},)), *ruled_out])
        wider = Space((*space.features, *abstraction.copies), space.constraints) if abstraction.copies else space
        found = finder(wider, goal, None, judge).any_world()
        if found is None:
            return None
        world = found[: len(space.features)]
        frame = Frame(Points(world[None, :]))
        if judge.truth(formula, frame)[0]:
            return world
        _learn(unfolded, frame, judge, moves)
        ruled_out.append(build.negation(build.conjunction(build.has_code(f, world[f.index]) for f in support)))
        if len(ruled_out) == 1 and (guessed := guess()) is not None:
            return guessed
        if len(ruled_out) > tuning.BLIND_ROUNDS and not moves:
            raise Declined("there are too many worlds to read this formula at each, and no proof covers them at once")
        clock.progress(f"ruled out {len(ruled_out):,} kinds of world")


def _with_radii(formula: Term, judge: Judge) -> Term:
    """`distance(φ) <= d` as "not every world within d falsifies φ", which has an abstraction."""
    everything = frozenset(range(len(judge.space.features)))

    def radius(term: Term) -> Term:
        match term:
            case Would(antecedent, Not(Const(True)), closeness):
                return Would(antecedent, FALSE, closeness)
            case Compare(relation, Const() as bound, Call("distance") as call):
                return radius(Compare(MIRRORED[relation], call, bound))
            case Compare(relation, Call("distance", (("goal", goal), ("within", None))) as call, Const(limit)):
                cost = judge.closeness(call.closeness).cost
                if cost is None or relation == "=" or limit is None or isinstance(limit, bool | str):
                    return term
                inside = "<" if relation in ("<", ">=") else "<="
                here = Keep(judge.space.features, everything)
                spent = If(here, number(0), cost.term) if cost.power is None else cost.term
                near = build.conjunction([Compare(inside, spent, number(cost.budget(limit))), goal])
                moves = [_may_move(feature, goal) for feature in judge.space.features]
                is_near: Term = Not(Whenever(build.conjunction([*moves, near]), FALSE, everything))
                if judge.space.real:
                    # The distance is to the steps, so a near world between them does not show that it is small.
                    is_near = And((is_near, Compare(inside, call, term.right)))
                return is_near if relation in ("<", "<=") else build.negation(is_near)
        return term

    return bottom_up(formula, radius)


def _may_move(feature: Var, goal: Term) -> Term:
    """That the feature keeps its old value, or has one to which a search for the goal may move it."""
    named = Extras.named_in(goal)
    barred = [code for code in feature.domain.special if (feature.index, code) not in named.special]
    barred += [math.nan] * (feature.domain.missing and feature.index not in named.missing)
    is_ordinary = build.conjunction(Not(build.has_code(feature, code)) for code in barred)
    return build.disjunction([is_ordinary, Compare("=", feature, Old(feature))])


class _Abstraction:
    def __init__(self, judge: Judge, moves: Mapping[Term, Mapping[Move, None]]) -> None:
        self.judge, self.space, self.moves = judge, judge.space, moves
        self.copies: list[Var] = []

    def of(self, term: Term, value: bool, stack: Stack) -> Term:
        """A plain formula that holds, for some values of the copies, wherever `term` has this value."""
        if not term.has(Trait.MODAL | Trait.ROW):
            return _at(term if value else Not(term), stack)
        term, value = build.by_cases(term, value)
        match term:
            case And(terms) | Or(terms):
                join = build.conjunction if isinstance(term, And) else build.disjunction
                return join([self.of(part, True, stack) for part in terms])
            case Alone(body):
                return self.of(body, value, stack)
            case Old(body):
                return self.of(body, value, stack[1:])
            case Whenever(antecedent) if missable(antecedent) <= self.space.missable:
                return self._whenever(term, value, stack)
            case Would(antecedent) if missable(antecedent) <= self.space.missable:
                return self._would(term, value, stack)
        return TRUE

    def _whenever(self, term: Whenever, value: bool, stack: Stack) -> Term:
        search = finder(self.space, term.antecedent, None, self.judge)
        free = term.free - search.pinned
        lawful = self.space.linked(free)[1]
        exception = And((lawful, term.antecedent, Not(term.consequent)))
        if not value:
            return self.of(exception, True, self._copy(free, stack))
        return build.conjunction(self._every(term, stack, lambda there: self.of(exception, False, there)))

    def _would(self, arrow: Would, value: bool, stack: Stack) -> Term:
        closeness = self.judge.closeness(arrow.closeness)
        cost, antecedent = closeness.cost, arrow.antecedent
        if cost is None or not closeness.minimises_cost:
            return TRUE
        search = finder(self.space, antecedent, cost, self.judge)
        free = search.movable | (search.loose & self.judge.depends_on(arrow.consequent))
        features = [self.space.features[index] for index in sorted(free)]
        moves = [_may_move(feature, antecedent) for feature in features]
        reachable = And((build.conjunction([*moves, self.space.linked(free)[1]]), antecedent))
        # Counterparts lie on the steps if any world that satisfies the antecedent does.
        lands = build.conjunction(
            Or(
                (
                    Compare("=", f, Old(f)),
                    build.on_steps(f, f.domain),
                    *(build.has_code(f, c) for c in extras(f.domain)),
                )
            )
            for f in features
            if f.domain.real
        )
        impossible = build.conjunction(self._every(arrow, stack, lambda there: self.of(reachable, False, there)))
        if value and arrow.consequent is FALSE:
            return impossible
        here, closest = (stack[0], *stack), self._copy(free, stack)
        if not value and arrow.consequent is FALSE:
            return self.of(reachable, True, closest)

        def no_better(rival: Stack) -> Term:
            cheaper, tied = (Compare(r, _at(cost.term, rival), _at(cost.term, closest)) for r in ("<", "="))
            agrees = self.of(arrow.consequent, True, rival) if value and closeness.keeps_ties else TRUE
            beaten = build.conjunction([Not(cheaper), build.implication(tied, agrees), _at(lands, closest)])
            return build.disjunction([self.of(reachable, False, rival), build.negation(_at(lands, rival)), beaten])

        stays = build.conjunction([self.of(antecedent, True, here), self.of(arrow.consequent, value, here)])
        leaves = [self.of(antecedent, False, here), self.of(reachable, True, closest)]
        leaves += [self.of(arrow.consequent, value, closest), *self._every(arrow, stack, no_better, staying=False)]
        return build.disjunction([stays, build.conjunction(leaves), impossible if value else FALSE])

    def _copy(self, features: frozenset[int], stack: Stack) -> Stack:
        """One step on, to a world that is unknown on these features."""
        point = dict(stack[0])
        for index in sorted(features):
            feature = self.space.features[index]
            point[index] = Var(len(self.space.features) + len(self.copies), f"{feature.name}'", feature.domain)
            self.copies.append(point[index])  # type: ignore[arg-type]
        return (point, *stack)

    def _every(self, term: Term, stack: Stack, claim: Callable[[Stack], Term], staying: bool = True) -> list[Term]:
        """The claim at the world that each known move leads to."""
        moves = [*([()] if staying else []), *self.moves.get(term, ())]
        return [claim(({**stack[0], **{i: _at(value, stack) for i, value in move}}, *stack)) for move in moves]


def _at(term: Term, stack: Stack) -> Term:
    """A plain term at the stack's point. It is made total, as the point may be one that is never read."""
    return total(substitute(term, stack[0], old=lambda body: _at(body, stack[1:])))


def _learn(term: Term, frame: Frame, judge: Judge, moves: dict[Term, dict[Move, None]]) -> None:
    """Record the moves that decide each arrow and `whenever` at the frame's one point."""
    for part in subterms(term, lambda part: isinstance(part, Modal | Old) and not isinstance(part, Alone)):
        if not isinstance(part, Would | Whenever) or (
            isinstance(part, Would) and not judge.closeness(part.closeness).minimises_cost
        ):
            continue
        try:
            worlds = _deciding(part, frame, judge)
        except InputError:
            continue  # The formula guards this part here.
        for world in worlds:
            moves[part].update(dict.fromkeys(_moves(frame.points.codes[0], world, part.antecedent, judge.space)))
            if isinstance(part, Would) and part.consequent is FALSE and judge.space.has(world[None, :])[0]:
                # That some counterpart exists is often shown everywhere by one and the same world.
                movable = sorted(finder(judge.space, part.antecedent, None, judge).movable)
                moves[part][tuple((i, build.literal(judge.space.features[i], world[i])) for i in movable)] = None
            _learn(And((part.antecedent, part.consequent)), frame.step(Points(world[None, :])), judge, moves)


def _deciding(term: Would | Whenever, frame: Frame, judge: Judge) -> Floats:
    if isinstance(term, Whenever):
        worlds = whenever.exceptions(term, frame, judge, shown=True)[1]
        if len(worlds) or not term.consequent.has(Trait.MODAL):
            return worlds
        return whenever.exceptions(Whenever(term.antecedent, FALSE, term.free), frame, judge)[1]
    found = judge.closeness(term.closeness).decisive(term, frame, judge)
    holds = judge.truth(term.consequent, frame.step(found.points, found.source)) if len(found) else found.source
    return found.points.codes[np.argsort(holds, kind="stable")[:1]]


def _moves(origin: Floats, world: Floats, antecedent: Term, space: Space) -> list[Move]:
    """The move to these values and, if the antecedent speaks of `old`, the move by these steps."""
    changed = [space.features[index] for index in np.flatnonzero(~same(origin, world))]
    if not all(is_possible(feature.domain, world[feature.index]) for feature in changed):
        return []
    to_values = tuple((f.index, build.literal(f, world[f.index])) for f in changed)
    if not any(isinstance(part, Old) for part in subterms(antecedent)):
        return [to_values]

    def stepped(feature: Var) -> Term:
        domain, old, new = feature.domain, float(origin[feature.index]), float(world[feature.index])
        if not isinstance(domain, Grid) or domain.special or math.isnan(new - old):
            return build.literal(feature, new)
        moved = Math("+", (feature, number(decimal(new) - decimal(old))))
        return Math("min", (moved, number(domain.last))) if new > old else Math("max", (moved, number(domain.first)))

    return [to_values, tuple((f.index, stepped(f)) for f in changed)]
