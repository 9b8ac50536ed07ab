"""Every transcript in the docs is real.

A `console` block holds `$ cfcheck …` lines and their output, in which a line `...` stands for any lines. A block
whose first line is `# file: NAME` is saved for the page's later transcripts. A `pycon` block is a doctest.
"""

import doctest
import re
import shlex
import shutil

import pytest

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "examples").glob("*/README.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def pattern(expected):
    return "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n" for line in expected)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|pycon)", page.read_text(encoding="utf-8"))],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_transcripts(page, cli, mortgage, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("out"))
    shutil.copytree(mortgage / "out", tmp_path / "examples" / "mortgage" / "out")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.match(r"# file: (\S+)\n", body):
            (tmp_path / named[1]).write_text(body if language != "csv" else body[named.end() :], encoding="utf-8")
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "console":
            for transcript in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, *expected = transcript.rstrip("\n").split("\n")
                program, *arguments = shlex.split(command, comments=True)
                assert program == "cfcheck", command
                lines = cli(*arguments).output.splitlines(keepends=True)
                output = "".join(line for line in lines if not line.startswith("cfcheck: compiling"))
                assert re.fullmatch(pattern(expected), output), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
