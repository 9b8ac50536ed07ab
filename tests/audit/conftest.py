import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "format-1"

collect_ignore = ["narrow"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    """The working folder, with a small model, its table, and in `audit` what release 0.1 made of them."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def audit(cli, here):
    def run(*options, model="model.json", data="people.csv", protected="sex", favourable="1", out="out"):
        return cli("audit", model, data, "--protected", protected, "--favourable", favourable, "--out", out, *options)

    return run
