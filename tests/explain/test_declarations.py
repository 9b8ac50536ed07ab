"""How a function becomes a term, and how its finding finds its words."""

import runpy
import subprocess
import sys
from fractions import Fraction

from cfcheck import explain
from cfcheck.evaluate.analysis import DECLARED, REQUIRED, Finding, Kind, Parameter
from cfcheck.formula.domains import BOOL, FINDING, NUMBER
from cfcheck.report import findings
from tests.conftest import ROOT


def test_the_table_names_every_analysis_and_its_module():
    analyses = list(explain.every_analysis())
    homes = {name: analysis.run.__module__.removeprefix("cfcheck.explain.") for name, analysis in DECLARED.items()}
    assert homes == explain.HOMES
    assert all(analysis.summary.endswith(".") and analysis.parameters for analysis in analyses)


def test_parameters_and_sort_come_from_the_signature():
    assert explain.find_analysis("nearest").parameters == (
        Parameter("goal", Kind.GOAL, REQUIRED),
        Parameter("within", Kind.NUMBER, None),
        Parameter("limit", Kind.NUMBER, Fraction(10)),
    )
    _, explainee, offered = explain.find_analysis("judgement").parameters
    assert (explainee.kind, offered.kind, offered.many) == (Kind.RECORD, Kind.GOAL, True)
    assert explainee.fields[0] == Parameter("attends", Kind.FEATURE, (), many=True)
    sorts = [explain.find_analysis(name).sort for name in ("hides", "flip_degree", "distance", "posterior", "cheapest")]
    assert sorts == [BOOL, NUMBER, NUMBER, NUMBER, FINDING]


def test_every_finding_has_words():
    def kinds(base):
        return [kind for child in base.__subclasses__() for kind in kinds(child) or [child]]

    list(explain.every_analysis())
    assert len(kinds(Finding)) > 20
    assert [kind for kind in kinds(Finding) if findings._renderer(kind.__module__, kind.__name__, "") is None] == []


def test_nearest_imports_no_other_analysis():
    asked = "cfcheck.load('specs/basics/loan.cf').ask('nearest(approved)', 'eve')"
    code = f"import sys, cfcheck; str({asked}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith("cfcheck.explain.")] == ["cfcheck.explain.nearest"]


def test_the_reference_of_terms_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "terms.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/terms.py"
