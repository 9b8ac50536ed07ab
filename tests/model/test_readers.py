import datetime
import random
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from cfcheck.formula.domains import BOOL, NUMBER, Categories, decode
from cfcheck.model.readers import bulk, frame_table, looks_like_identifier, read_table
from cfcheck.model.table import Guessed, Series
from cfcheck.runtime import limits
from cfcheck.runtime.errors import InputError

CLEAN = "sex,income,owner\nmale,1200.5,true\nfemale,,false\nfemale,30,true\n"
EXPECTED = {"sex": ["male", "female", "female"], "income": [1200.5, None, 30], "owner": [True, False, True]}


def values(table):
    cells = {name: [decode(code, s.sort) for code in s.codes.tolist()] for name, s in table.columns.items()}
    return {name: [float(v) if isinstance(v, Fraction) else v for v in column] for name, column in cells.items()}


@pytest.fixture(params=["small", "large"])
def read(request, tmp_path, tuned):
    if request.param == "large":
        tuned(BULK_BYTES=0)

    def read(text, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3, 4]),
        (CLEAN.rstrip(), [2, 3, 4]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
        (CLEAN.replace("\n", "\r"), [2, 3, 4]),
        (CLEAN.replace("\n", "\n\n"), [3, 5, 7]),
        (CLEAN.replace("\n", "\n,,\n"), [3, 5, 7]),
        (CLEAN.replace("\n", ",,\n"), [2, 3, 4]),
        (CLEAN.replace(",", " , "), [2, 3, 4]),
        (CLEAN.replace(",", "\t"), [2, 3, 4]),
        (CLEAN.replace(",", ";").replace("1200.5", "1.200,50"), [2, 3, 4]),
        ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4, 5]),
        (CLEAN.replace("1200.5", '"$1,200.50"').replace("true", "TRUE").replace(",,", ",NA,"), [2, 3, 4]),
        ("Loans\n" + CLEAN, [3, 4, 5]),
        ("Loans,,\nExported:,today,\n,,\n" + CLEAN, [5, 6, 7]),
        ("Loans, by sex\n\n" + CLEAN.replace(",", ";").replace(".", ","), [4, 5, 6]),
        (CLEAN + "Total,1230.5,\n\nSource: the bank\n", [2, 3, 4]),
        (CLEAN + ",,\nSource: the bank,,\n", [2, 3, 4]),
    ],
)
def test_files_as_spreadsheets_save_them(read, text, lines):
    table = read(text)
    assert values(table) == EXPECTED
    assert table.lines.tolist() == lines
    assert [s.sort for s in table.columns.values()] == [Categories(("female", "male")), NUMBER, BOOL]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,a\n2.500,b\n", [1.234, 2.5]),
        ("x;y\n1.234;0,5\n2.500;1\n", [1234, 2500]),
        ("x;y\n1,234;0,5\n2,500;1\n", [1.234, 2.5]),
        ('x,y\n"1,234",0.5\n7,1\n', [1234, 7]),
        ('x,y\n"1,5",a\n7,b\n', [1.5, 7]),
        ("x\n12.3%\n0\n100%\n", [0.123, 0, 1]),
        ("x\n(5)\n−2\n1e3\n1 000\n+.5\n", [-5, -2, 1000, 1000, 0.5]),
        ("x\n1\nNA\nNaN\n?\n", [1, None, None, None]),
        ("x\nNA\nEU\n?\n", ["NA", "EU", "?"]),
        ("x\nTrue\nNA\nFALSE\n", [True, None, False]),
        ("x\nyes\nno\n", ["yes", "no"]),
        ("x\nlow\nhigh\nmid\n3\n", ["low", "high", "mid", "3"]),
        ("x\nSa\u0303o\xa0Paulo\n", ["Sa\u0303o\xa0Paulo"]),
        ("x,y\npartial,1\npartial,2\ntotal,9\n", ["partial", "partial", "total"]),
        (",x\n0,a\n1,b\n", ["a", "b"]),
    ],
)
def test_cells(read, text, expected):
    assert values(read(text))["x"] == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("x;y\n1;a\n1.234;b\n", 3, "`1.234` may have either decimals or a thousands separator"),
        ('x,y\n"1,234",a\n', 2, "`1,234` may have either"),
        ("x;y\n1,5;a\n2,5;a\n1.5;b\n", 4, "`1.5` has another decimal mark"),
        ("x\n5%\n6%\n7\n", 4, "`7` has another unit"),
        ('x,y\n1,"two\nlines"\n2,b\nten,c\n', 5, "in column `x`, `ten` is among numbers"),
        ("x\n1\n2\ninf\n", 4, "finite"),
        ("x\n1\n1e999\n", 3, "too large"),
        ("x\nmale\nMale\nmale\n", 3, "`Male` is also written `male`"),
        ("x\na b\na\xa0b\n", 3, r"`a\\xa0b` is also written `a b`"),
        ("x,y,x\n1,2,3\n", 1, "2 columns are called `x`"),
        ("x,y\n1,2\n3\n4,5\n", 3, "this row has 1 cell, but the header on line 1 has 2"),
        ("x,y\n1,2\n3,4,5\n6\n", 3, "this row has 3 cells"),
        ("x,y\nr1,2,a\nr2,4,b\n", 2, "this row has 3 cells"),
        ('x,y\n1,"a\n\nb"\n\n3\n4,c\n', 6, "this row has 1 cell"),
        ("x,y\n1,2\n3,4,\n5\n6,7\n", 4, "this row has 1 cell"),
        ('x,y\n1,2\n3,"open\n4,5\n', 3, "unmatched quote"),
        ("x\nfemale\nfemale.\nfemale\n", 3, "`female.` is also written `female`"),
        ("x\nF\nF\nF.\n", 4, "`F.` is also written `F`"),
        ("x\né\né\ne\u0301\n", 4, "accents encoded differently"),
        ("1,2\n3,4\n", 1, "no header"),
        ("10,f\n10,m\n20,f\n", 1, "no header"),
        ("39, State-gov, 77516, ?\n50, Private, 83311, 1\n", 1, "no header"),
        ("5.1,3.5,setosa\n4.9,3.0,virginica\n", 1, "no header"),
        ("high,high,low\nhigh,low,low\nlow,high,mid\n", 1, "no header"),
        (b"x\na\n\x81\xe9\n", 3, "not text in UTF-8, UTF-16 or Windows-1252"),
        (b"\xef\xbb\xbfx\na\nJos\xe9\n", 3, "not text in"),
        (CLEAN.encode("utf-16-le"), 1, "not text"),
        (CLEAN.encode("utf-32"), 1, "not text"),
        ("x,y\n", 0, "no rows"),
        ("\n \n", 0, "empty"),
    ],
)
def test_errors_name_the_line_and_the_cause(read, text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(text)
    assert caught.value.diagnostics[0].place.line == line


@pytest.mark.parametrize(
    "text",
    [
        "land,2019,2020\nFR,1,2\nDE,3,4\n",
        "0,1,2,label\n0,1,2,a\n0,1,0,b\n",
        "age,10,20\n1,10,20\n",
        "smoker,sex\nsmoker,f\nnon-smoker,m\n",
        "grade,x\nA,1\nA+,2\nA-,3\n",
    ],
)
def test_headers_that_resemble_values(read, text):
    assert ",".join(read(text).columns) == text.partition("\n")[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_encodings(read, encoding):
    table = read("Größe\tpay\nMünde\t€1\xa0200\n18–25\t€5\n".encode(encoding))
    assert values(table) == {"Größe": ["Münde", "18–25"], "pay": [1200, 5]}
    assert isinstance(table.columns["Größe"].sort, Guessed) == (encoding == "cp1252")


def test_a_repeated_name_is_an_error_only_when_read(read):
    table = read("x,note,note\n1,2,a\n", lenient={"note"})
    assert table.columns["x"].codes.tolist() == [1]
    with pytest.raises(InputError, match="csv:1: error: 2 columns are called `note`"):
        values(table)


def test_declared_and_unused_columns(read):
    table = read("zip,flag,ticket,n\n01,true,1,1\n1,NA,A/5,2\n", textual={"zip", "flag"}, lenient={"ticket", "n"})
    assert values(table) == {"zip": ["01", "1"], "flag": ["true", "NA"], "ticket": ["1", "A/5"], "n": [1, 2]}


def test_files_that_cannot_be_read(tmp_path, monkeypatch):
    for name in ["bad.parquet", "bad.xlsx"]:
        (tmp_path / name).write_text(CLEAN)
    for name, cause in [
        ("no.csv", "No such"),
        ("", "not a file"),
        ("bad.parquet", "Parquet"),
        ("bad.xlsx", "workbook"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name)
    monkeypatch.setattr(limits, "TABLE_BYTES", 10)
    with pytest.raises(InputError, match="at most"):
        read_table(tmp_path / "bad.xlsx")


def test_a_small_file_does_not_import_polars(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("sex", "género"), encoding="utf-8")
    code = "import sys, pathlib, cfcheck.model.readers as r; r.read_table(pathlib.Path('t.csv')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"polars", "webencodings", "arff", "gzip"} & set(loaded.stdout.split())


def random_file(rng):
    kinds = [
        ["1", "20", "-3", "", "NA", " 4 ", "007"],
        ["0.5", "1.234", "1e3", "2.", ".5", "nan"],
        ['"0,5"', '"1,234"', "7", '"1.234,5"'],
        ["a", "b c", '"d,e;f"', '"g\nh"', '"i ""j"""', '""', '"k\n\nl"'],
        ["true", "FALSE", ""],
    ]
    separator = rng.choice(",;\t")
    columns = [rng.sample(kind, rng.randint(1, 3)) for kind in rng.choices(kinds, k=rng.randint(1, 4))]
    rows = [[f"c{at}" for at in range(len(columns))]]
    rows += [[rng.choice(cells) for cells in columns] for _ in range(rng.randint(1, 6))]
    text = "".join(separator.join(row) + rng.choice(["\n", "\n", "\r\n", "\n\n"]) for row in rows)
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randrange(len(text) + 1)
        text = (
            text[:at] + rng.choice([*'",;\n\r\t .%-e_é\xa0\ufeff', "", "inf", "Total"]) + text[at + rng.randint(0, 1) :]
        )
    return text


def test_polars_and_the_plain_parser_agree_on_damaged_files(tmp_path, monkeypatch, tuned, seeds=range(600)):
    path, bodies, read_body = tmp_path / "t.csv", [], bulk.read_body
    monkeypatch.setattr(bulk, "read_body", lambda *args: bodies.append(read_body(*args)) or bodies[-1])

    def outcome(threshold):
        tuned(BULK_BYTES=threshold)
        try:
            table = read_table(path)
        except InputError as error:
            return error.diagnostics[0].place
        return values(table), table.lines.tolist()

    for seed in seeds:
        path.write_bytes(random_file(random.Random(seed)).encode())
        assert outcome(0) == outcome(10**9), path.read_bytes()
    assert sum(map(bool, bodies)) > len(seeds) / 3


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(library):
    assert values(frame_table(library.DataFrame(EXPECTED), "df")) == EXPECTED
    frame = library.DataFrame(
        {
            "single": np.array([0.1, 16.3], dtype=np.float32),
            "digits": ["01", " 2"],
            "code": [3, 10],
            "flag": [True, None],
            "money": [Decimal("0.10"), None],
            "day": [datetime.date(2020, 1, 2), None],
            "nothing": [None, None],
        }
    )
    assert values(frame_table(frame, "df", textual={"code"})) == {
        "single": [0.1, 16.3],
        "digits": ["01", " 2"],
        "code": ["3", "10"],
        "flag": [True, None],
        "money": [0.1, None],
        "day": ["2020-01-02", None],
        "nothing": [None, None],
    }
    with pytest.raises(InputError, match="df, row 1: error: column `x` holds an infinite number"):
        frame_table(library.DataFrame({"x": [1.0, np.inf]}), "df")


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None], dtype="Int64"),
            "single": pd.array([0.1, None], dtype="Float32"),
            "flag": pd.array([None, False], dtype="boolean"),
            "grade": pd.Categorical([2, 1], categories=[3, 2, 1]),
            "sparse": pd.arrays.SparseArray([0.0, 1.5]),
            "lists": [[1], [2]],
            0: [1.0, 2.5],
        }
    ).set_axis([7, 3])
    assert values(frame_table(frame, "df", textual={"0"})) == {
        "whole": [1, None],
        "single": [0.1, None],
        "flag": [None, False],
        "grade": ["2", "1"],
        "sparse": [0, 1.5],
        "lists": ["[1]", "[2]"],
        "0": ["1", "2.5"],
    }
    with pytest.raises(InputError, match="not a `dict`"):
        frame_table({}, "df")


def test_parquet(tmp_path):
    pl.DataFrame(EXPECTED).cast({"sex": pl.Categorical}).write_parquet(tmp_path / "t.parquet")
    assert values(read_table(tmp_path / "t.parquet")) == EXPECTED


def test_a_damaged_parquet_file_gives_one_error_and_no_backtrace(tmp_path, capfd):
    path = tmp_path / "t.parquet"
    pl.DataFrame({"flag": [True, None] * 100}).write_parquet(path, compression="uncompressed")
    whole, errors = path.read_bytes(), set()
    for at in range(4, 100):
        for byte in (0, 2, 0x7F):
            path.write_bytes(whole[:at] + bytes([byte]) + whole[at + 1 :])
            try:
                read_table(path)
            except InputError as error:
                errors.add(error.diagnostics[0].message.partition(":")[0])
    assert errors == {"this is not a readable Parquet file"}
    assert capfd.readouterr().err == ""


class Unprintable:
    def __str__(self):
        raise ValueError("no text")


def test_odd_columns_that_nothing_reads(tmp_path):
    odd = {
        "nested": pl.Series([[{"a": 1}], None]),
        "far": pl.Series([2**31 - 1, 0]).cast(pl.Date),
        "long": pl.Series([2**62, 0]).cast(pl.Duration("ms")),
        "^x.*$": ["a", "b"],
    }
    pl.DataFrame({"x": [1, 2], **odd}).write_parquet(tmp_path / "t.parquet")
    cells = [[1, Unprintable(), 1j, {}, pd.Period("2020"), np.ones(2), 10**400, 5, 6]] * 2
    frame = pd.DataFrame(cells, columns=["x", "far", 1, ("a", "b"), None, 2.5, "huge", 7, "7"], dtype=object)
    for table in (
        read_table(tmp_path / "t.parquet", lenient=odd),
        frame_table(frame.astype({1: complex}), "df", lenient=set(map(str, frame.columns[1:]))),
    ):
        assert table.columns["x"].codes[0] == 1
        with pytest.raises(InputError, match=r"column `far`, of type \w+, cannot be read"):
            table.columns["far"].codes.tolist()
    with pytest.raises(InputError, match="column `far`"):
        read_table(tmp_path / "t.parquet")


def test_workbooks(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        loans, other = book.add_worksheet("Loans"), book.add_worksheet("Other")
        loans.write("B2", "Loans by sex")
        for at, (name, cells) in enumerate(EXPECTED.items()):
            loans.write_column(3, 1 + at, [name, *cells])
        other.write_column("A1", ["x", 0.123456789012, 1e-12, 1.234])
        other.write_column("B1", ["zip", "007", 8, "9"])
    table = read_table(tmp_path / "t.xlsx#Loans")
    assert (values(table), table.lines.tolist()) == (EXPECTED, [5, 6, 7])
    other = read_table(tmp_path / "t.xlsx#Other", textual={"zip"})
    assert values(other) == {"x": [0.123456789012, 1e-12, 1.234], "zip": ["007", "8", "9"]}
    for name, cause in [("t.xlsx", "several sheets"), ("t.xlsx#loan", "did you mean `Loans`")]:
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "codes", "text", "expected"),
    [
        ("Unnamed: 0", range(3), False, True),
        ("id", range(10), False, True),
        ("CustomerID", range(1000, 9000, 7), False, True),
        ("full_name", range(10), True, True),
        ("n", range(1, 200), False, True),
        ("reference", range(200), True, True),
        ("x", range(10), False, False),
        ("city", range(10), True, False),
        ("age", range(18, 90), False, False),
        ("income", range(1000, 9000, 7), False, False),
        ("paid", range(1000, 9000, 7), False, False),
        ("branch_id", [1, 2, 3] * 50, False, False),
        ("index", np.arange(100) / 7, False, False),
    ],
)
def test_identifiers(name, codes, text, expected):
    sort = Categories(tuple(map(str, codes))) if text else NUMBER
    assert looks_like_identifier(name, Series(sort, np.array(codes, dtype=float))) is expected
