"""One probability or mean of a large group, as a ratio of two sums whose bounds narrow."""

from __future__ import annotations

import math
from fractions import Fraction
from statistics import NormalDist

import numpy as np

from cfcheck.closeness.scm import soundness
from cfcheck.closeness.scm.population import Generated
from cfcheck.evaluate import derived
from cfcheck.evaluate.drawing import drawing_only_values
from cfcheck.evaluate.everything import Everything
from cfcheck.evaluate.judge import Judge
from cfcheck.formula import build
from cfcheck.formula.bounds import Bounds
from cfcheck.formula.domains import BOOL
from cfcheck.formula.intervals import between
from cfcheck.formula.terms import Average, Chance, Had, Math, Modal, Observe, Old, Term, Trait, Would, number
from cfcheck.model.groups import Population
from cfcheck.runtime import tuning
from cfcheck.runtime.errors import Declined, InputError
from cfcheck.weigh.circuit import Circuit, Input
from cfcheck.weigh.intervals.sums import Sums
from cfcheck.weigh.total import require_no_fault


class Bracket:
    """A chance is `yes / (yes + no)`, which rises with one sum and falls with the other. A mean is `total / weight`."""

    def __init__(self, statistic: Chance | Average, group: Population, judge: Judge) -> None:
        group.require_weights()
        self._is_chance = isinstance(statistic, Chance)
        given, body = (statistic.given, statistic.body) if isinstance(statistic, Chance) else _ends(statistic.path)
        circuit, given, body, weight = _plain(given, body, group, judge)
        if self._is_chance:
            self.sums = Sums(
                circuit, [(build.conjunction([given, case]), weight) for case in (body, build.negation(body))]
            )
        else:
            self.sums = Sums(
                circuit, [(given, body if weight is number(1) else Math("*", (body, weight))), (given, weight)]
            )

    def bounds(self) -> Bounds | None:
        """None while there are none, or the condition may have no weight."""
        if not np.isfinite(self.sums.bounds).all():
            return None
        (low, high), (least, most) = ([Fraction(end) for end in ends] for ends in self.sums.bounds.tolist())
        least = max(least, Fraction(0))
        if most <= 0 and not (self._is_chance and high > 0):
            raise InputError("this is conditioned on something of weight 0")
        if not self._is_chance:
            return between(low / least, low / most, high / least, high / most) if least else None
        low = max(low, Fraction(0))
        if not low + least and not self.sums.met:
            return None
        return between(low / (low + most) if most else Fraction(1), high / (high + least) if high else Fraction(0))

    def sampled(self, risk: float) -> tuple[float, Bounds] | None:
        """An estimate, and an interval that misses the truth about as often as `risk`. None if few draws count."""
        total, weight = self.sums.sample(tuning.INTERVAL_SAMPLES).T
        weight = total + weight if self._is_chance else weight
        if np.count_nonzero(weight) < 30 or not np.isfinite(total).all():
            return None
        value, z = float(total.sum() / weight.sum()), NormalDist().inv_cdf(1 - risk / 2)
        middle, variance = value, float(np.square(total - value * weight).sum() / weight.sum() ** 2)
        if self._is_chance:
            # Wilson's interval, which keeps a width where no draw was a hit.
            pull = z * z * float(np.square(weight).sum() / weight.sum() ** 2)
            middle, variance = (value + pull / 2) / (1 + pull), (variance + (pull / 2 / z) ** 2) / (1 + pull) ** 2
        return value, between(*(Fraction(middle + side * z * math.sqrt(variance)) for side in (-1, 1)))


def _ends(path: Term) -> tuple[Term, Term]:
    """The condition and the number at the end of a mean's path, as they read at its start."""
    if isinstance(path, Would):
        given, body = _ends(path.consequent)
        return Would(path.antecedent, given, path.closeness), Had(path.antecedent, body, path.closeness)
    assert isinstance(path, Observe)
    return drawing_only_values(path.given), drawing_only_values(path.body)


def _plain(given: Term, body: Term, group: Population, judge: Judge) -> tuple[Circuit, Term, Term, Term]:
    """Independent inputs, and over them the condition, the body and a setting's weight. None of them can fail."""
    match group:
        case derived.Filtered():
            return _plain(build.conjunction([derived.alone(group.condition), given]), body, group.base, judge)
        case derived.Moved():
            given, body = (_after(group.antecedent, term, group.closeness) for term in (given, body))
            return _plain(given, body, group.base, judge)
        case Everything():
            space, given, body = group.space.steps, group.steps.plain(given), group.steps.plain(body)
            weight = space.measure or number(1)
            require_no_fault([*space.constraints, given], [weight], space.features, read=body)
            return (
                Circuit({f.index: Input.evenly(f) for f in space.features}, {}, space.constraints),
                given,
                body,
                weight,
            )
        case Generated():
            steps, worlds = Everything(judge, (), None).steps, group.worlds()

            def own(term: Term) -> Term:
                """With only the arrows that the SCM draws."""
                if isinstance(term, Would | Had) and term.closeness == group.model.name:
                    return term
                if isinstance(term, Modal):
                    return steps.plain(term)
                return term.map(own) if term.has(Trait.MODAL) and not isinstance(term, Old) else term

            known = [part for part in build.conjuncts(given) if not part.has(Trait.MODAL | Trait.ROW)]
            given = worlds.drawn(own(given))
            body = worlds.drawn(own(body), given)
            soundness.require_no_fault(worlds)
            soundness.require_fixed(worlds, worlds.circuit([given], [body]), [body], known)
            return worlds.circuit([]), given, body, number(1)
    raise Declined("this group is not made of independent inputs")


def _after(antecedent: Term, term: Term, closeness: str) -> Term:
    return (Would if term.sort == BOOL else Had)(antecedent, term, closeness)
