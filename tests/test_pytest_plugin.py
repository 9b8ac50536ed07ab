import subprocess
import sys

SPEC = """\
feature a, b : bool
check "holds": a -> a
check "holds": b -> b
refute "x::y": a
check "does not hold": a -> b
check "vacuous": a and not a □→ b
check: unknown_name
"""


def run(folder, *arguments):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "cfcheck.pytest_plugin",
        "-v",
        "-p",
        "no:cacheprovider",
        *arguments,
    ]
    return subprocess.run([*command, "--disable-plugin-autoload"], cwd=folder, capture_output=True, encoding="utf-8")


def test_each_query_is_a_test(tmp_path):
    (tmp_path / "a.cf").write_text(SPEC, encoding="utf-8")
    (tmp_path / "library.cf").write_text("feature c : bool")
    (tmp_path / "no_data.cf").write_text('data d = "absent.csv"\ncheck "first": true')
    output = run(tmp_path).stdout
    for line in [
        *["a.cf::holds PASSED", "a.cf::holds (query 2) PASSED", "a.cf::x:y PASSED", "a.cf::vacuous PASSED"],
        *["a.cf::does not hold FAILED", "for example {a: true, b: false}", "a.cf::check: unknown_name FAILED"],
        *["no_data.cf::first FAILED", "cannot read the table", "3 failed, 4 passed"],
    ]:
        assert line in output
    assert "Traceback" not in output
    assert "1 failed in" in run(tmp_path, "a.cf::vacuous", "--cfcheck-strict").stdout


def test_a_syntax_error_stops_collection_unless_the_file_is_left_out(tmp_path):
    (tmp_path / "main.cf").write_text("myhostname = example")
    (tmp_path / "test_a.cf").write_text("check: true")
    assert "main.cf:1:1: error: unexpected `myhostname`" in run(tmp_path).stdout
    assert run(tmp_path, "-o", "cfcheck_files=test_*.cf").returncode == 0


def test_importing_the_plugin_loads_no_checker():
    code = "import sys, cfcheck.pytest_plugin; assert not {'numpy', 'lark'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
