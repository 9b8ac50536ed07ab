"""No proof may rest on an input that the model's own library rejects."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cfcheck
from cfcheck.runtime.errors import InputError

ROWS = pd.DataFrame(itertools.product([1, 2, 3, 5], range(10)), columns=["rooms", "pay"])
ENGINES = {
    "tree": ["boxes", "smt"],
    "linear": ["milp", "smt", "outward"],
    "network": ["milp", "smt"],
}
HEAD = 'feature rooms : 1..6  feature pay : 0..9  classifier m : {no, yes} = load("m")\n'


@pytest.fixture(scope="module", params=ENGINES)
def model(request):
    last = {
        "tree": DecisionTreeClassifier(random_state=0),
        "linear": LogisticRegression(),
        "network": MLPClassifier((4,), solver="lbfgs", max_iter=500, random_state=1),
    }[request.param]
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["rooms"]), remainder="passthrough")
    return make_pipeline(encoder, last).fit(ROWS, ROWS.pay + ROWS.rooms > 7), ENGINES[request.param]


def status(spec, *question, **options):
    try:
        return spec.ask(*question, **options).status
    except InputError as error:
        assert "no answer" in error.reason
        return "error"


def test_a_claim_passes_just_where_the_library_confirms_it_at_every_input(model):
    pipeline, engines = model
    spec, rng, seen = cfcheck.loads(HEAD, objects={"m": pipeline}), random.Random(0), set()
    for _ in range(25):
        rooms, least = rng.sample(range(1, 7), rng.randint(1, 4)), rng.randint(3, 9)
        worlds = pd.DataFrame(itertools.product(rooms, range(least, 10)), columns=ROWS.columns)
        taken = worlds[worlds.rooms.isin(ROWS.rooms)]
        fails, is_refused = len(taken) and not pipeline.predict(taken).all(), len(taken) < len(worlds)
        allowed = ({"fail"} if fails else set()) | ({"error"} if is_refused else set()) or {"pass"}
        seen |= allowed
        condition = f"rooms in {{{', '.join(map(str, rooms))}}} and pay >= {least}"
        for engine in engines:
            assert status(spec, f"{condition} -> yes", engines=[engine]) in allowed
            assert status(spec, f"whenever({condition}, yes)", {"rooms": 1, "pay": 0}, engines=[engine]) in allowed
    assert seen == {"pass", "fail", "error"}


def test_a_closest_world_needs_no_answer_elsewhere_but_the_lack_of_one_does(model):
    pipeline, engines = model
    spec, here = cfcheck.loads(HEAD, objects={"m": pipeline}), {"rooms": 1, "pay": 0}
    options = {"engines": engines[:1]}
    assert status(spec, "rooms <= 3 and yes □→ pay > 0", here, **options) == "pass"
    assert status(spec, "only(rooms) and yes □→ false", here, **options) == "error"
    assert status(spec, "only(rooms) and rooms <= 3 and yes □→ false", here, **options) == "pass"
    # A step in `rooms` costs 0.2, so the refused 4 is 0.6 away.
    assert status(spec, "distance(only(rooms) and yes, within: 0.5) > 1", here, **options) == "pass"
    assert status(spec, "distance(only(rooms) and yes, within: 0.6) > 1", here, **options) == "error"


@pytest.mark.parametrize(
    ("given", "guard"),
    [
        ("feature x : -1..1000000", "x >= 0"),
        ("feature x : real -0.001..1000000", "x >= 0"),
        ("feature u, v : 0..500000  define x = u + v - 1", "u > 0"),
    ],
)
def test_a_rare_input_of_a_wide_space_is_found(given, guard):
    rows = pd.DataFrame({"x": range(0, 10**6, 1000)})
    tree = make_pipeline(FunctionTransformer(np.sqrt), DecisionTreeClassifier()).fit(rows, rows.x > 800_000)
    spec = cfcheck.loads(given + '  classifier m : {no, yes} = load("m")', objects={"m": tree})
    assert status(spec, "x < 5000 -> no") == "error"
    assert status(spec, "x < 5000 -> no", f"all where {guard}") == "pass"


def test_a_kept_missing_value_that_the_model_rejects_is_no_pass():
    linear = LogisticRegression().fit(ROWS, ROWS.pay > 4)
    spec = cfcheck.loads(HEAD.replace("0..9", "0..900000"), objects={"m": linear})
    claim = "whenever(pay > 1000, yes)"
    assert status(spec, claim, {"rooms": 1, "pay": 0}) == "pass"
    assert status(spec, claim, {"rooms": None, "pay": 0}) == "error"


def test_an_exact_sum_does_not_merge_a_rejected_value_with_its_neighbours():
    rows = pd.DataFrame({"x": [x for x in range(200) if x != 77]})
    tree = make_pipeline(OneHotEncoder(sparse_output=False), DecisionTreeClassifier()).fit(rows, rows.x == 150)
    spec = cfcheck.loads(
        'feature x : 0..199  feature y : 0..9999  classifier m : {no, yes} = load("m")', objects={"m": tree}
    )
    assert status(spec, "P(yes and y > 5) < 0.5") == "error"
    assert status(spec, "P(yes and y > 5) < 0.5", "all where x != 77") == "pass"


@pytest.mark.parametrize(
    ("declared", "question", "at"),
    [
        ("feature rooms : {1, 2, 3, 5}", "P(yes and z > 9)", "all"),
        ("feature rooms : 1..5  constraint rooms != 4", "P(yes and z > 9)", "all"),
        ("feature rooms : 1..6", "P(yes and z > 9)", "all where rooms <= 3 or rooms = 5"),
        ("feature rooms : 1..5", "P(yes and z > 9 | rooms != 4)", "all"),
    ],
)
def test_an_exact_sum_does_not_read_a_model_where_a_guard_keeps_it_away(model, declared, question, at):
    spec = cfcheck.loads(
        HEAD.replace("feature rooms : 1..6", f"{declared}  feature z : 0..99999"), objects={"m": model[0]}
    )
    verdict = spec.ask(question, at)
    assert verdict.value == Fraction(int(model[0].predict(ROWS).sum()), len(ROWS)) * Fraction(9999, 10000)
    assert "elimination" in verdict.engines


def test_the_error_names_a_value_that_no_guard_leaves_out(model):
    spec = cfcheck.loads(HEAD + "feature z : 0..99999", objects={"m": model[0]})
    with pytest.raises(InputError, match="`rooms` is 6"):
        spec.ask("P(yes and z > 9)", "all where rooms != 4")


def test_an_intervention_may_not_lead_to_a_rejected_input(model):
    equations = "noise u ~ uniform(0..9)  noise v ~ uniform(1..3)  pay := u  rooms := v"
    spec = cfcheck.loads(f"{HEAD} closeness c = scm {{ {equations} }}", objects={"m": model[0]})
    five = ROWS[ROWS.rooms == 5]
    assert spec.ask("P(rooms = 5 □→ yes)").value == Fraction(int(model[0].predict(five).sum()), len(five))
    assert status(spec, "P(rooms = 4 □→ yes) >= 0") == status(spec, "rooms = 4 □→ (yes or pay < 9)") == "error"
