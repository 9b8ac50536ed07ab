"""The layers are held by import-linter, which skips `TYPE_CHECKING` blocks and does not look inside a layer."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.conftest import ROOT


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


@pytest.mark.parametrize("package", ["cfcheck.evaluate", "cfcheck.closeness.transport"])
def test_no_import_circle(package):
    graph = {f"{package}.{path.stem}": set(imported(path)) for path in ROOT.joinpath(*package.split(".")).glob("*.py")}
    assert graph
    TopologicalSorter(graph).prepare()
