import pytest

from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Source
from cfcheck.workbench.lint import lint

STEP = "x > old(x) □→ ok"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"check: ok -> ({STEP})", [("one-step", "x > old(x)")]),
        ("define up = x >= old(x) + 1\ncheck: up and b []-> ok", [("one-step", "up and b")]),
        (f"check: whenever(x > old(x), ok) and P({STEP}) > 0 and [0.5] {STEP.replace('□→', '◇→')}", []),
        (f"check: [0.5] {STEP}", []),
        ("check: x != old(x) □→ x > old(x)", []),
        (f"closeness s = scm {{ x := 1 }}\ncheck: {STEP}", []),
        (f"closeness s = scm {{ x := 1 }}\ncloseness n = l1()\ncheck using n: {STEP}", [("one-step", "x > old(x)")]),
        (f"closeness n = l1()\ncloseness t = transport(g)\ncheck: (({STEP}) using t)", []),
        (f"check: {STEP}  # allow: one-step", []),
        (f"# allow: unused, one-step\ncheck: {STEP}", []),
        (f"check: a  # allow: one-step\ncheck: {STEP}", [("one-step", "x > old(x)")]),
        ("check: sex != sex □→ ok", [("self-comparison", "sex != sex")]),
        ("closeness a = l1()\ncloseness b = l2()\ndefine d = x\ncheck: x", [("unused", "b"), ("unused", "d")]),
        ('classifier c = load("absent.json")\ndefine ratio = x / y\ncheck: c = 1', []),
        ("define d = x", []),
        ("feature n : 0..9 special {-7}\ncheck: n <= -7 or n = -7 or n < 0", [("special-order", "n <= -7")]),
        ('check "a": x\ncheck "a" in VC: x\nshow "a": x\ncheck: x\ncheck: x', [("same-label", '"a"')]),
    ],
)
def test_findings(text, expected):
    assert [(finding.rule, finding.node.written) for finding in lint(parse(Source("t.cf", text)))] == expected


def test_included_declarations_count(tmp_path):
    (tmp_path / "base.cf").write_text(
        'include "base.cf"\ninclude "absent.cf"\ndefine up = x > old(x)\ndefine spare = x'
    )
    tree = parse(Source("t.cf", 'include "base.cf"\ncheck: up □→ ok', tmp_path))
    assert [finding.rule for finding in lint(tree)] == ["one-step"]
