"""The tables of principles, as text, JSON or CSV."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cfcheck.prove.instances import Trial
from cfcheck.report import csv
from cfcheck.report.json import FORMAT
from cfcheck.spec.principles import Principle, Survey
from cfcheck.syntax.quoting import printable


def of_logics(logics: Sequence[str], cells: Mapping[Principle, Sequence[int | str]], format: str) -> str:
    heading = ["name", *logics, "formula"]
    rows = [[principle.name, *row, principle.text] for principle, row in cells.items()]
    if format == "json":
        return _json(principles=[dict(zip(heading, row, strict=True)) for row in rows])
    if format == "csv":
        return "".join(csv.table([heading, *rows]))
    legend = ["A number is the count of worlds in a smallest countermodel."]
    if any("n/a" in row for row in cells.values()):
        legend.append("n/a: an antecedent holds an arrow, which no intervention can set.")
    return _text([*_aligned([heading, *rows]), "", *legend])


def of_surveys(surveys: Sequence[Survey], format: str) -> str:
    if format == "json":
        covered = [{"closeness": s.closeness, "worlds": s.worlds, "atoms": s.atoms} for s in surveys]
        return _json(coverage=covered, principles=list(_records(surveys)))
    if format == "csv":
        records = list(_records(surveys))
        return "".join(csv.table([list(records[0]), *(list(record.values()) for record in records)]))
    rows = [[name, *(_cell(survey.trials[name]) for survey in surveys)] for name in surveys[0].trials]
    lines = _aligned([["name", *(survey.closeness for survey in surveys)], *rows])
    lines += ["", "`held 8/10`: 8 instances were true at every world tried, and 2 were not covered. That is no proof."]
    for survey in surveys:
        lines += ["", f"under {survey.closeness}, at {survey.worlds}", *(f"  {line}" for line in _details(survey))]
    return _text(lines)


def _status(trial: Trial) -> str:
    return "fails" if trial.failure is not None else "held" if trial.held else "not covered"


def _cell(trial: Trial) -> str:
    return f"held {trial.held}/{trial.planned}" if _status(trial) == "held" else _status(trial)


def _details(survey: Survey) -> Iterator[str]:
    yield f"letters stood for {', '.join(survey.atoms)}, and for some `and` and `or` of two of these"
    yield from survey.failures.values()
    standing = {name: trial for name, trial in survey.trials.items() if trial.failure is None}
    rejections = sum((trial.rejections for trial in standing.values()), Counter[str]())
    if rejections:
        yield f"instances that could not be read, and so are not covered: {rejections.total():,}, chiefly because"
        yield from (f"  {reason}" for reason, _ in rejections.most_common(3))
    if cut_short := [name for name, trial in standing.items() if trial.untried]:
        yield f"time ran out for {', '.join(cut_short)}"


def _records(surveys: Sequence[Survey]) -> Iterator[dict[str, object]]:
    for survey in surveys:
        for name, trial in survey.trials.items():
            yield {
                "name": name,
                "closeness": survey.closeness,
                "status": _status(trial),
                "held": trial.held,
                "rejected": trial.rejections.total(),
                "untried": trial.untried,
                "failure": survey.failures.get(name),
            }


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def _text(lines: Sequence[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def _json(**fields: object) -> str:
    return json.dumps({"format": FORMAT, **fields}, indent=1) + "\n"
