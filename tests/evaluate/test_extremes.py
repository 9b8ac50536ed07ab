"""`had`, `greatest`, `least` and `regions`: seeded random specs against listing, with and without the searches."""

import itertools
import os
from fractions import Fraction

import pytest

from tests import naive
from tests.random_specs import RandomSpec

SEEDS = range(int(os.environ.get("SEEDS", "8")))


@pytest.fixture(params=["listed", "searched"])
def engines(request, tuned):
    if request.param == "listed":
        return ()
    tuned(LISTED_FOR_WEIGHT=0, LISTED_WITH_ARROWS=0, REGION_SAMPLE=2, REGION_SAMPLE_WITH_ARROWS=2)
    return ("boxes", "smt", "grid")


def had(model, antecedent, term, stack):
    values = {naive.value(model, term, (world, *stack)) for world, _ in model.counterparts(antecedent, stack)}
    if len(values) > 1:
        raise naive.Undefined
    return next(iter(values), None)


def changes(model, condition, stack):
    here, fixed = stack[0], set(stack[0]) - naive.mentioned(model, condition)
    worlds = model.worlds(here, naive.named(condition), possible=True)
    stacks = [(world, *stack) for world in worlds if all(world[name] == here[name] for name in fixed)]
    return [moved for moved in stacks if naive.holds(model, condition, moved)]


def measured(case, olds):
    return ("+", case.numeric(olds), ("if", ("approved",), ("const", Fraction(3)), ("const", Fraction(0))))


def ordinary(model, term, stack):
    return naive.ordinary(model, term, stack)


@pytest.mark.parametrize("seed", SEEDS)
def test_extremes(seed, engines):
    case = RandomSpec(seed)
    model = case.model
    for at, kind in itertools.product(("all", "rows"), ("plain", "whenever", "had")):
        name, pick = case.rng.choice([("greatest", max), ("least", min)])
        term, condition = measured(case, int(kind != "plain")), case.atom(1)
        stacks = [stack for stack, _ in case.members(at)]
        written = naive.text(term)
        if kind == "had":
            written = f"had({naive.text(condition)}, {written})"
            if any(v is not None for v in model.extras.get("x", ())):
                continue
        if kind == "whenever":
            written += f", whenever: {naive.text(condition)}"
            stacks = [moved for stack in stacks for moved in changes(model, condition, stack)]
        verdict = case.spec.query(f"{name}({written})", at).run(engines=engines)
        about = f"{case.text}\nshow at {at}: {name}({written})\n{verdict}"
        try:
            values = [had(model, condition, term, s) if kind == "had" else ordinary(model, term, s) for s in stacks]
        except naive.Undefined:
            assert verdict.status == "error", about
            continue
        best = pick((value for value in values if value is not None), default=None)
        assert (verdict.status, verdict.value) == ("pass", best), about
        if best is None:
            continue
        if verdict.witness:
            assert values[stacks.index((*verdict.witness.counterparts, verdict.witness.world))] == best, about
        relation, level = case.rng.choice([*naive.ORDERS, "="]), best + case.rng.choice([0, 0, 1, -1])
        compared = case.spec.query(f"{name}({written}) {relation} {naive.text(('const', level))}", at)
        assert compared.run(engines=engines).value == naive.ORDERS.get(relation, Fraction.__eq__)(best, level), about


@pytest.mark.parametrize("seed", SEEDS)
def test_had_is_drawn_as_an_arrow_is(seed, engines):
    case = RandomSpec(seed)
    for at in ("all", "rows"):
        antecedent, other = (naive.text(case.atom(1)) for _ in range(2))
        term = f"({naive.text(case.numeric(1))} + 0)"
        if any(v is not None for v in case.model.extras.get("x", ())):
            term = f"(if {naive.text(case.atom(1))} then 1 else 0)"
        for value, arrow in [
            (f"P(had({antecedent}, {term}) > 0)", f"P({antecedent} □→ {term} > 0)"),
            (
                f"P(had({antecedent}, {term}) > 0 and ({antecedent} □→ {other}))",
                f"P({antecedent} □→ {term} > 0 and {other})",
            ),
            (
                f"mean(if had({antecedent}, {term}) > 0 then 1 else 0 | had({antecedent}, {other}))",
                f"P({antecedent} □→ {term} > 0 | {antecedent} □→ {other})",
            ),
        ]:
            found, expected = (case.spec.query(text, at).run(engines=engines) for text in (value, arrow))
            assert (found.status, found.value) == (expected.status, expected.value), f"{case.text}\n{found}\n{expected}"


@pytest.mark.parametrize("seed", SEEDS)
def test_regions(seed, engines):
    case = RandomSpec(seed)
    worlds = [stack[0] for stack, _ in case.members("all")]
    for at, depth in (("all", 1), ("rows", 1), ("all", 2)):
        formula, members = case.formula(depth), case.members(at)
        verdict = case.spec.query(f"regions({naive.text(formula)}, limit: 3)", at).run(engines=engines)
        about = f"{case.text}\n{case.rows}\n{verdict}"
        total = sum(weight for _, weight in members)
        assert verdict.status == ("pass" if total else "error"), about
        if not total:
            continue
        covered = set()
        for region in verdict.value.items:
            # The text is read back as a formula at each world alone.
            def inside(world, region=region):
                return case.spec.ask(region.formula, world).value

            assert all(naive.holds(case.model, formula, (w,)) for w in worlds if inside(w)), about
            within = {i for i, (stack, _) in enumerate(members) if inside(stack[0])}
            assert all(naive.holds(case.model, formula, members[i][0]) for i in within), about
            assert region.weight == Fraction(sum(members[i][1] for i in within), total), about
            covered |= within
        true = {i for i, (stack, _) in enumerate(members) if naive.holds(case.model, formula, stack)}
        assert verdict.value.covered == Fraction(sum(members[i][1] for i in covered), total), about
        assert verdict.value.whole == Fraction(sum(members[i][1] for i in true), total), about
        assert verdict.value.complete == (covered == true), about
        assert verdict.value.complete or len(verdict.value.items) == 3, about
