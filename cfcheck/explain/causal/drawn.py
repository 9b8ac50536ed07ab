"""`cause` and `responsibility` under one draw of the noise: Halpern's clauses, spelled out as arrows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from cfcheck.closeness.partial.closeness import Diagram
from cfcheck.closeness.protocol import Closeness
from cfcheck.closeness.scm.closeness import Causal
from cfcheck.closeness.scm.evidence import observation_in
from cfcheck.closeness.scm.model import CausalModel
from cfcheck.formula import build
from cfcheck.formula.domains import BOOL
from cfcheck.formula.rewrite import indicator, simplify, substitute
from cfcheck.formula.terms import FALSE, TRUE, Call, Compare, If, Keep, Math, Not, Old, Term, Trait, Var, Would, number
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, TooLarge
from cfcheck.weigh.circuit import Input, literal_settings


def features_of(cause: Term) -> list[Var]:
    parts = [observation_in(part) for part in build.conjuncts(cause)]
    if None in parts or not parts:
        raise InputError("a cause gives values to features", hint="join them with `and`, as in `x = 3 and not y`")
    return list(dict.fromkeys(part[0] for part in parts if part))


def require_plain(effect: Term) -> None:
    if effect.has(Trait.MODAL | Trait.ROW):
        raise InputError("an effect is a formula of the features, without arrows, groups or analyses")


def inside_chance(call: Call, closeness: Closeness) -> Term:
    """What the call means inside `P`. Without noise, that is what it means anywhere."""
    if not isinstance(closeness, Causal | Diagram) or not (model := closeness.model).noises:
        return call
    if call.name == "cause":
        undone, by_a_part = clauses(call, model)
        return build.conjunction([undone, build.negation(by_a_part)])
    (_, cause), (_, effect) = call.arguments
    own, arrows = features_of(cause), _Arrows(model, effect)
    others = [f for index in sorted(model.ancestors(effect.reads)) if (f := model.space.features[index]) not in own]
    shares: list[Term] = []
    for more in _subsets(others):
        clock.check()
        features = sorted([*own, *more], key=lambda feature: feature.index)
        is_least = indicator(build.negation(arrows.by_a_part(features)))
        for held, undoes in arrows.undoing(features):
            shares.append(Math("*", (number(Fraction(1, len(features) + held)), indicator(undoes), is_least)))
    value = Math("max", (number(0), *shares))
    return If(build.conjunction([cause, effect]), value, number(0))


def clauses(call: Call, model: CausalModel) -> tuple[Term, Term]:
    """That AC1 and AC2 hold, and that AC3 fails."""
    (_, cause), (_, effect) = call.arguments
    features, arrows = features_of(cause), _Arrows(model, effect)
    undone = _some(undoes for _, undoes in arrows.undoing(features))
    return build.conjunction([cause, effect, undone]), arrows.by_a_part(features)


class _Arrows:
    def __init__(self, model: CausalModel, effect: Term) -> None:
        require_plain(effect)
        self._model, self._effect, self._count = model, effect, 0
        self._ancestors = sorted(model.ancestors(effect.reads) & model.rank.keys(), key=model.rank.__getitem__)
        self._known: dict[tuple[Var, ...], list[tuple[int, Term]]] = {}

    def by_a_part(self, features: Sequence[Var]) -> Term:
        parts = [part for part in _subsets(features) if 0 < len(part) < len(features)]
        return _some(undoes for part in parts for _, undoes in self.undoing(part))

    def undoing(self, features: Sequence[Var]) -> list[tuple[int, Term]]:
        """For each set of features to hold: its size, and that some values then undo the effect."""
        if (key := tuple(features)) not in self._known:
            self._known[key] = []
            for held in self._worth_holding({feature.index for feature in features}, ()):
                self._count += math.prod(map(_choices, features))
                if self._count > tuning.SCM_CONTINGENCIES:
                    raise TooLarge(f"this needs more than {tuning.SCM_CONTINGENCIES:,} contingencies under one draw")
                self._known[key].append((len(held), _some(self._arrows(features, held))))
        return self._known[key]

    def _worth_holding(self, changed: set[int], held: tuple[Var, ...]) -> Iterator[tuple[Var, ...]]:
        """The sets that start with `held`, of features that the change reaches, which let it reach the effect too."""
        model, reached, later = self._model, set(changed), list[Var]()
        for index in self._ancestors:
            if (feature := model.space.features[index]) in held:
                later = []
            elif index not in changed and not reached.isdisjoint(model.parents[index]):
                reached.add(index)
                later.append(feature)
        if reached & self._effect.reads:
            yield held
            for feature in later:
                yield from self._worth_holding(changed, (*held, feature))

    def _arrows(self, features: Sequence[Var], held: tuple[Var, ...]) -> Iterator[Term]:
        model = self._model
        # A least cause changes each of its features, and a bool can change in only one way.
        flipped = [feature for feature in features if feature.sort == BOOL]
        fixed: list[Term] = [Compare("=", feature, Not(Old(feature))) for feature in flipped]
        fixed += [Keep(held, frozenset(feature.index for feature in held))] if held else []
        for values in literal_settings([Input.evenly(feature) for feature in features if feature not in flipped]):
            if all(simplify(substitute(model.listed[i], values)) is TRUE for i in values if i in model.listed):
                settings = (Compare("=", model.space.features[index], value) for index, value in values.items())
                yield Would(build.conjunction([*settings, *fixed]), Not(self._effect), model.name)


def _some(formulas: Iterable[Term]) -> Term:
    """Like `or`, but no operand guards the next, so that an arrow which occurs many times is read once."""
    indicators = tuple(map(indicator, formulas))
    return Compare(">", Math("max", (number(0), *indicators)), number(0)) if indicators else FALSE


def _choices(feature: Var) -> int:
    return 1 if feature.sort == BOOL else feature.domain.size


def _subsets(features: Sequence[Var]) -> Iterator[tuple[Var, ...]]:
    return (part for size in range(len(features) + 1) for part in itertools.combinations(features, size))
