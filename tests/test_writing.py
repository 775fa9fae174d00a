import os
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from test_reading import read_file

from lfda.cli.writing import write_table
from lfda.errors import DataError

COLUMNS = pd.DataFrame({"t": [1.5, 2.5], "y": [-0.1, np.nan]})
TEXT = "t,y\n1.5,-0.1\n2.5,\n"


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "input.csv"
    path.write_text("original")
    return path


def test_standard_output(capsys):
    write_table("-", COLUMNS)
    assert capsys.readouterr().out == TEXT


@pytest.mark.parametrize("name", ["out.csv", "out.XLSX"])
@pytest.mark.parametrize("unit", ["D", "s", "ms"])
def test_round_trip_is_exact(tmp_path, name, unit):
    times = np.datetime64("2020-01-31") + np.arange(4).astype(f"timedelta64[{unit}]")
    values = np.array([0.1 + 0.2, -1e-300, np.nan, 1e22 / 3])
    write_table(tmp_path / name, pd.DataFrame({"when": times, "=A1": values, 'µ, "x"': -values}))
    table = read_file(tmp_path / name)
    assert table.names == ("=A1", 'µ, "x"')
    assert_array_equal(table.time, times)
    assert_array_equal(table.values, np.column_stack([values, -values]))


def test_formulas_stay_text(tmp_path):
    columns = pd.DataFrame({"=A1": ["@SUM(B1)", "-1.5"]})
    write_table(tmp_path / "out.csv", columns)
    assert (tmp_path / "out.csv").read_text() == "'=A1\n'@SUM(B1)\n-1.5\n"
    write_table(tmp_path / "out.xlsx", columns)
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A1"]
    assert (cell.value, cell.data_type) == ("=A1", "s")


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_input_is_never_replaced(source, link):
    destination = source
    if link:
        destination = source.with_name("link.csv")
        link(source, destination)
    with pytest.raises(DataError, match="is the input"):
        write_table(destination, COLUMNS, source=source)
    assert source.read_text() == "original"


def test_input_redirected_from_the_destination(source, monkeypatch):
    with source.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(DataError, match="is the input"):
            write_table(source, COLUMNS, source="-")


def test_failure_leaves_the_old_file_and_no_draft(source, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(DataError, match="No space"):
        write_table(source, COLUMNS)
    assert source.read_text() == "original"
    assert list(source.parent.iterdir()) == [source]


def test_replacing_keeps_links_and_permissions(source):
    source.chmod(0o640)
    link = source.with_name("link.csv")
    link.symlink_to(source)
    write_table(link, COLUMNS)
    assert link.is_symlink()
    assert (source.read_text(), source.stat().st_mode & 0o777) == (TEXT, 0o640)


def test_named_pipe_is_written_into(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_table(pipe, COLUMNS)
        assert reader.read() == TEXT


@pytest.mark.parametrize(("name", "message"), [(".", "is a folder"), ("no/out.csv", "no folder")])
def test_unusable_destination(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        write_table(tmp_path / name, COLUMNS)


def test_too_many_rows_for_a_worksheet(tmp_path):
    with pytest.raises(DataError, match=r"\.csv"):
        write_table(tmp_path / "out.xlsx", pd.DataFrame({"t": np.zeros(2**20)}))


def test_missing_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(DataError, match=r"lfda\[xlsx\]"):
        write_table(tmp_path / "out.xlsx", COLUMNS)
