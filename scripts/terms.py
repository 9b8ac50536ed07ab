"""Write docs/terms.md from the table that completion and hover use: `.venv/bin/python scripts/terms.py`."""

from pathlib import Path

from cfcheck.explain import HOMES, find_analysis
from cfcheck.formula.domains import BOOL, NUMBER
from cfcheck.workbench.vocabulary import built_in_terms

PAGE = Path(__file__).parents[1] / "docs" / "terms.md"
INTRODUCTION = """\
# Built-in terms

<!-- Written by scripts/terms.py. To change a line, edit the function's docstring or its entry in BUILT_IN. -->

Every function that a spec, `cfcheck eval` or `Spec.ask` can call. Editors show the same text on hover. For operators
and declarations, see [the language](language.md), and for the words used here, the [glossary](glossary.md).

- **Arguments.** An analysis takes them by position or as `name: value`. One in square brackets may be left out, and its
  default follows the colon. `{name}` is a set, as in `{age, sex}`, and a set of one needs no braces.
- **Value.** A truth value can be checked, and a number compared. A finding is for `show`, and many have a `count`.
- **Taken at.** An analysis of a world is taken at each member of the query's target, and one of a group once for the
  whole. The functions at the top of the table are no analyses, and leave these two columns empty.

| term | value | taken at | meaning | more |
| --- | --- | --- | --- | --- |
"""
# Where each topic of `cfcheck.explain` is described, if not under explanations.
PAGES = {
    "letters": "letters",
    "extent": "extremes",
    "nearest": "language",
    "games": "games",
    "causal": "causal",
    "coupling": "transport",
    "salmon": "transport",
}


def page() -> str:
    lines = []
    for word in built_in_terms():
        value, place, more = "", "", "language"
        if analysis := find_analysis(word.written):
            value = "truth" if analysis.sort == BOOL else "number" if analysis.sort is NUMBER else "finding"
            place = "group" if analysis.of_group else "world"
            more = (
                "explanations"
                if word.written == "cheapest"
                else PAGES.get(HOMES[word.written].split(".")[0], "explanations")
            )
        cells = (f"`{word.detail}`", value, place, word.summary, f"[{more}]({more}.md)")
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n")
    return INTRODUCTION + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
