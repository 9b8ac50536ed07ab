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
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.rewrite import bottom_up, subterms
from cfcheck.formula.terms import And, Or, Term, Trait, Var, Would
from cfcheck.runtime import clock
from cfcheck.runtime.errors import InputError, OutOfTime, Undecided

# Every way to put atoms for the letters is tried up to this many. Some instances with compounds follow.
MOST_ATOMIC, MOST_COMPOUND = 1_000, 300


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


class Bench:
    def __init__(self, judge: Evaluator, closeness: str, worlds: Points, atoms: Sequence[Term]) -> None:
        self._judge, self._closeness, self._atoms = judge, closeness, atoms
        # The frame remembers each arrow, and most recur across instances and principles.
        self._frame = Frame(worlds)
        self._attempted: set[Term] = set()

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
                    reason = error.reason if isinstance(error, Undecided) else error.diagnostics[0].message
                    trial.rejections[reason] += 1
                    continue
                if failing is not None:
                    trial.failure, trial.world = filling, failing
                    break
                trial.held += 1
        return trial

    def _fillings(self, letters: int) -> Iterator[tuple[Term, ...]]:
        random, atoms = Random(0), self._atoms
        every = list(product(atoms, repeat=letters))
        every = every if len(every) <= MOST_ATOMIC else random.sample(every, MOST_ATOMIC)
        # A failure is easiest to read when its letters stand for different things.
        yield from sorted(every, key=lambda filling: -len({atom.reads for atom in filling}))
        # Ties, above all, tend to need an antecedent that can be met in several ways.
        pairs = list(combinations(atoms, 2))
        compounds = [*map(Or, pairs), *(And(pair) for pair in pairs if pair[0].reads != pair[1].reads)]
        for _ in range(MOST_COMPOUND if compounds and letters else 0):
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
        for part in subterms(instance, lambda term: isinstance(term, Would)):
            if isinstance(part, Would) and part not in self._attempted:
                self._attempted.add(part)
                # If some world rejects the arrow, the instance may still guard it there.
                with suppress(InputError, Undecided):
                    judge.truth(part, self._frame)
        failing = np.flatnonzero(~judge.truth(instance, self._frame))[:1]
        if len(failing) and judge.truth(instance, Frame(self._frame.points.take(failing)))[0]:
            raise Undecided("a failure did not survive its replay")
        return int(failing[0]) if len(failing) else None
