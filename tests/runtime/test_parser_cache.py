import platformdirs

from cfcheck.syntax.parser import grammar

SPEC = "feature x : 0..3\ncheck: x > 1 []-> x > 0"


def test_a_damaged_or_unwritable_table_is_rebuilt(tmp_path, monkeypatch):
    expected = grammar().parse(SPEC, "spec")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
    grammar.__wrapped__()
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes().replace(b"feature", b"fixture"))
    assert grammar.__wrapped__().parse(SPEC, "spec") == expected
    assert b"fixture" not in file.read_bytes()
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: file)
    assert grammar.__wrapped__().parse(SPEC, "spec") == expected
