import runpy
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

from cfcheck.cli import main
from cfcheck.runtime import tuning

ROOT = Path(__file__).parent.parent


@pytest.fixture
def tuned():
    """`tuned(NAME=value)` overrides thresholds of `runtime/tuning.py` for the rest of the test."""
    with ExitStack() as stack:
        yield lambda **thresholds: stack.enter_context(tuning.overridden(**thresholds))


@pytest.fixture
def cli():
    """Run `cfcheck` in this process. A traceback fails the test."""
    return lambda *arguments, **more: CliRunner().invoke(
        main, list(map(str, arguments)), catch_exceptions=False, **more
    )


@pytest.fixture(scope="session")
def mortgage(tmp_path_factory):
    """A copy of the mortgage example's folder, with the model trained."""
    folder = tmp_path_factory.mktemp("examples") / "mortgage"
    shutil.copytree(ROOT / "examples" / "mortgage", folder, ignore=shutil.ignore_patterns("out"))
    runpy.run_path(str(folder / "train.py"))["main"](folder / "out")
    return folder
