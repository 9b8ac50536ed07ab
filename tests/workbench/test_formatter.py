import random
import re
from pathlib import Path

import pytest

from cfcheck.runtime.errors import InputError
from cfcheck.syntax.parser import grammar
from cfcheck.syntax.tree import Source
from cfcheck.workbench import formatter
from cfcheck.workbench.formatter import format_spec
from cfcheck.workbench.saving import create_text, replace_text

TIDY = """\
# A comment with -> in it.
feature a, `b # and c` : bool
feature x : -5..5 step 1    # aligned

closeness c = scm { noise u ~ bernoulli(0.7)  a := u }
closeness d = scm {
  # inside
  a := u or
    mod(x, 2) = 1
  # at the end
}
world w = {
  a: true,
  x: -1
}
check "a -> b" at p[1] where x >= 1/2:
  <0.7> not a and x in {1, -2} []-> [0.5] (P(a | a) != x / 2 - -x)
check in VC: a <-> b |= a <>-> b
"""
UNICODE = "  ⟨0.7⟩ ¬a ∧ x ∈ {1, -2} □→ [0.5] (P(a | a) ≠ x / 2 - -x)\ncheck in VC: a ↔ b ⊨ a ◇→ b\n"


def formatted(text, operators="keep"):
    return format_spec(Source("t.cf", text), operators)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TIDY, TIDY),
        ("", ""),
        ("\n\n  # only this  ", "# only this\n"),
        (
            "feature a ,b:bool check:a&&!b#why\n\n\n\n\tshow :1 / 4",
            "feature a, b : bool\ncheck: a && !b  #why\n\nshow: 1/4\n",
        ),
        ("check at w :\n\t\t\tf( a ,\nb\n)", "check at w:\n  f(a,\n    b\n  )\n"),
    ],
)
def test_layout(text, expected):
    assert formatted(text) == expected


def test_operators_change_only_outside_comments_strings_and_names():
    unicode = formatted(TIDY, "unicode")
    assert unicode.endswith(UNICODE)
    assert all(kept in unicode for kept in ['"a -> b"', "with -> in", "`b # and c`", "u ~ bernoulli"])
    assert formatted(unicode, "ascii") == TIDY


def test_any_spacing_is_formatted_once_and_for_all():
    texts = [TIDY, *(path.read_text(encoding="utf-8") for path in sorted(Path("specs").rglob("*.cf"))[:10])]
    for seed in range(40):
        rng = random.Random(seed)
        tokens = grammar().parse_interactive(texts[seed % len(texts)], "spec").iter_parse()
        gaps = [" ", " ", " ", "\t ", "\n", "\n\n\n", " # note\n", "\n #note \n\n"]
        text = "".join(token + rng.choice(gaps) for token in tokens)
        operators = rng.choice(["keep", "ascii", "unicode"])
        once = formatted(text, operators)
        assert formatted(once, operators) == once
        assert re.findall("# ?note", once) == re.findall("# ?note", text)


def test_a_change_of_meaning_is_refused(monkeypatch):
    monkeypatch.setitem(formatter._UNICODE, "and", "∨")
    with pytest.raises(InputError, match="changing its meaning"):
        formatted("check: a and b", "unicode")


def test_saving_keeps_what_is_not_the_text(tmp_path):
    target, link = tmp_path / "a.cf", tmp_path / "link.cf"
    target.write_bytes(b"\xef\xbb\xbfold\r\n")
    target.chmod(0o640)
    link.symlink_to(target)
    replace_text(link, "new\n")
    with pytest.raises(InputError, match="already exists"):
        create_text(link, "other")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"\xef\xbb\xbfnew\r\n", 0o640)
    assert link.is_symlink()
    assert set(tmp_path.iterdir()) == {target, link}


def test_possible_values_and_codes():
    tidy = """\
feature u : real -1..1 step 0.1 special {-7, -8} or missing
classifier c = load("m.json", codes: {sex: {f: 0, m: -1}}, recorded: decided)
"""
    untidy = tidy.replace("special {", "special{").replace(": ", ":").replace(" or ", "||")
    assert formatted(untidy, "unicode") == formatted(untidy, "ascii") == formatted(tidy) == tidy
