"""Tries a principle's instances in one model. The evaluator reads them, so any closeness can be tried."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, product
from random import Random

import numpy as np

from cfcheck.evaluate.evaluator import Evaluator
from cfcheck.formula.arrays import Index, Mask
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import bottom_up, subterms
from cfcheck.formula.terms import And, Or, Term, Trait, Var, Would
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, OutOfTime, TooLarge, Undecided

_COMPOUNDS, _MOST_REMEMBERED = 16, 4_096


@dataclass
class Trial:
    """Of the `planned` instances, `held` were true at every world, and `rejections` count the unreadable by cause.

    `failure` fills the letters so that the principle is false at the world in position `world`. It ends the trial.
    """

    planned: int
    held: int = 0
    rejections: Counter[str] = field(default_factory=Counter)
    failure: Mapping[str, Term] | None = None
    world: int = 0

    @property
    def untried(self) -> int:
        return self.planned - self.held - self.rejections.total() - (self.failure is not None)


class _CounterpartCache:
    """Worlds, with their counterparts for each antecedent so far. Instances are many, and antecedents few."""

    def __init__(self, frame: Frame, judge: Evaluator) -> None:
        self.frame, self._judge = frame, judge
        self._counterparts: dict[Term, tuple[Index, _CounterpartCache] | None] = {}

    def truth(self, formula: Term) -> Mask:
        for part in subterms(formula, lambda term: isinstance(term, Would) or not term.has(Trait.ARROW)):
            if isinstance(part, Would) and part not in self.frame.known:
                # An arrow that some world rejects is left to the evaluator, since the formula may guard it there.
                with suppress(InputError, TooLarge):
                    self._settle(part)
        return self._judge.truth(formula, self.frame)

    def _settle(self, arrow: Would) -> None:
        if arrow.antecedent not in self._counterparts:
            self._counterparts[arrow.antecedent] = None
            found = self._judge.closeness(arrow.closeness).counterparts(arrow.antecedent, self.frame, self._judge)
            if 0 < len(found) <= _MOST_REMEMBERED:
                there = _CounterpartCache(self.frame.step(found.points, found.source), self._judge)
                self._counterparts[arrow.antecedent] = found.source, there
        if remembered := self._counterparts[arrow.antecedent]:
            source, there = remembered
            holds = np.ones(len(self.frame), dtype=np.bool_)
            holds[source[~there.truth(arrow.consequent)]] = False
            self.frame.known[arrow] = holds


class Bench:
    def __init__(self, judge: Evaluator, closeness: str, worlds: Points, atoms: Sequence[Term]) -> None:
        self._judge, self._closeness, self._atoms = judge, closeness, atoms
        self._memory = _CounterpartCache(Frame(worlds), judge)

    def trial(self, principle: Term) -> Trial:
        """Stops, with what it has covered, when the time runs out."""
        letters = [part.name for part in subterms(principle) if isinstance(part, Var)]
        fillings = list(dict.fromkeys(self._fillings(len(letters))))
        trial = Trial(len(fillings))
        with suppress(OutOfTime):
            for terms in fillings:
                clock.check()
                filling = dict(zip(letters, terms, strict=True))
                try:
                    failing = self._failing(self._instance(principle, filling))
                except OutOfTime:
                    raise
                except (InputError, Undecided) as error:
                    trial.rejections[error.reason] += 1
                    continue
                if failing is not None:
                    trial.failure, trial.world = filling, failing
                    break
                trial.held += 1
        return trial

    def _fillings(self, letters: int) -> Iterator[tuple[Term, ...]]:
        random, atoms = Random(0), self._atoms
        every = list(product(atoms, repeat=letters))
        every = every if len(every) <= tuning.INSTANCES_ATOMIC else random.sample(every, tuning.INSTANCES_ATOMIC)
        yield from sorted(every, key=_priority)
        # Ties, above all, tend to need an antecedent that can be met in several ways.
        pairs = list(combinations(atoms, 2))
        compounds = [*map(Or, pairs), *(And(pair) for pair in pairs if pair[0].reads != pair[1].reads)]
        compounds = random.sample(compounds, min(len(compounds), _COMPOUNDS))
        for _ in range(tuning.INSTANCES_COMPOUND if compounds and letters else 0):
            filling = [random.choice(random.choice([atoms, compounds])) for _ in range(letters)]
            filling[random.randrange(letters)] = random.choice(compounds)
            yield tuple(filling)

    def _instance(self, principle: Term, filling: Mapping[str, Term]) -> Term:
        def filled(part: Term) -> Term:
            if isinstance(part, Would):
                return Would(part.antecedent, part.consequent, self._closeness)
            return filling[part.name] if isinstance(part, Var) else part

        return bottom_up(principle, filled)

    def _failing(self, instance: Term) -> int | None:
        judge = self._judge
        if not judge.closeness(self._closeness).nests_antecedents and any(
            isinstance(part, Would) and part.antecedent.has(Trait.ARROW) for part in subterms(instance)
        ):
            raise InputError("under this closeness, an antecedent cannot hold an arrow")
        failing = np.flatnonzero(~self._memory.truth(instance))[:1]
        if len(failing) and judge.truth(instance, Frame(self._memory.frame.points.take(failing)))[0]:
            raise Undecided("a failure did not survive its replay")
        return int(failing[0]) if len(failing) else None


def _priority(filling: tuple[Term, ...]) -> tuple[int, int]:
    """What needs no search through a trained model comes first, then what is easiest to read: distinct subjects."""
    return sum(atom.has(Trait.TRAINED) for atom in filling), -len({atom.reads for atom in filling})
