# Every target sets up what it needs in .venv, from Python 3.11 or later.
PYTHON ?= $(shell command -v python3 || command -v python)
VENV ?= .venv
BIN := $(VENV)/bin
# The tests already run on every core.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest

.PHONY: demo test test-lowest answers lint docs wheel-check

demo: $(VENV)/.has-core
	$(BIN)/lfda smooth lfda/data/canadian_temperature.csv \
		--targets "1, sin(2*pi*t/365), cos(2*pi*t/365)" --period 365

test: $(VENV)/.has-test
	$(PYTEST) -n auto

test-lowest:
	$(PYTHON) .ci/lowest.py > .lowest.txt
	PIP_CONSTRAINT=.lowest.txt $(MAKE) test VENV=.venv-lowest

answers: $(VENV)/.has-test
	$(PYTEST) --renew-answers $$(grep -l KernelFit tests/test_*.py)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-docs
	$(BIN)/sphinx-build -W --keep-going -b html docs docs/_build/html

wheel-check: $(VENV)/.has-dev
	bash .ci/check-wheel $(BIN)/python

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("lfda needs Python 3.11 or later: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
