import io
import sys
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from lfda.cli.commands import build_parser
from lfda.cli.reading import read_table
from lfda.errors import DataError

CLEAN = "t,a,b\n0.5,1.25,1200\n1,-2,3.5\n2,,4\n"
VALUES = [[1.25, 1200], [-2, 3.5], [np.nan, 4]]


def read_file(path, **options):
    """The table's parts under short names, and the notes. Options are flags."""
    words, notes = ["smooth", str(path)], []
    for name, given in options.items():
        for value in np.ravel(given).tolist():
            words += [f"--{name}", *[str(value)] * (value is not True)]
    table = read_table(build_parser().parse_args(words), notes)
    parts = {"names": tuple(table.values), "time_name": table.time_text.name, "notes": notes}
    return SimpleNamespace(**table._asdict() | parts | {"values": table.values.to_numpy()})


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, **options)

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
    "stars": CLEAN.replace(",,", ",***,"),
    "percent comment": "% A record\n% t, a, b\n%\n 0.5  1.25  1200\n 1  -2  3.5\n 2  NA  4\n",
    "semicolon comment": "; A record\n; " + CLEAN,
    "semicolon comment and delimiter": "; A record\n; " + CLEAN.replace(",", ";"),
    "long preamble": "# note 2, of 1995, on 3.5\n" * 500 + "# " + CLEAN,
    "settings": "Rate,Frames\n100,3\nGain,5\n\n" + CLEAN,
    "units": CLEAN.replace("b\n", "b\ns,m,kg\n"),
    "units in brackets": CLEAN.replace("b\n", "b\n[s],[m],[m]\n"),
    "a logger's four header lines": '"TOA5","Hut","CR1000","77"\n'
    + CLEAN.replace("b\n", "b\nTS,V,V\n,Smp,Avg\n"),
    "a row commented out": CLEAN.replace("\n1,", "\n#0.7,9,9\n1,"),
    "a remark between rows": CLEAN.replace("\n1,", "\nSensor changed\n1,"),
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
    table = read_file("-")
    assert_array_equal(table.values, VALUES)
    assert (list(table.time_text), table.notes) == (["0.5", "1", "2"], [])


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
        value=["4", "sea_level"],
        weights="W",
    )
    assert table.names == ("z", "Sea Level")
    assert_array_equal(table.values, [[7, 5], [8, 6]])
    assert_array_equal(table.weights, [2, 3])


def test_long_table(read):
    table = read("site,t,y\n#1,1,2\nNA,1,3\n #1 ,2,4\n", group="site")
    assert (table.groups.name, table.time_name) == ("site", "t")
    assert tuple(table.groups) == ("#1", "NA", "#1")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("t,y,site\n1,2,Oslo\n2,3,Rome\n", "'site': it holds text"),
        ("t,y,on\n1,2,31.01.2020\n2,3,28.02.2020\n", "'on': it holds dates"),
        ("t,y,z\n1,2,\n2,3,\n", "'z': it holds nothing"),
        ("t,y\n1,2\n2\n3,4\n", "Too few cells on line 3"),
        ("Levels\nt,y\n1,2\n2,3\n", "line 1: not data ('Levels')"),
        ("t,y\n1,2\nNA,NA\n2,3\n", "line 3: not data"),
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
        ("1,2o\n2,3\n3,4\n", {}, "Line 1.*--header"),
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
        (CLEAN, {"value": ["c"]}, "--value 'c' matches no column.*'a', 'b'"),
        (CLEAN, {"time": "a", "value": ["a"]}, "given twice"),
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
        read_file(tmp_path / "absent.csv")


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
    assert table.time.dtype.kind == "M"
    assert (table.time[0], table.time_text.iloc[0]) == (np.datetime64(instant), text)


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


def test_shared_names_are_told_apart(read):
    assert read("t,y,y\n1,2,3\n2,3,4\n").names == ("y", "y (3)")
    table = read(
        "Frame#\tTime\tKnee\t\tHip\t\n\t\tX1\tY1\tX2\tY2\n\n1\t0.5\t1\t2\t3\t4\n",
        time="Time",
        value=["Knee", "Y2"],
    )
    assert (table.names, table.values.tolist()) == (("Knee", "Y2"), [[1, 4]])


def columns(header, *cells):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*cells, strict=True))])


N = np.arange(30)
LEVELS = np.round(20 + 5 * np.sin(N), 2)
HOURS = np.datetime64("2021-05-13") + N.astype("m8[h]")
MONTHS = np.datetime64("2001-01") + N


@pytest.mark.parametrize(
    ("code", "levels"),
    [
        (-99.99, LEVELS),
        (9999, LEVELS),
        (-200, 700 * np.exp(np.sin(N))),
        (1e36, LEVELS),
        (-9.99, LEVELS / 20),
    ],
    ids=range(5),
)
def test_a_code_for_missing_is_never_data(read, code, levels):
    content = columns("t,y", N, np.where(N == 7, code, levels))
    with pytest.raises(DataError, match=r"Line 9.*--missing"):
        read(content)
    assert np.flatnonzero(np.isnan(read(content, missing=code).values)).tolist() == [7]
    assert read(content, missing="none").values[7] == code


def test_each_code_is_asked_about_and_ordinary_extremes_are_not(read):
    content = columns("t,y", N, np.select([N == 3, N == 7], [-999, -99.9], LEVELS))
    with pytest.raises(DataError, match=r"--missing -99\.9 "):
        read(content, missing=-999)
    assert np.isnan(
        read(columns("t,y", N, np.where(N == 7, "OVER", LEVELS)), missing="OVER").values[7]
    )
    for levels in (
        np.where(N == 7, 87.3, LEVELS),
        np.where(N % 3, 0, LEVELS - 14),
        N * 3 + 12,
        10 * N - 200,
    ):
        assert_array_equal(read(columns("t,y", N, levels)).values[:, 0], levels)


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Date,Time", [[f"{13 + n // 24}/05/2021" for n in N], [f"{n % 24}:00" for n in N]], HOURS),
        (
            "Date,Time",
            [[f"{13 + n // 24}/05/2021" for n in N], [f"{n % 24:02}.00.00" for n in N]],
            HOURS,
        ),
        ("date,hour", [HOURS.astype("M8[D]"), N % 24], HOURS),
        ("year,month", [2001 + N // 12, 1 + N % 12], MONTHS),
        ("a,b", [2001 + N // 12, 1 + N % 12], MONTHS),
        ("Year,Month", [2001 + N // 12, [f"{month:%b}" for month in MONTHS.tolist()]], MONTHS),
        ("year,quarter", [2001 + N // 4, 1 + N % 4], MONTHS[0] + 3 * N),
        ("year,doy", [2021 + 0 * N, 5 + N], np.datetime64("2021-01-05") + N),
        ("YY,MM,DD,hh", [2021 + 0 * N, 5 + 0 * N, 13 + N // 24, N % 24], HOURS),
        ("day,month,year", [13 + 0 * N, 1 + N % 12, 2001 + N // 12], MONTHS.astype("M8[D]") + 12),
    ],
    ids=range(10),
)
def test_time_split_over_columns_is_joined_or_refused(read, header, cells, expected):
    content = columns(header + ",y", *cells, LEVELS)
    table = read(content, time=header.split(","))
    assert (table.names, table.time.tolist() == expected.astype(table.time.dtype).tolist()) == (
        ("y",),
        True,
    )
    if header == "Date,Time":
        assert_array_equal(read(content).time, expected)
    else:
        with pytest.raises(DataError, match="--time"):
            read(content)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("26:14:16", 94456),
        ("1.02:14:16", 94456),
        ("1 days 02:14:16", 94456),
        ("2:14", 8040),
        ("12:34.5", 754.5),
        ("0:00:01,25", 1.25),
        ("2:14 PM", 51240),
    ],
)
def test_elapsed_time(read, text, seconds):
    assert read(dated(text, text)).time[0] / np.timedelta64(1, "s") == seconds


def test_a_clock_that_passes_midnight_needs_its_date(read):
    with pytest.raises(DataError, match=r"Line 3.*--time DATE"):
        read(dated("23:59", "00:01"))


def test_a_dot_in_a_clock(read):
    clocks, minutes = [f"{10 + n // 4}.{n % 4 * 15:02}" for n in N], (600 + 15 * N).astype("m8[m]")
    assert_array_equal(
        read(dated(*(f"2020-01-01 {one}" for one in clocks))).time,
        np.datetime64("2020-01-01") + minutes,
    )
    for content in dated(*clocks), dated("2020-01-01 10.00", "2020-01-01 10.50"):
        with pytest.raises(DataError, match="--dates clock"):
            read(content)
    assert_array_equal(read(dated(*clocks), dates="clock").time, minutes)
    assert read(dated(*clocks), dates="none").time[1] == 10.15


@pytest.mark.parametrize(
    "form", ["2020-03-25T14:30:00.{:09}", "25/03/2020 15:30:00.{:09}+01:00", "1585146600{:09}"]
)
def test_nanoseconds_are_kept(read, form):
    assert np.diff(read(dated(*map(form.format, 10 * N))).time).astype(int).tolist() == [10] * 29


def test_a_date_may_have_an_offset_and_no_clock(read):
    assert read(dated("2020-03-25+01:00", "2020-03-26+01:00")).time[0] == np.datetime64(
        "2020-03-24T23"
    )


@pytest.mark.parametrize("corner", ["", "id"])
@pytest.mark.parametrize("names", [("A1", "A2"), ("1", "2")])
def test_curves_in_rows(read, corner, names):
    content = "Plate 1\n" + columns(
        f"{corner}," + ",".join(map(str, 600 * N)), names, *np.c_[LEVELS, -LEVELS]
    )
    with pytest.raises(DataError, match="--transpose"):
        read(content)
    table = read(content, transpose=True)
    assert (table.names, table.time[1], table.values[3, 1]) == (names, 600, -LEVELS[3])


def test_a_frame_number_is_not_the_time(read):
    with pytest.raises(DataError, match="--time 'Time'"):
        read(columns("Frame,Time,X", N + 1, N / 8, LEVELS))


@pytest.mark.parametrize("second", ["t,y", "well,rate"])
def test_one_of_several_tables_must_be_chosen(read, second):
    content = f"Run 1\n{columns('t,y', N, LEVELS)}\n\nRun 2\n{columns(second, N[:9], -LEVELS[:9])}"
    with pytest.raises(DataError, match="--header"):
        read(content)
    assert_array_equal(read(content, header=2).values[:, 0], LEVELS)
    assert_array_equal(read(content, header=35).values[:, 0], -LEVELS[:9])


def written(rows, form="General"):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": form})
        for line, (time, value) in enumerate(rows):
            sheet.write(line, 0, time, style)
            sheet.write(line, 1, value)
    return content.getvalue()


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm:ss"])
def test_elapsed_time_in_a_workbook(read, form):
    table = read(written([("t", "y"), *((hours / 24, 1) for hours in (0, 13, 24, 26, 50))], form))
    assert (table.time / np.timedelta64(1, "h")).tolist() == [0, 13, 24, 26, 50]
    assert read(workbook(Sheet=[[timedelta(hours=26), 1]])).time[0] == np.timedelta64(26, "h")


def test_a_formula_that_was_stored_as_zero_is_refused(read):
    with pytest.raises(DataError, match="B3"):
        read(written([("t", "y"), (1, 2), (2, "=B2+1")]))


@pytest.mark.parametrize("header", ["#,Time (s),y", "No.,Elapsed,y", "Frame,ms,y"])
def test_a_counter_before_the_time_is_not_taken_for_it(read, header):
    text = header + "".join(f"\n{n + 1},{n / 4},{n % 3}" for n in range(8))
    time = header.split(",")[1]
    with pytest.raises(DataError, match="may not be time"):
        read(text)
    assert_array_equal(read(text, time=time).time, np.arange(8) / 4)


def test_advice_on_a_split_time_names_every_part(read):
    text = "year,month,day,y" + "".join(f"\n2020,{1 + n // 4},{1 + n % 4},{n}" for n in range(8))
    with pytest.raises(DataError, match="--time 'year' --time 'month' --time 'day',"):
        read(text)


@pytest.mark.parametrize("name", ["levels.xls", "levels.ods"])
def test_other_kinds_of_workbook(name):
    table = read_file(Path(__file__).with_name("reference") / name)
    assert_array_equal(table.time, np.datetime64("2020-01-01T06") + np.arange(3) * 24)
    assert (table.names, table.values[:, 0].tolist()) == (("level",), [1.234, 2.5, 4])


def test_an_underscore_is_no_part_of_a_number(read):
    with pytest.raises(DataError, match="'1_0' is not a number"):
        read("t,y\n1,2\n2,1_0\n3,4\n")


def test_lines_are_counted_through_a_cell_that_spans_them(read):
    with pytest.raises(DataError, match="Line 6, column 'y'"):
        read('t,y,note\n1,2,"one\ntwo"\n\n2,3,\n3,x,\n4,5,\n')


def table_of(header, times, values=None, mark=","):
    cells = zip(times, values or (20 + np.sin(range(len(times)))).round(1), strict=True)
    return "\n".join([header, *(f"{time}{mark}{value}" for time, value in cells)])


@pytest.mark.parametrize(
    ("header", "times", "options", "last"),
    [
        ("t,y", ["202103132330", "202103140000"], {}, "2021-03-14T00:00"),
        ("t,y", ["2021031322", "2021031323"], {}, "2021-03-13T23:00"),
        ("Date,y", ["210331", "210401"], {"dates": "ymd"}, "2021-04-01"),
        ("t,y", ["1871.09", "1871.1"], {"dates": "ymd"}, "1871-10-01"),
        ("t,y", ["2020M01", "2020M02"], {}, "2020-02-01"),
        ("t,y", ["2021-03-13 23:00", "2021-03-13 24:00"], {}, "2021-03-14"),
        ("t,y", ["2021-03-13 10:00:00:250"], {}, "2021-03-13T10:00:00.25"),
        ("d,c,half,y", ["2021-03-13,11:00,AM", "2021-03-13,01:00,PM"], {}, "2021-03-13T13:00"),
        ("d,c,Millitm,y", ["2021-03-13,1:00:00,50"], {}, "2021-03-13T01:00:00.05"),
        ("c,d,y", ["10:00,2021-03-13", "09:00,2021-03-14"], {}, "2021-03-14T09:00"),
        ("yr,doy,hhmm,y", ["2021,72,0", "2021,72,130"], {"time": [1, 2, 3]}, "2021-03-13T01:30"),
    ],
)  # fmt: skip
def test_loggers_ways_of_writing_an_instant(read, header, times, options, last):
    table = read(table_of(header, times), **options)
    assert (table.time[-1], table.names) == (np.datetime64(last), ("y",))


@pytest.mark.parametrize(
    ("header", "times", "options", "minutes"),
    [
        ("t,y", ["0:00", "50:00", "1:00:00"], {}, [0, 50, 60]),
        ("t (mm:ss),y", ["00:30", "01:00"], {}, [0.5, 1]),
        ("t (hh:mm),y", ["00:30", "01:00"], {}, [30, 60]),
        ("t,y", ["0930", "1000"], {"dates": "clock"}, [570, 600]),
        ("Hour,Minute,y", ["10,45", "11,0"], {"time": [1, 2]}, [645, 660]),
    ],
)
def test_loggers_ways_of_writing_a_clock(read, header, times, options, minutes):
    time = read(table_of(header, times), **options).time
    assert (time / np.timedelta64(1, "m")).tolist() == minutes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table_of("t,y", range(5), [0, 0.1, -9999, 0, 0]), {}, "--missing -9999"),
        (table_of("t,y", range(8), [1, 2, 3, -6999, 4, 5, 6, 7]), {}, "--missing -6999"),
        (table_of("t,y", range(8), [1, 2, 3, -999.25, 4, 5, 6, 7]), {}, "--missing -999.25"),
        (table_of("Date,y", [210331, 210401]), {}, "--dates ymd"),
        (table_of("t,y", [f"{1871 + k // 6}.0{1 + k % 6}" for k in range(9)]), {}, "a month"),
        (table_of("t,y", ["0930", "1000"]), {}, "--dates clock"),
        (table_of("t,y", ["11:00", "12:00", "1:00", "2:00"]), {}, "turns back"),
        (table_of("Day,Month,Year,y", ["1,3,2021", "2,3,2021"]), {}, "--time 'Year'"),
        (table_of("yr,mo,dy,hr,mn,y", ["2021,3,1,0,0", "2021,3,1,0,10"]), {}, "--time 'mn'"),
        ("t,y\n0,1\n1,2\n\nSensor B\n0,5\n1,6", {}, "start again at line 6"),
        ("t  a  b\n0  1  5\n1     6\n2  3  7", {}, "Line 3 lacks cells"),
        ("t y z\n  degC hPa\n0 1 5\n1 2 7", {"value": "degC"}, "no column"),
        (table_of("Year,y", [2000, 2001, "2002*", 2003]), {"header": 1}, "'2002\\*'"),
        (table_of("t,y", range(5), [1.5, 2, "OVER", "OVER", "OVER"]), {}, "'OVER' is not"),
    ],
)
def test_what_would_be_misread_is_refused(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


def test_decimal_commas_between_spaces(read):
    table = read("Zeit Wert\n0,5 20,1\n1,5 20,9\n")
    assert (table.time.tolist(), table.values[:, 0].tolist()) == ([0.5, 1.5], [20.1, 20.9])


def test_a_footnote_with_numbers_in_it_is_no_row(read):
    table = read("Year Jan Feb\n1880 1 2\n1881 3 4\n1882 5 7\n\nDivide by 100 to get degrees.\n")
    assert table.time.tolist() == [1880, 1881, 1882]
