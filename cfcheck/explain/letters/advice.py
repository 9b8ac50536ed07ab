"""Advice: a few round changes that clear the boundary by a margin, and beyond which the goal is proved to hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice, product

import numpy as np

from cfcheck.evaluate.analysis import Finding, Goal, Site, analysis, whole
from cfcheck.explain.letters.columns import columns
from cfcheck.explain.letters.declared import declared
from cfcheck.explain.letters.margins import default_margin, with_margin
from cfcheck.explain.letters.proposals import Proposals
from cfcheck.explain.letters.reference import by_name
from cfcheck.explain.letters.scores import Scorer, seen_from
from cfcheck.explain.obstacles import obstacles
from cfcheck.explain.regions import has_order
from cfcheck.formula import build
from cfcheck.formula.arrays import Floats, same
from cfcheck.formula.points import Frame, Points
from cfcheck.formula.printer import Verbatim, literal_text
from cfcheck.formula.terms import TRUE, Compare, Keep, Not, Old, Or, Term, Var, number
from cfcheck.model.space import World
from cfcheck.runtime import clock, tuning
from cfcheck.runtime.errors import InputError, Undecided
from cfcheck.search.finder import finder
from cfcheck.search.protocol import Bounds

# The most proofs that are tried among the proposals that change equally many features.
_PROOFS = 24
# And in making one option smaller.
_RETREATS = 8
# How often a world from an exact search is pushed past an exception, before it is given up as fragile.
_PUSHES = 3
_WORDS = {1: "at least", -1: "at most", 0: "exactly"}


@dataclass(frozen=True)
class Option:
    """Each of the `changes` reads as its entry in `directions`: "at least", "at most" or "exactly".

    A fragile option is `narrow` if it does not clear the margin, or `isolated` if going further can lose the goal.
    """

    before: World
    changes: World
    directions: dict[str, str]
    distance: Fraction | float
    narrow: bool = False
    isolated: bool = False

    @property
    def fragile(self) -> bool:
        return self.narrow or self.isolated


@dataclass(frozen=True)
class Advice(Finding):
    """With no `options`, it is proved that there is no way, and the `obstacles` together rule one out."""

    options: tuple[Option, ...]
    margin: Fraction
    obstacles: tuple[str, ...] = ()

    def count(self) -> int:
        return len(self.options)


@analysis()
def advice(
    site: Site,
    goal: Goal,
    allowed: Goal = TRUE,
    options: Fraction = Fraction(3),
    margin: Fraction | None = None,
    protected: tuple[Var, ...] = (),
    within: Fraction | None = None,
    relations: bool = True,
    codes: bool = True,
) -> Advice:
    """A few different ways to the goal, in round numbers, that clear it by a margin and hold if taken further."""
    most, aim = whole(options, "options"), seen_from(site, goal)
    room = default_margin(site, aim) if margin is None else margin
    target = with_margin(aim, room, rules=margin is not None)
    if site.holds(goal):
        return Advice((Option({}, {}, {}, Fraction(0)),), room)
    kept = by_name([*{*protected, *declared(site.judge).protected}])
    allowed = build.conjunction([allowed, *([Keep(tuple(kept), frozenset(f.index for f in kept))] if kept else [])])
    sensible = build.conjunction([allowed, *_customs(site, allowed, relations, codes), _near(site, within)])
    if found := _Adviser(site, aim, target, allowed, sensible).options(most):
        return Advice(found, room)
    return Advice((), room, tuple(map(str, obstacles(site, aim, sensible, None))))


def _near(site: Site, within: Fraction | None) -> Term:
    if within is None:
        return TRUE
    near = Compare("<=", site.cost.term, number(site.cost.budget(within)))
    site.judge.declarations.names.setdefault(near, Verbatim(f"a distance of at most {literal_text(within)}"))
    return near


def _customs(site: Site, allowed: Term, relations: bool, codes: bool) -> Iterator[Term]:
    """What the tables suggest of the features that may change: that none moves to a code, and that orders are kept."""
    seen, names = columns(site.judge), site.judge.declarations.names
    pinned = frozenset[int]().union(*(part.reads for part in build.conjuncts(allowed) if isinstance(part, Keep)))
    for feature, listed in seen.codes.items() if codes else ():
        if feature.index not in pinned:
            plain = build.conjunction(Not(build.has_code(feature, code)) for code in listed)
            words = f"{site.text(feature)} does not move to the code {' or '.join(f'{code:.0f}' for code in listed)}"
            names.setdefault(uncoded := Or((Compare("=", feature, Old(feature)), plain)), Verbatim(words))
            yield uncoded
    for low, high in seen.orders if relations else ():
        if not pinned >= {low.index, high.index} and not site.row[low.index] > site.row[high.index]:
            # Unlike `low <= high`, this lets either be missing.
            names.setdefault(order := Not(Compare(">", low, high)), Verbatim(site.text(Compare("<=", low, high))))
            yield order


class _Adviser:
    """Proposals come from reading the goal at round values. Only exact searches accept one, or say that there is none.

    The `target` is the goal with its margin. What is proposed is `sensible`, and proofs cover all that is `allowed`.
    """

    def __init__(self, site: Site, goal: Term, target: Term, allowed: Term, sensible: Term) -> None:
        self._site, self._goal, self._target, self._allowed, self._sensible = site, goal, target, allowed, sensible
        self._cost = declared(site.judge).robust_cost(site.closeness_name) or site.cost
        self._proposals = Proposals(site, goal, target, sensible, self._cost, Scorer(site, goal))
        self._taken: list[Floats] = []
        self._signs: list[Floats] = []

    def options(self, most: int) -> tuple[Option, ...]:
        try:
            self._gather(most)
            if not self._taken and (fragile := self._last_resort()):
                return (fragile,)
        except Undecided:
            # What has been proved stands. It was only being added to, or made smaller.
            if not self._taken:
                raise
            clock.check()
        found = [self._option(world, signs) for world, signs in zip(self._taken, self._signs, strict=True)]
        return tuple(sorted(found, key=lambda option: (len(option.changes), option.distance)))

    def _gather(self, most: int) -> None:
        """Once there is an option, the others may change one feature more."""
        for level in self._proposals.levels():
            last = bool(self._taken)
            for world in islice(self._proposals.untried(level, self._taken), _PROOFS):
                if (signs := self._proved(world)) is not None:
                    self._take(world, signs)
                if len(self._taken) == most:
                    return
            if last:
                return

    def _take(self, world: Floats, signs: Floats) -> None:
        """Keep an option, and rid it of what it does not need, as far as a few more proofs can show."""
        earlier, taken = self._taken[:], self._taken
        taken.append(world)
        self._signs.append(signs)
        retreats = self._proposals.retreats(world, earlier)
        for _ in range(_RETREATS):
            if (nearer := next(retreats, None)) is None:
                break
            if (proved := self._proved(nearer, (taken[-1], self._signs[-1]))) is not None:
                taken[-1], self._signs[-1], retreats = nearer, proved, self._proposals.retreats(nearer, earlier)
        for place in reversed(range(len(earlier))):
            if self._proposals.repeats(earlier[place], taken[-1:]):
                del taken[place], self._signs[place]

    def _last_resort(self) -> Option | None:
        """Take an option from the exact search, or else give a fragile one. With neither, there is no way."""
        site, proposals = self._site, self._proposals
        narrow = proposals.narrow()
        if (some := narrow[0] if len(narrow) else self._search(self._goal)) is None:
            return None
        clear, bounds = None, None
        for _ in range(_PUSHES):
            if (world := self._search(self._target, bounds)) is None:
                break
            clear = proposals.tidied(world, self._target)
            if (signs := self._proved(clear)) is not None:
                self._take(clear, signs)
                return None
            bounds = proposals.past_last_exception(clear)
        narrow = np.vstack([narrow, proposals.tidied(some, self._goal)])
        for world in islice(proposals.untried(narrow, []), _PROOFS // 2):
            if (signs := self._proved(world)) is not None:
                return self._option(world, signs)
        world = narrow[0] if clear is None else clear
        signs = self._proved(world)
        return self._option(world, np.zeros(len(site.row)) if signs is None else signs, isolated=signs is None)

    def _search(self, goal: Term, bounds: Bounds | None = None) -> Floats | None:
        wanted = build.conjunction([self._sensible, goal])
        return self._site.finder(wanted, measured=False).find(self._site.origin, bounds)

    def _proved(self, world: Floats, known: tuple[Floats, Floats] | None = None) -> Floats | None:
        """The direction of each change, if the goal holds at every allowed world that goes as far or further.

        Of the worlds beyond a `known` option, which differs in one feature, that need not be shown again.
        """
        own = self._site.row
        changed = [feature for feature in self._site.space.features if not same(world, own)[feature.index]]

        def directions(feature: Var) -> Sequence[float]:
            old, new = float(own[feature.index]), float(world[feature.index])
            if not has_order(feature.domain) or new != new:
                return [0]
            return [1, -1] if old != old or old in feature.domain.special else [1 if new > old else -1]

        for choice in islice(product(*map(directions, changed)), _PROOFS):
            signs = np.zeros(len(own))
            signs[[feature.index for feature in changed]] = choice
            low, high = np.where(signs < 0, -np.inf, world), np.where(signs > 0, np.inf, world)
            if known is not None and (known[1] == signs).all():
                ahead = (known[0] - world) * signs > 0
                low, high = np.where(ahead & (signs < 0), known[0], low), np.where(ahead & (signs > 0), known[0], high)
            with clock.TimeLimit(tuning.SPARE_PROOF_SECONDS if self._taken else None):
                exception = self._exception(world, signs, changed, low, high)
            if exception is None:
                return signs
            self._proposals.add_exception(exception)
        return None

    def _exception(self, world: Floats, signs: Floats, changed: list[Var], low: Floats, high: Floats) -> Floats | None:
        site, lost = self._site, build.negation(self._goal)
        if len(lost.levels) == 1:
            # Without regard to what is allowed, one engine serves every option of every applicant.
            further = Bounds(np.where(signs != 0, low, np.inf), np.where(signs != 0, high, -np.inf))
            with suppress(InputError):  # What is allowed may be what guards a division.
                exception = site.finder(lost, measured=False).find(Frame(Points(world[None, :])), further)
                if exception is None or site.judge.truth(self._allowed, site.seen_from_here(exception[None, :]))[0]:
                    return exception
        # A search may always keep a feature's own value, which falls short of the option.
        moved = [Not(Compare("=", f, Old(f))) if signs[f.index] else build.has_code(f, world[f.index]) for f in changed]
        stays = same(world, site.row)
        low, high = np.where(signs != 0, low, -np.inf), np.where(signs != 0, high, np.inf)
        further = Bounds(np.where(stays, np.inf, low), np.where(stays, -np.inf, high))
        return site.finder(build.conjunction([*moved, self._allowed, lost]), measured=False).find(site.origin, further)

    def _option(self, world: Floats, signs: Floats, *, isolated: bool = False) -> Option:
        site = self._site
        search = finder(site.space, build.conjunction([self._sensible, self._goal]), self._cost, site.judge)
        distance, blur = self._cost.distance(search.replayed_cost(site.origin, world))
        changes = dict(sorted(site.space.changes(site.row, world).items()))
        return Option(
            dict(sorted(site.space.changes(world, site.row).items())),
            changes,
            {name: _WORDS[int(signs[site.space.named[name].index])] for name in changes},
            float(distance) if blur else distance,
            not site.judge.truth(self._target, site.seen_from_here(world[None, :]))[0],
            isolated,
        )
