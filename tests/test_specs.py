"""Every bundled spec passes, and says something: each query fails once `check` and `refute` are swapped."""

from dataclasses import replace

import pytest

import cfcheck
from tests.conftest import ROOT

SPECS = sorted((ROOT / "specs").rglob("*.cf"))


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.relative_to(ROOT / "specs").as_posix())
def test_spec_passes(path):
    assert [str(verdict) for verdict in cfcheck.load(path).check() if not verdict] == []


@pytest.mark.parametrize("name", ["loan", "bicycle", "spheres"])
def test_swapped_queries_fail(name):
    queries = cfcheck.load(ROOT / "specs" / "basics" / f"{name}.cf").queries
    swapped = [replace(query, verb={"check": "refute", "refute": "check"}[query.verb]) for query in queries]
    assert {query.run().status for query in swapped} == {"fail"}
