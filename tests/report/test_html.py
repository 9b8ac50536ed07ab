import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import cfcheck
from tests.report.pages import Page

STORED = Path(__file__).parents[1] / "audit" / "format-1"
SPEC = """
feature `<i>` : {"<script>x</script>", b}
feature x, y : 0..9
constraint x + y < 17
classifier good = x + 2 * y > 12 and `<i>` = b
world w = {`<i>`: "<script>x</script>", x: 2, y: 5}
world v = w with {`<i>`: b}
closeness near = l1()
closeness typical = transport(all)
"""


@pytest.fixture
def page(cli, tmp_path):
    def render(queries, code=0):
        (tmp_path / "s.cf").write_text(SPEC + queries, encoding="utf-8")
        run = cli("check", tmp_path / "s.cf", "--format", "html")
        assert run.exit_code == code, run.output
        return Page(run.stdout)

    return render


@pytest.mark.parametrize(
    ("query", "drawn"),
    [
        ("show at w: nearest(good)", "focal point"),
        ("show at w: ways(good)", "focal point"),
        ("show at v: nearest(not good)", "nothing changes"),
        ("show at w: explanation(good)", "focal point"),
        ("show at w: neighbourhood(good, within: 0.2)", "features changed"),
        ("show at w: landscape(good, x, `<i>`)", "focal point"),
        ("show using typical: disparity(good, `<i>` = b)", "their counterparts"),
        ("refute in VC: (a □→ b) or (a □→ not b)", "spheres of"),
    ],
)
def test_pictures_are_inline_and_text_stays_text(page, query, drawn):
    found = page(query)
    assert found.pictures == 1
    assert drawn in found.text
    assert not found.tags & {"script", "i", "link", "img"}
    assert all(name != "src" and (name != "href" or value[0] == "#") for name, value in found.attributes)


def test_trouble_comes_first_with_its_witness(page):
    found = page('check "fine": true\ncheck "<u>bad" at v: y = 0 □→ good\ncheck "typo": godo', 2)
    assert re.search(r"1 passed, 1 failed, 1 in errorFailed<u>badIn errortypo.*fine", found.text)
    assert "did you mean `good`" in found.text
    assert "mark" in found.tags
    assert "u" not in found.tags


def test_a_long_table_says_where_it_is_cut(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x\n" + "1\n2\n" * 5_500)
    (tmp_path / "s.cf").write_text('data t = "t.csv"  show at each t: x')
    text = Page(cli("check", tmp_path / "s.cf", "--format", "html").stdout).text
    assert "The first 1,000 of 11,000 lines" in text
    assert "t[999]" in text
    assert "t[1000]" not in text


def test_a_landscape_is_the_goal_at_each_world():
    spec = cfcheck.loads(SPEC)
    for term, flipped in (("landscape(good, x, y)", False), ("landscape(good, y, x)", True)):
        found = spec.ask(term, "v").value
        truths = tuple(zip(*found.truths, strict=True)) if flipped else found.truths
        assert truths == tuple(tuple(x + 2 * y > 12 if x + y < 17 else None for x in range(10)) for y in range(10))
        assert found.focus == ((5, 2) if flipped else (2, 5))


# The page may run no script, so a frame around it takes the measures.
PROBE = """<iframe src="report.html" style="width: %dpx" onload="
const page = this.contentDocument, inside = (box, outer) => box.left >= outer.left - 1 && box.right <= outer.right + 1;
const clipped = [...page.querySelectorAll('svg text')].filter(
  text => !inside(text.getBoundingClientRect(), text.ownerSVGElement.getBoundingClientRect()));
const root = page.documentElement, badge = this.contentWindow.getComputedStyle(page.querySelector('.badge.bad'));
const fetched = this.contentWindow.performance.getEntriesByType('resource').length;
const fits = root.scrollWidth <= root.clientWidth;
document.body.append(`[${fits} ${clipped.length} ${fetched} ${badge.color}]`)"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_audit_report_in_a_browser(cli, tmp_path):
    options = ("--protected", "sex", "--protected", "region", "--favourable", "1", "--out", tmp_path)
    cli("audit", STORED / "model.json", STORED / "people.csv", *options)
    (tmp_path / "probe.html").write_text(PROBE % 1000 + PROBE % 380)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"]
    flags += [
        f"--user-data-dir={tmp_path / 'profile'}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and not os.geteuid()),
    ]
    shown = subprocess.run(["chromium", *flags, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120)
    # At both widths: nothing overflows, no label is clipped, nothing is fetched, and the styles apply.
    assert shown.stdout.count(b"[true 0 0 rgb(179, 38, 30)]") == 2, shown.stdout[-300:]
