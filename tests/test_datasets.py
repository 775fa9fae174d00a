import numpy as np
import pytest

from lfda import datasets
from lfda.cli.commands import build_parser
from lfda.cli.reading import read_table
from lfda.errors import DataError


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("berkeley_girls", (31, 54)),
        ("canadian_precipitation", (365, 35)),
        ("canadian_temperature", (365, 35)),
        ("lip", (51, 20)),
        ("mauna_loa_co2", (468,)),
        ("melanoma", (37,)),
        ("nile", (100,)),
        ("nondurables", (336,)),
        ("refinery", (194, 2)),
    ],
)
def test_shape_and_agreement_with_the_command_line(name, shape):
    data = datasets.load(name)
    notes = []
    table = read_table(build_parser().parse_args(["smooth", str(data.path)]), notes)
    assert data.y.shape == shape
    assert np.isfinite(data.y).all()
    assert (np.diff(data.t) > 0).all()
    assert (data.names, []) == (tuple(table.values), notes)
    np.testing.assert_array_equal(data.t, table.time)
    np.testing.assert_array_equal(data.y, table.values.squeeze())


def test_a_long_table_has_groups():
    data = datasets.load("theophylline")
    assert (data.t[1], data.y[1], data.names) == (0.25, 2.84, ("conc",))
    assert np.bincount(data.group).tolist() == [0, *[11] * 12]


def test_first_values_and_credit():
    data = datasets.load("canadian_temperature")
    assert (data.t[0], data.names[0], data.y[0, 0]) == (0.5, "St. Johns", -3.6)
    assert "Ramsay" in data.credit


def test_every_file_can_be_loaded_by_name():
    folder = datasets.load("lip").path.parent
    assert {path.stem for path in folder.glob("*.csv")} == set(datasets.NAMES)


def test_unknown_name_lists_the_choices():
    with pytest.raises(DataError, match=r"'weather'.*canadian_temperature"):
        datasets.load("weather")
