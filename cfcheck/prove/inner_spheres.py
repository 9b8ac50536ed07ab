"""Tells the solver that guesses conditionals about the innermost spheres, when its guesses keep failing.

A failed guess teaches one clause, and a hard formula needs exponentially many. Most of them say that one of
the first spheres cannot be filled, which a copy of the letters per conditional says once and for all. Every
real model satisfies what is added here, so it only ever prunes.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from cfcheck.prove.gates import NO, YES, Gates
from cfcheck.runtime import clock, tuning

# The literals of each conditional's antecedent and consequent at one world.
Parts = list[tuple[int, int]]


class _Sphere(NamedTuple):
    """Per conditional, whether its antecedent holds somewhere strictly inside the sphere, and anywhere in it."""

    inside: list[int]
    within: list[int]


class InnerSpheres:
    """`top` guesses the `conditionals`, whose antecedents and consequents are literals of `below`."""

    def __init__(self, top: Gates, below: Gates, conditionals: Mapping[tuple[int, int], int], ties: bool) -> None:
        self._top, self._below, self._ties = top, below, ties
        self._parts, self._truths = list(conditionals), list(conditionals.values())
        self._steps = self._unroll()
        self._price = 2 * len(conditionals)

    def is_due(self, wasted: int) -> bool:
        """Whether failed guesses, counted in literals learnt, have cost about as much as the next step will."""
        return wasted > self._price * tuning.PROVER_PATIENCE

    def step(self) -> None:
        self._price = next(self._steps)

    def _unroll(self) -> Iterator[int]:
        """Describe one sphere after another, and pause at each price. Spheres that touch nothing new are skipped."""
        top, truths = self._top, self._truths
        copied = len(truths) * self._below.size
        price = max(len(truths) ** 2, copied // 4)
        sphere = _Sphere([NO] * len(truths), [top.variable() for _ in truths])
        self._open(sphere)
        yield price
        while copied > tuning.PROVER_COPIED_GATES:
            yield (price := 4 * price)
        witnesses = [self._world() for _ in truths]
        for index, truth in enumerate(truths):
            top.require([truth, -witnesses[index][index][1]])
        while True:
            for index, witness in enumerate(witnesses):
                top.require([-sphere.within[index], witness[index][0]])
                self._place(witness, sphere.within[index], sphere)
            yield (price := 4 * price)
            sphere = _Sphere(sphere.within, [top.variable() for _ in truths])
            self._open(sphere)

    def _open(self, sphere: _Sphere) -> None:
        """While a false conditional lacks its counterexample, some world here touches a new antecedent."""
        top, world, exists = self._top, self._world(), self._top.variable()
        for truth, inside, within in zip(self._truths, *sphere, strict=True):
            top.require([truth, inside, exists])
            top.require([-inside, within])
        top.require([-exists, *(top.all([a, -inside]) for (a, _), inside in zip(world, sphere.inside, strict=True))])
        self._place(world, exists, sphere)

    def _place(self, world: Parts, present: int, sphere: _Sphere) -> None:
        require = self._top.require
        clock.check()
        for (antecedent, consequent), truth, inside, within in zip(world, self._truths, *sphere, strict=True):
            require((-present, -antecedent, within))
            require((-present, -antecedent, inside, -truth, consequent))
            if not self._ties:
                require((-present, -antecedent, inside, truth, -consequent))

    def _world(self) -> Parts:
        """A fresh copy of the conditionals' parts, in which any nested conditional is just another letter."""

        @cache
        def copy(literal: int) -> int:
            if literal < 0:
                return -copy(-literal)
            if inputs := self._below.inputs.get(literal):
                return self._top.all([copy(part) for part in inputs])
            return YES if literal == YES else self._top.variable()

        clock.check()
        return [(copy(antecedent), copy(consequent)) for antecedent, consequent in self._parts]
