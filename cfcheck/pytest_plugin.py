"""Each query of a `.cf` file is a pytest test. Every pytest run imports this, so the checker loads only on use."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

import cfcheck

if TYPE_CHECKING:
    from cfcheck import InputError, Spec


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cfcheck")
    group.addoption("--cfcheck-timeout", type=_seconds, default=60.0, metavar="SECONDS", help="Time limit per query.")
    group.addoption("--cfcheck-strict", action="store_true", help="Fail a pass that was vacuous at some member.")
    group.addoption("--cfcheck-trust", action="store_true", help="Let specs unpickle models and import Python files.")
    parser.addini("cfcheck_files", "Glob patterns of the specs to collect.", type="args", default=["*.cf"])


def _seconds(written: str) -> float:
    if not float(written) > 0:
        raise ValueError(written)
    return float(written)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> SpecFile | None:
    named = file_path.suffix == ".cf" and parent.session.isinitpath(file_path)
    if named or any(file_path.match(pattern) for pattern in parent.config.getini("cfcheck_files")):
        return SpecFile.from_parent(parent, path=file_path)
    return None


class SpecFile(pytest.File):
    """Collecting only parses. The data and the models are loaded once, by the first test that runs."""

    def collect(self) -> Iterator[QueryItem]:
        from cfcheck.runtime.errors import InputError
        from cfcheck.spec.statements import QUERIES
        from cfcheck.syntax.parser import parse
        from cfcheck.syntax.quoting import printable
        from cfcheck.syntax.tree import Source

        try:
            self.source = Source.read(self.path)
            queries = [node for node in parse(self.source).children if node.kind in QUERIES]
        except InputError as error:
            raise self.CollectError(str(error)) from None
        names: set[str] = set()
        for position, node in enumerate(queries):
            # pytest reads `::` as a separator in the name of a test.
            name = printable(node.children[1].text or " ".join(node.written.split())).replace("::", ":")
            name = f"{name} (query {position + 1})" if name in names else name
            names.add(name)
            yield QueryItem.from_parent(self, name=name, position=position, line=node.place.line)

    @cached_property
    def spec(self) -> Spec | InputError:
        from cfcheck.runtime.errors import InputError

        source, trust = self.source, self.config.getoption("cfcheck_trust")
        try:
            return cfcheck.loads(source.text, name=source.name, folder=source.folder, trust=trust)
        except InputError as error:
            return error

    def teardown(self) -> None:
        vars(self).pop("spec", None)


class QueryItem(pytest.Item):
    def __init__(self, *, name: str, parent: SpecFile, position: int, line: int) -> None:
        super().__init__(name, parent)
        self.file, self.position, self.line = parent, position, line

    def runtest(self) -> None:
        spec, option = self.file.spec, self.config.getoption
        if isinstance(spec, Exception):
            pytest.fail(str(spec).replace("pass --trust", "pass --cfcheck-trust"), pytrace=False)
        verdict = spec.queries[self.position].run(option("cfcheck_timeout"), option("cfcheck_strict"))
        if not verdict:
            pytest.fail(str(verdict), pytrace=False)
        self.add_report_section("call", "verdict", str(verdict))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.line - 1, self.name
