"""Verdicts as JUnit XML. An unknown is an error there, since a skipped test would let a build pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from xml.etree import ElementTree

from cfcheck.report.text import details
from cfcheck.run.merging import whole_verdicts
from cfcheck.spec.verdict import Verdict
from cfcheck.syntax.quoting import printable

_TAGS = {"pass": "system-out", "fail": "failure", "unknown": "error", "error": "error"}


def render(verdicts: Iterable[Verdict]) -> Iterator[str]:
    every = list(whole_verdicts(verdicts))
    root = ElementTree.Element("testsuites", _totals(every))
    for file, members in groupby(every, lambda verdict: printable(verdict.file)):
        in_file = list(members)
        suite = ElementTree.SubElement(root, "testsuite", _totals(in_file), name=file)
        for verdict in in_file:
            where = {"classname": file, "file": file, "line": str(verdict.line), "time": f"{verdict.seconds:.6f}"}
            case = ElementTree.SubElement(suite, "testcase", where, name=printable(verdict.title))
            if lines := [printable(line) for line in details(verdict)]:
                about = {} if verdict else {"type": verdict.status, "message": lines[0]}
                ElementTree.SubElement(case, _TAGS[verdict.status], about).text = "\n".join(lines)
    ElementTree.indent(root)
    yield ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True).decode() + "\n"


def _totals(verdicts: list[Verdict]) -> dict[str, str]:
    tags = [_TAGS[verdict.status] for verdict in verdicts]
    counts = {"tests": len(tags), "failures": tags.count("failure"), "errors": tags.count("error")}
    return {**{name: str(count) for name, count in counts.items()}, "time": f"{sum(v.seconds for v in verdicts):.6f}"}
