import subprocess
import sys

import pytest

import lfda.interop


def test_optional_libraries_are_not_imported_unasked():
    code = (
        "import sys, lfda, lfda.interop; lfda.plot, lfda.interop.to_ppoly;"
        "print(sorted({'matplotlib', 'pandas', 'sklearn', 'skfda'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[]"


@pytest.mark.parametrize(
    ("hidden", "module", "name", "package"),
    [
        ("sklearn.base", "scikit_learn", "CurveSmoother", "scikit-learn"),
        ("skfda", "scikit_fda", "to_fdatabasis", "scikit-fda"),
    ],
)
def test_a_missing_library_says_what_to_install(monkeypatch, hidden, module, name, package):
    monkeypatch.setitem(sys.modules, hidden, None)
    monkeypatch.delitem(sys.modules, f"lfda.interop.{module}", raising=False)
    with pytest.raises(ImportError, match=f"pip install.* {package}"):
        getattr(lfda.interop, name)


def test_every_listed_name_exists():
    assert all(callable(getattr(lfda.interop, name)) for name in dir(lfda.interop))
    assert not hasattr(lfda.interop, "to_nothing")
