"""Seeded random specs: every way of answering agrees with listing the worlds."""

import os
from fractions import Fraction

import pytest

from tests import naive
from tests.random_specs import TRUE, RandomSpec, number

FIRST = int(os.environ.get("FIRST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SEEDS", "12")))


@pytest.fixture(params=["grid", "boxes", "smt"])
def engines(request, tuned):
    """One search, and those that take what it declines. Nothing is then listed that can be searched."""
    if request.param == "grid":
        return ()
    tuned(LISTED_FOR_WEIGHT=0, LISTED_WITH_ARROWS=0, TIES_LISTED=1, ARROW_UNFOLDED=3)
    return (request.param, "smt", "grid")


def expected_truth(case, formula, at):
    """The formula's truth at each member and whether it was vacuous there, or None if it is an error."""
    members = case.members(at)

    def read(stack):
        return stack[0], naive.holds(case.model, formula, stack, group=members, vacuous=(met := [])), bool(met)

    try:
        found = [read(stack) for stack, _ in members]
        if at == "all" and all(holds for _, holds, _ in found):
            found += [(row, False, False) for row, _ in case.rows if not read((row,))[1]]
        return found
    except naive.Undefined:
        return None


def agree_on_truth(case, formula, at, engines):
    written = naive.text(formula)
    verdict = case.spec.query(written, at).run(engines=engines)
    expected = expected_truth(case, formula, at)
    about = f"{case.text}\ncheck at {at}: {written}\n{case.rows}\n{verdict}"
    if expected is None:
        assert verdict.status == "error", about
        return
    assert verdict.value == all(holds for _, holds, _ in expected), about
    vacuous = sum(met for _, _, met in expected)
    is_unmet = any(note.startswith("no world meets") for note in verdict.notes)
    assert verdict.vacuous == vacuous or is_unmet or (verdict.notes and 0 < verdict.vacuous <= vacuous), about
    if not verdict:
        assert verdict.witness.world in [world for world, holds, _ in expected if not holds], about


@pytest.mark.parametrize("seed", SEEDS)
def test_truth(seed, engines):
    case = RandomSpec(seed)
    for at in ("rows", "all", "rows", "all"):
        agree_on_truth(case, case.formula(2), at, engines)


@pytest.mark.parametrize("seed", SEEDS)
def test_division_is_an_error_only_where_it_is_read(seed, engines):
    case = RandomSpec(seed)
    case.risky = True
    quotient = ("<", ("/", number(1), case.numeric(0)), case.numeric(0))
    for at in ("rows", "all"):
        agree_on_truth(
            case, (case.rng.choice(["and", "or", "->"]), case.formula(1, arrows=False), quotient), at, engines
        )
        agree_on_truth(case, ("□→", case.atom(0), ("or", case.atom(1), quotient)), at, engines)


@pytest.mark.parametrize("seed", SEEDS)
def test_nearest(seed, engines):
    case = RandomSpec(seed)
    for index, (row, _) in enumerate(case.rows):
        goal = case.formula(2, olds=1, arrows=index == 0)
        found = case.spec.ask(f"nearest({naive.text(goal)}, limit: 100)", at=index, engines=engines).value
        worlds, cost = case.model.closest(goal, (row,))
        about = f"{case.text}\n{naive.text(goal)} at {row}"
        assert (list(found.worlds), found.total) == (worlds, len(worlds)), about
        assert found.distance == (pytest.approx(cost**0.5) if case.model.power == 2 else cost), about


@pytest.mark.parametrize("seed", SEEDS)
def test_statistics(seed, engines):
    case = RandomSpec(seed)
    for at in ("rows", "all", "rows"):
        term = case.statistic()
        verdict = case.spec.query(naive.text(term), at).run(engines=engines)
        members = case.members(at)
        about = f"{case.text}\nshow at {at}: {naive.text(term)}\n{case.rows}\n{verdict}"
        try:
            expected = naive.value(case.model, term, members[0][0], group=members)
        except naive.Undefined:
            assert verdict.status == "error", about
        else:
            assert (verdict.status, verdict.value) == ("pass", expected), about


@pytest.mark.parametrize("seed", SEEDS)
def test_a_probability_in_a_consequent_reads_the_whole_groups_counterparts(seed, engines):
    case = RandomSpec(seed)
    for at in ("rows", "all"):
        bound = ("<=", ("P", case.formula(1, olds=1, drawing=True), TRUE), number(Fraction(1, 2)))
        agree_on_truth(case, ("□→", case.formula(1, olds=1, arrows=False), bound), at, engines)
