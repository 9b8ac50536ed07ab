"""The tables and the chart of `docs/performance.md`. The page's tables are the only store of figures."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from html import escape
from pathlib import Path

from benchmarks.harness import Ratio

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
HEADER = "| job | case | cfcheck | peer | its time | ratio | target | note |\n" + "| --- " * 8 + "|"
_LOW, _HIGH, _LEFT, _WIDTH, _LINE = -1, 4, 450, 440, 20


def row(ratio: Ratio) -> str:
    speedup = _figure(ratio.speedup) if ratio.speedup >= ratio.target else f"**{_figure(ratio.speedup)}** (missed)"
    cells = [ratio.job, ratio.case, _time(ratio.ours), ratio.peer, _time(ratio.theirs), speedup, _figure(ratio.target)]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in [*cells, ratio.note]) + " |"


def rewrite(job: str, ratios: list[Ratio]) -> None:
    """A row goes to the job's table, unless the page's first table has one for the same job and case."""
    lead, heading, text = PAGE.read_text(encoding="utf-8").partition("\n## ")
    lines = [f"<!-- {job} -->", HEADER]
    for ratio in ratios:
        if headline := re.search("^" + re.escape(f"| {ratio.job} | {ratio.case} |") + ".*", lead, re.MULTILINE):
            lead = lead.replace(headline[0], row(ratio))
        else:
            lines.append(row(ratio))
    text, found = re.subn(rf"<!-- {job} -->\n(\|.*\n)*", lambda _: "\n".join(lines) + "\n", lead + heading + text)
    if not found:
        raise ValueError(f"{PAGE} has no place for the job {job}")
    PAGE.write_text(text, encoding="utf-8")
    PAGE.with_suffix(".svg").write_text(chart(text), encoding="utf-8")


def chart(page: str) -> str:
    """A line per job and peer, with a dot per case and a tick at the target."""
    lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for line in page.splitlines():
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if len(cells) == 8 and (ratio := re.match(r"\**([\d.,]+)", cells[5])):
            numbers = (float(text.replace(",", "")) for text in (ratio[1], cells[6]))
            lines[f"{cells[0]} / {cells[3]}"].append((next(numbers), next(numbers)))

    height = _LINE * (len(lines) + 3)
    marks = [
        f'<rect width="100%" height="100%" fill="white"/><text x="{_LEFT}" y="14">times as fast as the peer</text>'
    ]
    for power in range(_LOW, _HIGH + 1):
        x = _x(10.0**power)
        marks.append(f'<path d="M{x} 38V{height}" stroke="{"#555" if power == 0 else "#ddd"}"/>')
        marks.append(f'<text x="{x}" y="33" text-anchor="middle">{10**power:,g}</text>')
    for position, (name, cases) in enumerate(lines.items()):
        y = _LINE * (position + 2) + 12
        marks.append(f'<text x="{_LEFT - 10}" y="{y + 4}" text-anchor="end">{escape(name)}</text>')
        marks += [f'<path d="M{_x(target)} {y - 7}v14" stroke="black"/>' for target in sorted({t for _, t in cases})]
        for speedup, target in cases:
            colour = "#0b6bcb" if speedup >= target else "#d1495b"
            marks.append(f'<circle cx="{_x(speedup)}" cy="{y}" r="4" fill="{colour}" fill-opacity=".65"/>')
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 30} {height}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )


def _x(ratio: float) -> int:
    power = min(max(math.log10(max(ratio, 1e-9)), _LOW), _HIGH)
    return round(_LEFT + _WIDTH * (power - _LOW) / (_HIGH - _LOW))


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _time(seconds: float) -> str:
    return f"{_figure(seconds)} s" if seconds >= 1 else f"{_figure(seconds * 1000)} ms"
