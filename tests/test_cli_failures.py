"""How the program starts, refuses and ends."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import lfda
from lfda.cli import console
from lfda.cli.main import main

CONTENT = "t,y\n0,1\n1,3\n2,4\n3,7\n4,8\n5,12\n"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(lfda.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(CONTENT)
    return tmp_path / "data.csv"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "required: COMMAND"),
        ("smooth data.csv --lamb 1", 2, "unrecognized arguments: --lamb"),
        ("smooth data.csv --lam best", 2, "'best' is not a number"),
        ("smooth data.csv -L 2 -L 3", 2, "-L is given twice"),
        ("smooth data.csv -L 2 --targets 1", 2, "not allowed with"),
        ("smooth data.csv --term a=1 --term a=2", 2, "a name of its own"),
        ("smooth data.csv --band 95", 2, "0.95 or 95%"),
        ("smooth data.csv --size 5", 2, "--size needs --basis"),
        ("penalty D^2", 2, "needs --size or --breaks"),
        ("smooth absent.csv", 1, "Cannot read absent.csv"),
        ("smooth data.csv -o data.csv", 1, "is the input file"),
        ("smooth data.csv -o no/out.csv", 1, "no folder"),
        ("smooth data.csv --plot fit.csv", 1, "ends in .png"),
        ("smooth data.csv --period 7d", 1, "needs dates"),
        ("smooth data.csv --period -1", 1, "positive number"),
        ("smooth data.csv --at soon", 1, "--at takes numbers"),
        ("smooth data.csv --grid 9999999999", 1, "fewer times"),
        ("smooth data.csv --df 3 --lam 1", 1, "--df chooses λ itself"),
        ("smooth data.csv --df 3 --folds 2", 1, "cannot be combined with --folds"),
        ("smooth data.csv --df 30", 1, "--df 30 cannot be reached"),
        ("smooth data.csv --lam 1 --band --derivative 2 -o out.csv", 1, "--band-kind sampling"),
        ("derive 1 cos(t) --domain -1 1", 1, "add sin(t)"),
        ("inspect open(data.csv)", 1, "cannot read"),
        ("penalty D+w --size 5", 1, "write a number in its place"),
    ],
)
def test_refusals_are_short_and_leave_no_trace(capsys, data, command, status, message):
    assert main(command.split()) == status
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n") <= 2) == ("", True)
    assert (list(data.parent.iterdir()), data.read_text()) == ([data], CONTENT)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt, 130, "interrupted"),
        (MemoryError, 1, "memory"),
        (KeyError, 1, "KeyError"),
    ],
)
def test_failures_midway(capsys, monkeypatch, error, status, message):
    def fail(**_):
        raise error

    monkeypatch.setattr(lfda, "smooth", fail)
    assert main(["smooth", "data.csv"]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_curve_that_is_too_short_is_named(capsys, data):
    data.write_text("t,full,sparse\n1,1,\n2,3,5\n3,2,\n4,6,\n")
    assert main(["smooth", "data.csv"]) == 0
    assert "'sparse' has data at fewer than 2 times" in capsys.readouterr().err


def test_missing_matplotlib_says_what_to_install(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["smooth", "data.csv", "--plot", "fit.png"]) == 1
    assert "lfda[plot]" in capsys.readouterr().err


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"lfda {lfda.__version__}\n"


def test_help_has_examples_and_loads_no_library():
    code = "import sys; from lfda.cli.main import main; main(['smooth', '-h']); "
    code += "sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, b"examples:" in done.stdout) == (0, True)


def test_pipe_in_ascii(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "lfda", "smooth", "-", "--lam", "2"]
    done = subprocess.run(command, input=CONTENT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "lambda: 2, as given" in " ".join(done.stdout.split())


def test_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "lfda", "--help"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode in (0, 141), done.stderr) == (True, b"")


@pytest.mark.parametrize(("patience", "shown"), [(0, True), (60, False)])
def test_a_terminal_shows_progress_only_on_long_runs(monkeypatch, patience, shown):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(console, "_PATIENCE_SECONDS", patience)
    assert main(["compare", "data.csv", "1", "2"]) == 0
    assert ("Comparing" in terminal.getvalue()) == shown
