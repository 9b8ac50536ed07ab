"""The formatter, the linter and the help know Lewis's operators, quantifiers, parameters and premises."""

from cfcheck.syntax.parser import parse
from cfcheck.syntax.tree import Source
from cfcheck.workbench.formatter import format_spec
from cfcheck.workbench.lint import lint
from cfcheck.workbench.outline import declarations
from cfcheck.workbench.vocabulary import Vocabulary, token_at

ASCII = """define beats(p, q) = not (q <~ p)
premises base = [] forall, <> b
check in V: base |= forall f in {a, b}: exists g in {f}: beats(f, g)
"""
UNICODE = """define beats(p, q) = ¬(q ≼ p)
premises base = □ forall, ◇ b
check in V: base ⊨ ∀ f ∈ {a, b}: ∃ g ∈ {f}: beats(f, g)
"""


def test_the_formatter_turns_each_spelling_into_the_other():
    assert format_spec(Source("s", ASCII.replace(", ", " ,").replace("(", " ( ")), "unicode") == UNICODE
    assert format_spec(Source("s", UNICODE), "ascii") == ASCII


def test_each_word_has_help():
    vocabulary = Vocabulary(declarations(parse(Source("s", ASCII))), None)
    assert vocabulary.lookup("beats").detail.startswith("define beats(p, q)")
    assert vocabulary.lookup("base").kind == "premises"
    for word in ("□", "[]", "◇", "<>", "≼", "<~", "□→", "forall", "exists", "premises"):
        assert token_at(f"  {word} a", 2)[0] == word and vocabulary.lookup(word).summary


def test_unused_declarations_are_reported():
    text = ASCII + "define idle(p) = p\npremises spare = a"
    assert [finding.node.text for finding in lint(parse(Source("s", text)))] == ["idle", "spare"]
