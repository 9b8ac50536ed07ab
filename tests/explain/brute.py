"""The explanations by their definitions, over a list of every world. It builds on the naive evaluator alone."""

import functools
import itertools
import math
from fractions import Fraction

from tests import naive
from tests.random_specs import RandomSpec

APPROVED = ("approved",)


def subsets(names):
    return [frozenset(chosen) for size in range(len(names) + 1) for chosen in itertools.combinations(names, size)]


def minimal(sets):
    sets = set(sets)
    return {one for one in sets if not any(other < one for other in sets)}


@functools.cache
def random_spec(seed):
    return RandomSpec(seed)


class Case:
    """A random spec, one of its rows, a goal and perhaps a distance."""

    def __init__(self, seed, arrows=True):
        self.random = random = random_spec(seed // 4)
        random.rng.seed(seed)
        self.rng, self.model, self.names = random.rng, random.model, random.names
        self.row = self.rng.randrange(len(random.rows))
        self.here = random.rows[self.row][0]
        label = self.rng.choice([APPROVED, ("not", APPROVED)])
        other = random.formula(2, olds=1, arrows=arrows and self.rng.random() < 0.2)
        self.goal = self.rng.choice([label, label, other, ("and", label, random.atom(1)), ("<->", label, other)])
        self.within = self.rng.choice([None, None, Fraction(1, 2), Fraction(1), Fraction(2)])
        self.worlds = self.model.worlds(self.here, naive.named(self.goal))

    def aim_elsewhere(self):
        """Make the goal one that is false here."""
        self.goal = ("not", self.goal) if self.holds(self.here) else self.goal
        return self

    def ask(self, term):
        near = "" if self.within is None else f", within: {self.within}"
        text = term.replace("GOAL", naive.text(self.goal)).replace(", NEAR", near)
        return self.random.spec.ask(text, self.row).value

    def holds(self, world, formula=None):
        return naive.holds(self.model, formula or self.goal, (world, self.here))

    def cost(self, world):
        return 0 if world == self.here else self.model.cost(self.here, world)

    def budget(self, distance):
        return distance**2 if self.model.power == 2 else distance

    def is_near(self, world):
        return self.within is None or self.cost(world) <= self.budget(self.within)

    def changed(self, world):
        return frozenset(name for name in self.names if world[name] != self.here[name])

    def reaching(self):
        return [world for world in self.worlds if self.is_near(world) and self.holds(world)]

    def ways(self):
        return minimal(map(self.changed, self.reaching()))

    def reasons(self):
        """For the negation of the goal."""
        changes = [self.changed(world) for world in self.reaching()]
        return minimal(kept for kept in subsets(self.names) if all(kept & changed for changed in changes))

    def closest(self, features):
        found = [world for world in self.reaching() if self.changed(world) <= features]
        least = min(map(self.cost, found), default=math.inf)
        return [world for world in found if self.cost(world) == least]

    def flip_degree(self):
        near = [world for world in self.worlds if self.is_near(world)]
        truth = [self.holds(world) for world in near]

        @functools.cache
        def onward(at):
            done = self.changed(near[at])
            later = [n for n, w in enumerate(near) if self.changed(w) > done and all(w[f] == near[at][f] for f in done)]
            return max([onward(n) + (truth[n] != truth[at]) for n in later], default=0)

        return onward(near.index(self.here))

    def inside(self, world, intervals):
        place = self.model.position
        return all(place(n, i.low) <= place(n, world[n]) <= place(n, i.high) for n, i in intervals.items())

    def is_distance(self, distance, cost):
        return distance == cost if self.model.power != 2 else math.isclose(distance**2, cost)


def keys(worlds):
    return sorted(repr(sorted(world.items())) for world in worlds)
