"""A built wheel holds everything, and runs outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

from tests.conftest import ROOT


def test_the_wheel_runs_a_bundled_spec(tmp_path):
    source = tmp_path / "source"
    for name in ("cfcheck", "grammar", "specs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    wanted = {path.relative_to(source).as_posix() for path in source.glob("*/**/*") if path.is_file()}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True, capture_output=True
    )

    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name if name.startswith("cfcheck/") else f"cfcheck/{name}" for name in wanted} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "installed")
    command = [sys.executable, "-m", "cfcheck", "check", "specs/basics/loan.cf"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.startswith(str(tmp_path / "installed"))
