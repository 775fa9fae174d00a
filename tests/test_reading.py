import io
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from lfda.cli.reading import read_table
from lfda.errors import DataError

CLEAN = "t,a,b\n0.5,1.25,1200\n1,-2,3.5\n2,,4\n"
VALUES = [[1.25, 1200], [-2, 3.5], [np.nan, 4]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def dated(*times):
    return "when;y\n" + "".join(f"{time};{n}\n" for n, time in enumerate(times))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 't,a,b\n"0,5","1,25",1200\n1,-2,"3,5"\n2,,4\n',
    "aligned with spaces": "# t  a  b\n 0.5  1.25  1200\n 1  -2  3.5\n 2  NA  4\n",
    "padded": CLEAN.replace(",", " , "),
    "title": "Levels, by day\nStation:,Oslo\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "footnote and comment": CLEAN.replace("\n1,", "\n# checked\n1,") + "Source: a survey\n",
    "repeated header": CLEAN.replace("\n1,", "\nt,a,b\n1,"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n") + "NA,NA,NA\n",
    "empty margins": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "thousands with dots": "t;a;b\n0,5;1,25;1.200\n1;-2;3,5\n2;;4\n",
    "thousands with spaces": CLEAN.replace("1200", "1\u202f200"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    **{f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", "n/a", "#N/A", "-")},
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_result(read, content):
    table = read(content)
    assert (table.time_name, table.names) == ("t", ("a", "b"))
    assert_array_equal(table.time, [0.5, 1, 2])
    assert_array_equal(table.values, VALUES)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = read_table("-")
    assert_array_equal(table.values, VALUES)
    assert (table.time_text, table.notes) == (("0.5", "1", "2"), ())


def test_no_header(read):
    table = read("1,\n2,5\n3,6\n")
    assert table.names == ("column 2",)
    assert_array_equal(table.time, [1, 2, 3])


def test_numbers_as_names(read):
    assert read("day,2019,2020\n1,2,3\n2,3,4\n").names == ("2019", "2020")
    assert read("0,2019,2020\n1,2,3\n2,3,4\n", header=1).names == ("2019", "2020")


def test_columns_by_loose_name_or_number(read):
    table = read(
        "Sea Level,w, Day ,z\nm,1/m2,d,m\n5,2,1,7\n6,3,2,8\n",
        time="day",
        values=["4", "sea_level"],
        weights="W",
    )
    assert table.names == ("z", "Sea Level")
    assert_array_equal(table.values, [[7, 5], [8, 6]])
    assert_array_equal(table.weights, [2, 3])


def test_long_table(read):
    table = read("site,t,y\n#1,1,2\nNA,1,3\n #1 ,2,4\n", group="site")
    assert (table.group_name, table.time_name) == ("site", "t")
    assert table.groups == ("#1", "NA", "#1")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("t,y,site\n1,2,Oslo\n2,3,Rome\n", "'site': it holds text"),
        ("t,y,on\n1,2,31.01.2020\n2,3,28.02.2020\n", "'on': it holds dates"),
        ("t,y,z\n1,2,\n2,3,\n", "'z': it is empty"),
        ("t,y,y\n1,2,3\n2,3,4\n", "now 'y (3)'"),
        ("t,y\n1,2\n2\n3,4\n", "Too few cells on line 3"),
        ("Levels\nt,y\n1,2\n2,3\n", "line 1: not data ('Levels')"),
        ("t,y\n1,2\nNA,NA\n2,3\n", "line 3: every cell is missing"),
        ("Date,y\n43833,2\n43834,3\n", "format it as dates"),
        ("1x,2\n2,3\n3,4\n", "--header 0"),
        (dated("25/12/1999", "26/12/99"), "two-digit years as 1999"),
        (dated("20200131", "20200201"), "--dates none"),
    ],
)
def test_what_is_skipped_or_assumed_is_noted(read, content, note):
    assert note in " ".join(read(content).notes)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("t,y\n1,2\n\n2,3o\n3,4\n", {}, "Line 4, column 'y': '3o' is not a number"),
        ("t,y\n1,2o\n2,3\n3,4\n", {}, "Line 2.*'2o'"),
        ("1,2o\n2,3\n3,4\n", {}, "Line 1.*--header 1"),
        ("t,y\n1,1_0\n2,3\n3,4\n", {}, "'1_0' is not a number"),
        ("t,y\n1,inf\n2,3\n", {}, "Line 2.*not finite"),
        ("t,y\n1,2\n,3\n", {}, "Line 3.*not a time"),
        (dated("2020-01-01", "NA", "2020-01-03"), {}, "Line 3.*not a time"),
        ("t,y\n1,2\n2,3\nTotal,5\n", {}, "Line 4.*'Total'"),
        ('t,y\n1,"1,234"\n2,5\n', {}, "Line 2.*'1,234'.*--decimal"),
        ("t;y\n1;1.234\n2;5\n", {}, "Line 2.*'1.234'.*--decimal"),
        ("t;y\n1;1.5\n2;2,5\n", {}, "Line 3.*'2,5'.*--decimal"),
        ("t,y\n1,2\n2,1,234\n3,4\n", {}, "Line 3 has 3 cells"),
        ('t,y,note\n1,2,"a\n2,3,b\n3,4,c\n', {}, "Line 2 has a quote"),
        (",t,y\n0,5,2\n1,7,3\n", {}, "--time 't'"),
        (dated("03/04/2020", "05/04/2020"), {}, "Line 2.*'03/04/2020'.*--dates dmy.*--dates mdy"),
        (dated("13/04/2020", "04/13/2020"), {}, "Line 3.*'04/13/2020'"),
        (dated("2020-02-28", "2020-02-30"), {}, "Line 3.*'2020-02-30'"),
        (dated("Jan-20", "Feb-20"), {}, "'Jan-20' is not a number or a full date"),
        (dated("31/12/68", "31/01/69"), {"dates": "dmy"}, "either century"),
        (dated("2020-01-01T10:00Z", "2020-01-01T11:00"), {}, "Line 3.*no time zone"),
        (dated("2020-01-01 10:00 CST", "2020-01-01 11:00 CST"), {}, r"\+01:00"),
        (CLEAN, {"values": ["c"]}, "--value 'c' matches no column.*'a', 'b'"),
        (CLEAN, {"time": "a", "values": ["a"]}, "given twice"),
        (CLEAN, {"weights": "a"}, "Line 3.*not a weight"),
        ("g,t,y\na,1,2\n,2,3\n", {"group": "g"}, "Line 3.*no group"),
        ("t,µ\n1,2\n".encode("cp1252"), {}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "--encoding klingon"),
        (CLEAN, {"sheet": "one"}, "--sheet"),
        ("t\n1\n2\n", {}, "no column of numbers"),
        ("t,y\n", {}, "no rows"),
        ("", {}, "no rows"),
        (b"PK\x03\x04 cut short", {}, "not a whole"),
    ],
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


def test_missing_file(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_flags_settle_doubts(read):
    assert read("t;y\n1;1,234\n", decimal=",").values[0, 0] == 1.234
    assert read("t;y\n1;1,234\n", decimal=".").values[0, 0] == 1234
    assert read(dated("03/04/2020"), dates="dmy").time[0] == np.datetime64("2020-04-03")
    assert read(dated("03/04/2020"), dates="mdy").time[0] == np.datetime64("2020-03-04")
    assert read(dated("20200131"), dates="none").time[0] == 20200131
    assert read(",t,y\n0,5,2\n1,7,3\n", time="t").names == ("y",)
    assert read("t,µ\n1,2\n".encode("utf-16"), encoding="utf-16").names == ("µ",)


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        *[
            (text, "2020-03-25")
            for text in (
                "2020-03-25",
                "2020/3/25",
                "25/03/2020",
                "3/25/2020",
                "25.03.2020",
                "20200325",
                "25 March 2020",
                "25-MAR-2020",
                "25-Mar-20",
                "Wednesday, March 25th, 2020",
                "Mar 25, 20",
            )
        ],
        *[
            (text, "2020-04-01")
            for text in ("2020-04", "4/2020", "04.2020", "202004", "Apr 2020", "2020-Q2")
        ],
        *[
            (text, "2020-03-25T14:30")
            for text in (
                "2020-03-25 14:30",
                "2020-03-25T14:30:00Z",
                "2020-03-25T20:00+05:30",
                "3/25/2020 2:30 PM",
                "25.03.2020 15:30 GMT+1",
                "Wed, 25 Mar 2020 09:30:00 -0500",
            )
        ],
        ("2020-03-25T14:30:00.000001", "2020-03-25T14:30:00.000001"),
    ],
)
def test_date_spellings(read, text, instant):
    table = read(dated(text, text))
    assert table.time.dtype == "datetime64[us]"
    assert (table.time[0], table.time_text[0]) == (np.datetime64(instant), text)


def test_one_date_settles_the_order_for_its_column(read):
    assert read(dated("03/04/2020", "13/04/2020")).time[0] == np.datetime64("2020-04-03")
    assert read(dated("03/04/2020", "04/13/2020")).time[0] == np.datetime64("2020-03-04")


def test_workbook(read):
    content = workbook(
        Empty=[],
        Levels=[["Title"], [], ["day", "y"], [datetime(2020, 4, 3), 1.234], ["2020-04-05", "2.5"]],
        Other=[["t", "z"], [1, 2], [2, None]],
    )
    table = read(content)
    assert_array_equal(table.time, np.array(["2020-04-03", "2020-04-05"], "datetime64[us]"))
    assert_array_equal(table.values, [[1.234], [2.5]])
    assert "--sheet" in table.notes[0]
    assert_array_equal(read(content, sheet="other").values, [[2], [np.nan]])
    with pytest.raises(DataError, match="Empty, Levels, Other"):
        read(content, sheet="Fourth")


def test_formula_without_a_result_is_not_a_missing_value(read):
    with pytest.raises(DataError, match="B3"):
        read(workbook(Sheet=[["t", "y"], [1, 2], [2, "=B2+1"]]))


def test_missing_extra_says_what_to_install(read, monkeypatch):
    content = workbook(Sheet=[[1, 2]])
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DataError, match=r"lfda\[xlsx\]"):
        read(content)


@pytest.mark.parametrize(
    ("content", "rival"),
    [
        ("id,on,y\n1,2020-01-01,5\n2,2020-01-02,3\n3,2020-01-03,4\n", "on"),
        ("year,date,y\n2020,20200101,1\n2020,20200102,5\n2021,20210101,2\n", "date"),
        ("x,Time (s)\n5,1\n3,2\n4,3\n1,4\n", r"Time \(s\)"),
        ("level,year\n5,1993\n3,1991\n4,1994\n1,1992\n", "year"),
    ],
)
def test_a_first_column_that_is_plainly_not_time_is_refused(read, content, rival):
    with pytest.raises(DataError, match=f"--time '{rival}'"):
        read(content)
    assert read(content, time="1").time_name == content.partition(",")[0]


@pytest.mark.parametrize(
    ("content", "noted"),
    [
        ("height,age\n70,1\n80,2\n95,3\n99,4\n", True),
        ("a,b\n5,1\n3,2\n4,3\n1,4\n", True),
        ("t,y\n5,1\n3,2\n4,3\n1,4\n", False),
        ("depth,y\n1,1\n2,2\n3,4\n4,8\n", False),
    ],
)
def test_a_weaker_claim_to_be_time_is_noted(read, content, noted):
    table = read(content)
    assert table.time_name == content.partition(",")[0]
    assert ("--time" in " ".join(table.notes)) == noted
