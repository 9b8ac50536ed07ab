import bz2
import gzip
import io
import lzma
import zipfile

import pytest

from cfcheck.model.readers import read_table
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError
from tests.model.test_readers import CLEAN, EXPECTED, values

ARFF = """\
% A comment
@RELATION my loans

@ATTRIBUTE\tsex\t{male, 'female'}
@attribute 'income' integer
@attribute owner {true,false}
@DATA
male,1200.5,true
% Another
'female', ?, false

"female",30,true
"""


def zipped(data, *others):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("__MACOSX/data/._t.csv", "data/", *others):
            archive.writestr(name, "")
        archive.writestr("data/t.csv", data)
    return buffer.getvalue()


PACKERS = {"t.csv.gz": gzip.compress, "t.CSV.BZ2": bz2.compress, "t.xz": lzma.compress, "t.zip": zipped}


@pytest.fixture
def read(tmp_path):
    def read(name, data, part="", **options):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_table(tmp_path / (name + part), **options)

    return read


@pytest.mark.parametrize(("name", "pack"), PACKERS.items())
def test_compressed_tables(read, name, pack, monkeypatch):
    packed = pack(CLEAN.encode())
    assert values(read(name, packed)) == EXPECTED
    for damaged in (packed[:-30], CLEAN):
        with pytest.raises(InputError, match="not a readable"):
            read(name, damaged)
    monkeypatch.setattr(limits, "TABLE_BYTES", 2000)
    with pytest.raises(InputError, match="once unpacked"):
        read(name, pack(CLEAN.encode() * 100))


def test_an_archive_of_several_files(read):
    archive = zipped(CLEAN, "readme.txt")
    assert values(read("t.zip", archive, "#data/t.csv")) == EXPECTED
    for part, cause in [("", "several files: `readme.txt`, `data/t.csv`"), ("#data/u.csv", "mean `data/t.csv`")]:
        with pytest.raises(InputError, match=cause):
            read("t.zip", archive, part)


def test_arff(read):
    for table in (read("t.arff", ARFF), read("t.arff.gz", gzip.compress(ARFF.replace("\n", "\r\n").encode("utf-16")))):
        assert (values(table), table.lines.tolist()) == (EXPECTED, [8, 10, 12])
    head = "@relation r\n@attribute 'it\\'s a code'{1,2}\n@attribute day date 'yyyy'\n@attribute town string\n@data\n"
    table = read("t.arff", head + "2,2020,'Münde, O\\'Hare'\n?,?,?\n")
    assert values(table) == {"it's a code": ["2", None], "day": [2020, None], "town": ["Münde, O'Hare", None]}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (ARFF + "male,1\n", 13, "one cell for each of the 3"),
        (ARFF + "male,1,true,2\n", 13, "one cell for each"),
        (ARFF + "male,ten,true\n", 13, "`ten` is among numbers"),
        (ARFF + "'male,1,true\n", 13, "not readable as ARFF"),
        (ARFF + "{0 male}\n", 13, "sparse"),
        (CLEAN, 4, "not readable as ARFF"),
    ],
)
def test_arff_errors(read, text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read("t.arff", text)
    assert caught.value.diagnostics[0].place.line == line


def test_init_reads_each_form(cli, tmp_path, monkeypatch):
    import pandas as pd
    import xgboost

    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame([(pay, sex) for pay in range(10, 100, 10) for sex in "fm"], columns=["pay", "sex"])
    xgboost.XGBClassifier(n_estimators=2, min_child_weight=0).fit(rows[["pay"]], rows.pay > 40).save_model("m.json")
    rows.to_csv("t.csv.gz", index=False)
    rows.assign(town="Münde").to_csv("windows.csv", index=False, encoding="cp1252")
    rows[["pay", "sex", "sex"]].to_csv("unread-twice.csv", index=False)
    rows[["pay", "pay"]].to_csv("read-twice.csv", index=False)
    rows.to_csv("bare.data", index=False, header=False)
    head = "@relation r\n@attribute pay numeric\n@attribute sex {f,m}\n@data\n"
    (tmp_path / "t.arff").write_text(head + (tmp_path / "bare.data").read_text())
    for name in ("t.csv.gz", "windows.csv", "unread-twice.csv", "t.arff"):
        assert cli("init", "m.json", name, "-o", f"{name}.cf").exit_code == 0
        assert "5/9" in cli("eval", f"{name}.cf", "share(model = 1)", "--at", "rows").stdout
    for name, cause in [("bare.data", "has no header"), ("read-twice.csv", "2 columns are called `pay`")]:
        refused = cli("init", "m.json", name)
        assert (refused.exit_code, cause in refused.stderr) == (2, True)
    assert "2 columns are called `sex`" in cli("eval", "unread-twice.csv.cf", "sex", "--at", "0").output
