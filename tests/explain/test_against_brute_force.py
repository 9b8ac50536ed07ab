"""Every analysis of one world, on seeded random rules and forests."""

import itertools
import os
from dataclasses import replace
from fractions import Fraction

import pytest

from cfcheck import InputError
from tests import naive
from tests.explain.brute import APPROVED, Case, keys, subsets

SEEDS = range(int(os.environ.get("FIRST_SEED", 0)), int(os.environ.get("SEEDS", 24)))
every_seed = pytest.mark.parametrize("seed", SEEDS)


@pytest.fixture(autouse=True)
def engine(request, tuned):
    """These spaces are so small that the grid would answer everything, so some seeds go to the other engines."""
    if request.node.callspec.params["seed"] % 8 == 7:
        tuned(GRID=1, GRID_WITH_A_MODEL=1)


@every_seed
def test_ways(seed, tuned):
    if seed % 3 == 0:
        tuned(REASONS_PER_WAY=0)
    case = Case(seed)
    expected = case.ways()
    found = case.ask("ways(GOAL, NEAR)").items
    assert sorted(map(sorted, (way.changes for way in found))) == sorted(map(sorted, expected))
    assert [way.distance for way in found] == sorted(way.distance for way in found)
    for way in found:
        world = case.here | way.changes
        assert world in case.closest(frozenset(way.changes))
        assert case.is_distance(way.distance, case.cost(world))
    assert case.ask("overdetermined(GOAL, NEAR)") == (len(expected) > 1)

    fewest = min(map(len, expected), default=0)
    smallest = case.ask("ways(GOAL, NEAR, smallest: true)").items
    assert {frozenset(way.changes) for way in smallest} == {way for way in expected if len(way) == fewest}
    assert bool(case.ask("ways(GOAL, NEAR, smallest: true, limit: 1)").cut_off) == (len(smallest) > 1)
    for limit in (1, 2, 3):
        first = case.ask(f"ways(GOAL, NEAR, limit: {limit})")
        wanted = sorted(found, key=lambda way: len(way.changes))[:limit]
        assert {frozenset(way.changes) for way in first.items} == {frozenset(way.changes) for way in wanted}
        assert bool(first.cut_off) == (len(expected) > limit)


@every_seed
def test_reasons(seed):
    case = Case(seed).aim_elsewhere()
    expected = case.reasons()
    found = case.ask("reasons(not GOAL, NEAR)").items
    assert sorted(map(sorted, (reason.features for reason in found))) == sorted(map(sorted, expected))
    assert all(reason.features.items() <= case.here.items() for reason in found)
    assert frozenset(case.ask("reason(not GOAL, NEAR)").features) in expected

    smallest = {kept for kept in expected if len(kept) == min(map(len, expected))}
    assert frozenset(case.ask("reason(not GOAL, NEAR, smallest: true)").features) in smallest
    assert {frozenset(r.features) for r in case.ask("reasons(not GOAL, NEAR, smallest: true)").items} == smallest
    with pytest.raises(InputError, match="is false here"):
        case.ask("reason(GOAL)")


def one_step_wider(case, intervals):
    for name, interval in intervals.items():
        values, place = case.model.domains[name], lambda value, name=name: case.model.position(name, value)
        for value in [v for v in values if place(v) < place(interval.low)][-1:]:
            yield name, value, intervals | {name: replace(interval, low=value)}
        for value in [v for v in values if place(v) > place(interval.high)][:1]:
            yield name, value, intervals | {name: replace(interval, high=value)}


@every_seed
def test_a_widened_reason_still_holds_and_is_as_wide_as_can_be(seed):
    case = Case(seed).aim_elsewhere()
    reason = case.ask("reason(not GOAL, NEAR, widen: true)")
    fixed = {name: value for name, value in reason.features.items() if name not in reason.intervals}

    def has_exception(intervals):
        return any(fixed.items() <= w.items() and case.inside(w, intervals) for w in case.reaching())

    assert case.inside(case.here, reason.intervals) and not has_exception(reason.intervals)
    if not naive.named(case.goal):
        assert all(has_exception(wider) for *_, wider in one_step_wider(case, reason.intervals))


@every_seed
def test_a_widened_way_reaches_the_goal_throughout(seed):
    case = Case(seed).aim_elsewhere()
    for way in case.ask("ways(GOAL, NEAR, widen: true)").items:
        there = case.here | way.changes
        fixed = {name: value for name, value in there.items() if name not in way.intervals}

        def reaches(intervals, fixed=fixed):
            return all(case.holds(w) for w in case.worlds if fixed.items() <= w.items() and case.inside(w, intervals))

        assert case.inside(there, way.intervals) and reaches(way.intervals)
        for name, _, wider in one_step_wider(case, way.intervals):
            crosses = case.inside(case.here, {name: wider[name]})
            assert crosses or naive.named(case.goal) or not reaches(wider)


@every_seed
def test_flip_degree(seed):
    case = Case(seed)
    expected = case.flip_degree()
    assert case.ask("flip_degree(GOAL, NEAR)") == expected
    assert case.ask("nearly_constant(GOAL, NEAR)") == (expected <= 1)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_flip_degree_by_search(seed, tuned):
    tuned(FLIPS_LISTED=0)
    case = Case(seed, arrows=False)
    assert case.ask("flip_degree(GOAL, NEAR)") == case.flip_degree()


@every_seed
def test_boundary_neighbourhood_and_outcome_space(seed):
    case = Case(seed)
    space = case.random.spec.context.space

    def found(name):
        return keys(map(space.world, case.ask(f"{name}(GOAL, NEAR)").rows))

    closest = [case.here] if case.holds(case.here) else [w for free in subsets(case.names) for w in case.closest(free)]
    assert found("boundary") == sorted(set(keys(closest)))
    assert found("outcome_space") == keys(case.reaching())
    alike = [w for w in case.worlds if case.is_near(w) and case.holds(w) == case.holds(case.here)]
    assert found("neighbourhood") == keys(alike)


@every_seed
def test_guarantees_cover_the_counterparts(seed):
    case = Case(seed, arrows=False)
    antecedent = case.random.formula(1, olds=1, arrows=False)
    counterparts = [world for world, _ in case.model.counterparts(antecedent, (case.here,))]
    term = f"guarantee({naive.text(antecedent)}, approved)"
    if not counterparts or not all(case.holds(world, APPROVED) for world in counterparts):
        with pytest.raises(InputError, match=r"no counterpart|is false here"):
            case.ask(term)
        return
    found = case.ask(term).items
    assert all(any(g.reason.features.items() <= world.items() for g in found) for world in counterparts)
    for guarantee in found:
        case.here, case.goal, case.within = guarantee.counterpart, ("not", APPROVED), None
        case.worlds = case.model.worlds(case.here)
        assert case.here in counterparts and frozenset(guarantee.reason.features) in case.reasons()


@every_seed
def test_biased_dependency(seed):
    case = Case(seed)
    name = case.rng.choice(case.names)
    value = case.rng.choice(case.model.domains[name])
    outcome = ("not", APPROVED) if case.holds(case.here, APPROVED) else APPROVED

    def turns(world):
        turned = world | {name: value}
        return not case.holds(world, outcome) and case.holds(turned, ("and", case.model.constraint, outcome))

    others = [w for w in case.model.worlds(case.here) if w != case.here and turns(w)] if turns(case.here) else []
    other = case.ask(
        f"dependency({naive.text(outcome)}, {naive.text(('=', ('feature', name), ('const', value)))})"
    ).other
    assert other in others if others else other is None


@every_seed
def test_specificity(seed):
    case = Case(seed)
    worlds = case.model.worlds(case.here)
    far = case.rng.choice(case.model.worlds())
    tests = [("=", ("feature", name), ("const", far[name])) for name in case.rng.sample(case.names, 3)]
    chain = list(itertools.accumulate([("or", tests[0], tests[2]), *tests[:2]], lambda a, b: ("and", a, b)))
    outcome = ("<->", chain[1], ("not", chain[2]))
    term = f"respects_specificity({naive.text(outcome)}, {{{', '.join(map(naive.text, chain))}}})"
    sizes = [sum(case.holds(world, antecedent) for world in worlds) for antecedent in chain]
    if len(set(sizes)) < 3:
        with pytest.raises(InputError, match="not strictly stronger"):
            case.ask(term)
        return

    def length(start, end):
        cost = 0 if start == end else case.model.cost(start, end)
        return float(cost) ** (0.5 if case.model.power == 2 else 1)

    def goes_on(near, further):
        first, whole = length(case.here, near), length(case.here, further)
        return first < whole and abs(first + length(near, further) - whole) < 1e-12

    points = [[world for world, _ in case.model.counterparts(antecedent, (case.here,))] for antecedent in chain]
    verdicts = [{case.holds(world, outcome) for world in tied} for tied in points]
    alternate = verdicts in ([{True}, {False}, {True}], [{False}, {True}, {False}])
    in_line = any(all(itertools.starmap(goes_on, itertools.pairwise(line))) for line in itertools.product(*points))
    assert case.ask(term) == (in_line or not alternate)


@every_seed
def test_connection(seed):
    case = Case(seed)
    label = APPROVED if case.holds(case.here, APPROVED) else ("not", APPROVED)
    step, truth = Fraction(case.rng.choice([1, 2, 3]), 2), case.random.atom(0)
    rows = [row for row, _ in case.random.rows]

    def steps(start):
        worlds = [w for w in case.model.worlds(start) + rows if case.holds(w, label)]
        return [w for w in worlds if w == start or case.model.cost(start, w) <= case.budget(step)]

    reached = [case.here]
    for world in reached:
        reached += [w for w in steps(world) if w not in reached]
    found = case.ask(f"connection({naive.text(label)}, rows, {step}, {naive.text(truth)})")
    assert bool(found.path) == any(row in reached and case.holds(row, truth) for row in rows)
    if found.path:
        assert found.path[0] == case.here and found.path[-1] == rows[found.row] and case.holds(found.path[-1], truth)
        assert all(after in steps(before) for before, after in itertools.pairwise(found.path))


class Owed:
    """A random explainee, and which of her conditions each world meets."""

    def __init__(self, seed):
        self.case = case = Case(seed, arrows=False).aim_elsewhere()
        self.attends = frozenset(case.rng.sample(case.names, case.rng.choice([1, 2])))
        self.feature, self.other = case.rng.sample(case.names, 2)
        self.factor = ("=", ("feature", self.other), ("const", case.rng.choice(case.model.domains[self.other])))
        protected = f"{self.feature}, {naive.text(self.factor)}"
        self.text = f"{{attends: {{{', '.join(sorted(self.attends))}}}, protected: {{{protected}}}, NEAR}}"
        self.ways = case.ways()
        self.meetable = frozenset().union(*map(self.met_by, case.reaching()))

    def met_by(self, world):
        case, changed = self.case, self.case.changed(world)
        meets = [
            not changed & self.attends,
            changed <= self.attends,
            changed in self.ways and self.feature in changed,
            changed in self.ways and self.other in changed and case.holds(world, self.factor),
        ]
        return frozenset(place for place, met in enumerate(meets) if met)


@every_seed
def test_the_smallest_fair_explanation(seed):
    owed = Owed(seed)
    case = owed.case
    coverings = {owed.met_by(world) for world in case.reaching()}
    fewest = min(len(chosen) for chosen in subsets(coverings) if frozenset().union(*chosen) == owed.meetable)
    found = case.ask(f"fair_explanation(GOAL, {owed.text})")
    worlds = [case.here | way.changes for way in found.ways]
    assert len(worlds) == fewest and all(world in case.reaching() for world in worlds)
    assert frozenset().union(*map(owed.met_by, worlds)) == owed.meetable
    assert [s.status for s in found.disclosures] == ["met" if n in owed.meetable else "impossible" for n in range(4)]


@every_seed
def test_judging_an_offer(seed):
    owed = Owed(seed)
    case = owed.case
    offered = [("and", case.goal, case.random.atom(1)), case.random.atom(1)]
    counterparts = [[w for w, _ in case.model.counterparts(antecedent, (case.here,))] for antecedent in offered]
    true = [bool(worlds) and all(map(case.holds, worlds)) for worlds in counterparts]
    told = [w for worlds in itertools.compress(counterparts, true) for w in worlds if case.is_near(w)]
    met = frozenset().union(*map(owed.met_by, told))
    found = case.ask(f"judgement(GOAL, {owed.text}, {{{', '.join(map(naive.text, offered))}}})")
    assert [is_true for _, is_true in found.offered] == true
    for place, standing in enumerate(found.disclosures):
        assert standing.status == ("met" if place in met else "hidden" if place in owed.meetable else "impossible")
        assert standing.way is None or place in owed.met_by(case.here | standing.way.changes)
    assert case.ask(f"hides(GOAL, {{{owed.feature}, {naive.text(owed.factor)}}}, NEAR)") == bool(owed.meetable & {2, 3})
    assert found.passes == (all(true) and met >= owed.meetable)


@every_seed
def test_the_explainee_wins_every_game(seed):
    owed = Owed(seed)
    for rules, explainer in itertools.product(["restriction", "forcing", "challenge"], ["cooperative", "evasive"]):
        played = owed.case.ask(f"game(GOAL, {owed.text}, {rules}, {explainer})")
        worlds = [owed.case.here | standing.way.changes for standing in played.disclosures if standing.status == "met"]
        assert played.won and frozenset().union(*map(owed.met_by, worlds)) == owed.meetable
        if rules == "challenge":
            assert played.count() <= len(owed.meetable) + 1


@every_seed
def test_the_account_of_a_decision(seed):
    case = Case(seed, arrows=False)
    label = ("not", APPROVED) if case.holds(case.here, APPROVED) else APPROVED
    allowed, protected = ("and", case.random.atom(1), case.random.atom(1)), case.rng.choice(case.names)
    found = case.ask(f"explanation(m, allowed: {naive.text(allowed)}, protected: {protected}, NEAR)")

    case.goal, case.worlds = ("and", allowed, label), case.model.worlds(case.here, naive.named(allowed))
    closest = case.closest(frozenset(case.names))
    assert case.here | found.nearest.changes in closest if closest else found.nearest is None

    case.goal, case.worlds, case.within = label, case.model.worlds(case.here), None
    kept = frozenset(found.reason.features)
    assert kept in case.reasons()
    costs = [case.cost(case.closest(frozenset(case.names) - kept | {name})[0]) for name in found.reason.features]
    assert costs == sorted(costs)
    assert (found.protected[0][1] is not None) == bool(case.closest({protected}))
    if not closest and not naive.named(allowed):
        assert bool(found.obstacles) or not case.reaching()
