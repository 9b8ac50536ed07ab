import os
import runpy
import sys
import tempfile

import numba
import pytest
from numba.core import caching

SOURCE = "from cfcheck.runtime.kernels import kernel\n\n@kernel\ndef shifted(x):\n    return x + 0x1234567\n"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX owners and modes")


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Load and run a kernel anew, and say whether its code came from the disk."""
    (tmp_path / "install").mkdir()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "install" / "module.py").write_text(SOURCE)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    def run():
        shifted = runpy.run_path(str(tmp_path / "install" / "module.py"), run_name=__name__)["shifted"]
        assert shifted(1) == 0x1234568
        return bool(shifted.stats.cache_hits)

    return run


@pytest.fixture
def read_only(tmp_path, monkeypatch):
    """A file in a folder's place stops even root from writing there."""
    (tmp_path / "install" / "__pycache__").touch()
    (tmp_path / "home").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda data: b""),
        ("*.nbi", lambda data: data[:-20]),
        ("*.nbc", lambda data: bytes(len(data))),
        ("*.nbc", lambda data: data.replace(b"\x67\x45\x23\x01", b"\x67\x45\x23\x02")),
    ],
)
def test_a_damaged_cache_is_rebuilt(cached, tmp_path, pattern, damage):
    assert not cached()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [cached(), cached()] == [False, True]


@posix
def test_a_read_only_install_and_home(cached, read_only):
    assert [cached(), cached()] == [False, True]
    assert numba.config.CACHE_DIR == ""


@posix
def test_a_temporary_folder_that_others_can_write_is_not_used(cached, read_only, tmp_path):
    folder = tmp_path / "tmp" / f"cfcheck-{os.getuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    assert [cached(), cached()] == [False, False]
    assert not list(folder.iterdir())


def test_a_full_disk(cached, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert [cached(), cached()] == [False, False]
