import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")

FOLDER = Path(__file__).parents[1] / "examples"
SCRIPTS = sorted(FOLDER.glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_an_example_holds_its_numbers_and_saves_its_picture(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        runpy.run_path(str(script), run_name="__main__")
    finally:
        plt.close("all")
    assert plt.imread(f"{script.stem}.png").std() > 0


def test_the_index_lists_every_example():
    index = (FOLDER / "README.md").read_text("utf-8")
    assert SCRIPTS
    assert [script.name for script in SCRIPTS if script.name not in index] == []
