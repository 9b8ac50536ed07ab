"""The decision procedure against brute force, the bounded search and an independent Z3 encoding."""

from functools import cache
from itertools import combinations, product
from random import Random

import numpy as np
import pytest

from benchmarks import formulas, ranked_z3
from cfcheck.formula.terms import FALSE, TRUE, And, Compare, Const, Not, Or, Var, Would
from cfcheck.prove.bounded import Bounded
from cfcheck.prove.entailment import Countermodel, Entailment, Prover, prove
from cfcheck.prove.logics import LOGICS
from cfcheck.prove.premises import Proof
from cfcheck.runtime import clock
from cfcheck.runtime.errors import OutOfTime

FAR = 9
every_logic = pytest.mark.parametrize("logic", LOGICS.values(), ids=LOGICS)
unshared = pytest.mark.parametrize("logic", [x for x in LOGICS.values() if not x.absolute], ids=lambda x: x.name)
a, b, c = formulas.letters(3)


def would(antecedent, consequent):
    return Would(antecedent, consequent, "")


def allowed(distances, world, name):
    reached = [d for d in distances if d < FAR]
    own = distances[world]
    centred = own == 0 and reached.count(0) == 1
    return (
        set(reached) == set(range(len(set(reached))))
        and {
            "V": True,
            "VN": bool(reached),
            "VT": own < FAR,
            "VW": own == 0,
            "VC": centred,
            "VCS": centred and len(set(reached)) == len(reached),
            "VCU": centred and len(reached) == len(distances),
            "VTU": len(reached) == len(distances),
            "VWU": own == 0 and len(reached) == len(distances),
        }[name]
    )


@cache
def frames(size, name):
    """`distance[frame, from, to]` for every frame of the logic."""
    rows = list(product([*range(size), FAR], repeat=size))
    if name.endswith("A"):
        shared = [row for row in rows if all(allowed(row, w, name[:2]) for w in range(size))]
        return np.array([[row] * size for row in shared]).reshape(-1, size, size)
    return np.array(list(product(*([row for row in rows if allowed(row, w, name)] for w in range(size)))))


def truth(term, distance, values):
    """`[frame, valuation, world]`, straight from the definition."""
    parts = [truth(part, distance, values) for part in term.children]
    match term:
        case Var(index):
            return np.broadcast_to(values[:, index], (len(distance), *values[:, index].shape))
        case Const(value):
            return np.full((len(distance), *values[:, 0].shape), value)
        case Not():
            return ~parts[0]
        case And():
            return np.all(parts, axis=0)
        case Or():
            return np.any(parts, axis=0)
        case Compare():
            return parts[0] == parts[1]
    far = np.where(parts[0][:, :, None, :], distance[:, None].astype(np.int8), np.int8(FAR))
    closest = (far == far.min(axis=-1, keepdims=True)) & (far < FAR)
    return ~(closest & ~parts[1][:, :, None, :]).any(axis=-1)


def fails_on(size, formula, name):
    values = np.array(list(product([False, True], repeat=2 * size))).reshape(-1, 2, size)
    return not truth(formula, frames(size, name), values).all()


def checked_verdict(premises, conclusion, logic):
    problem = Entailment(Prover(premises, logic), conclusion)
    model = problem.countermodel()
    assert model is None or (model.belongs_to(logic) and model.satisfies(problem.failure))
    return model is None


@every_logic
def test_random_formulas_to_depth_three_agree_with_brute_force(logic):
    random, sizes = Random(logic.name), []
    largest = 3 if logic.name.startswith("VC") or logic.absolute or logic.name == "VWU" else 2
    for _ in range(120):
        parts = [formulas.formula(random, [a, b], 3, random.randint(2, 6)) for _ in range(random.randint(1, 4))]
        formula = Or(tuple(parts))
        least = next((size for size in range(1, largest + 1) if fails_on(size, formula, logic.name)), None)
        result = prove([], formula, logic)
        assert checked_verdict([], formula, logic) == isinstance(result, Proof)
        size = len(result.model) if isinstance(result, Countermodel) else None
        assert size == least or (least is None and size > largest)
        if size:
            assert result.smallest and result.model.belongs_to(logic) and not result.model.satisfies(formula)
        else:
            assert Bounded(4, logic).model(Not(formula), ["p0", "p1"]) is None
        sizes.append(size)
    assert {None, 1, 1 if logic.name == "VCA" else 2} <= set(sizes)


@pytest.mark.parametrize("eager", [False, True], ids=["lazy", "unrolled"])
@unshared
def test_hard_formulas_agree_with_the_ranked_encoding(logic, eager, tuned):
    tuned(PROVER_PATIENCE=0 if eager else float("inf"))
    random, verdicts = Random(logic.name), set()
    for _ in range(6):
        problems = [formulas.flat_clauses(random, 14, 3, random.choice([2, 3, 4]))]
        problems += [] if logic.uniform else [formulas.nested_clauses(random, 4, 2, 2, 4)]
        for problem in problems:
            verdict = checked_verdict(*problem, logic)
            assert verdict == ranked_z3.is_valid(ranked_z3.encode(*problem, logic), 60)
            verdicts.add(verdict)
    assert verdicts == {True, False}


def test_uniformity_reaches_any_depth():
    deep = would(a, FALSE)
    for _ in range(6):
        deep = Not(would(b, Not(deep)))
    assert isinstance(prove([deep], Not(a), LOGICS["VCU"]), Proof)
    assert isinstance(prove([deep], Not(a), LOGICS["VC"]), Countermodel)


def test_a_uniform_model_may_need_a_circle():
    def always(term):
        return would(Not(term), FALSE)

    premises = [always(Not(would(a, FALSE))), always(Not(would(Not(a), FALSE))), always(Compare("=", b, would(c, a)))]
    assert not checked_verdict(premises, FALSE, LOGICS["VCU"])


@unshared
def test_a_sobel_chain_needs_a_world_for_each_step(logic):
    assert checked_verdict(*formulas.sobel_chain(40, valid=True), logic)
    result = prove(*formulas.sobel_chain(40, valid=False), logic)
    assert len(result.model) >= 40 and not result.smallest
    short = prove(*formulas.sobel_chain(5, valid=False), logic)
    assert (len(short.model), short.smallest) == (5, True)


@every_logic
def test_the_needed_premises_suffice_and_none_can_be_spared(logic):
    random, proofs = Random(logic.name), 0
    for _ in range(30):
        *premises, conclusion = (formulas.formula(random, [a, b, c], 2, 3) for _ in range(8))
        if isinstance(result := prove(premises, conclusion, logic), Proof):
            proofs += 1
            needed = [premises[index] for index in result.needed]
            assert result.minimal and checked_verdict(needed, conclusion, logic)
            for fewer in combinations(needed, len(needed) - 1) if needed else ():
                assert not checked_verdict(fewer, conclusion, logic)
            assert result.consistent != checked_verdict(premises, FALSE, logic)
    assert proofs > 5


@every_logic
def test_a_shared_solver_answers_as_a_fresh_one_does(logic):
    random, verdicts = Random(logic.name), set()
    for depth in (1, 1, 2, 2):
        premises = [formulas.formula(random, [a, b], depth, 3) for _ in range(2)]
        prover = Prover(premises, logic)
        for _ in range(15):
            conclusion = formulas.formula(random, [a, b, c], random.randint(0, 3), random.randint(1, 5))
            result = prover.prove(conclusion)
            verdicts.add(isinstance(result, Proof))
            assert isinstance(result, Proof) == checked_verdict(premises, conclusion, logic)
            if isinstance(result, Countermodel):
                assert result.model.belongs_to(logic) and result.model.satisfies(And((*premises, Not(conclusion))))
                alone = prove(premises, conclusion, logic)
                assert not (result.smallest and alone.smallest) or len(result.model) == len(alone.model)
    assert verdicts == {True, False}


def test_idle_and_inconsistent_premises():
    logic = LOGICS["VC"]
    assert prove([a, would(c, a), would(a, b)], b, logic) == Proof((0, 2), True, True)
    assert prove([a, would(a, FALSE), c], b, logic) == Proof((0, 1), True, False)
    assert prove([a], TRUE, logic) == Proof((), True, True)


def test_running_out_of_time_is_no_verdict():
    with pytest.raises(OutOfTime), clock.TimeLimit(0):
        prove(*formulas.sobel_chain(5, valid=True), LOGICS["V"])
