"""Premises that are written out again are parsed once, and give the tree that parsing them again would."""

import pytest

import cfcheck
from cfcheck.syntax import parser
from cfcheck.syntax.repeats import Repeats
from cfcheck.syntax.tree import Source

BASE = ",\n  ".join(f"(p{index} □→ p{index + 1})" for index in range(20))


def shape(text):
    return [(node.kind, node.text, node.start, node.end) for node in parser.parse(Source("s", text)).walk()]


@pytest.mark.parametrize(
    "text",
    [
        f"check in V: {BASE} |= a\nrefute in VC:\n{BASE} ⊨ b\ncheck in V: {BASE}, c |= a",
        f"check in V: {BASE} # why\n|= a\ncheck in V: {BASE} # why\n|= b",
        "# check in V: {0} |= a\ncheck in V: {0} |= a".format(BASE.replace("\n", "")),
        'check in V: {0} |= a\ncheck "in V: {0} |= a": true'.format(BASE.replace("\n", "")),
    ],
)
def test_the_tree_is_the_same(text, tuned):
    assert Repeats(text)
    found = shape(text)
    tuned(PREMISES_PARSED_ONCE=len(text))
    assert not Repeats(text)
    assert found == shape(text)


def test_an_error_in_a_repeat_is_placed_in_its_own_query():
    first, second = cfcheck.loads(f"check in V: {BASE}, 3 |= a\n" * 2).check()
    assert (first.errors[0].place.line, second.errors[0].place.line) == (20, 40)


def test_queries_with_the_same_premises_share_a_solver():
    spec = cfcheck.loads(f"check in V: {BASE} |= p0 □→ p1\nrefute in V: {BASE} |= p0 □→ q")
    assert all(spec.check())
    first, second = (query.entailment().premises.prover for query in spec.queries)
    assert first is second is not None


def test_conclusions_may_name_their_letters_in_any_order():
    conclusions = ["a or not b", "b or not a", "a or not b", "c or b □→ a", "a or c □→ b", "c or b □→ a"]
    assert all(cfcheck.loads("".join(f"refute in VC: p |= {text}\n" for text in conclusions)).check())
