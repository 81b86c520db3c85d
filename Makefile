# Each target sets up what it needs in .venv. To choose an interpreter: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
SOURCE := sim tools agents graphs evals app

.PHONY: demo test lint format check

demo: .venv/installed
	$(BIN)/tradetrial demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/pyright --pythonpath $(BIN)/python

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

check: format lint test

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tradetrial needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Bytecode makes imports three times quicker. pip compiles it for all but the editable package.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --editable .
	$(BIN)/python -m compileall -q $(SOURCE)
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --disable-pip-version-check --editable '.[dev]'
	$(BIN)/python -m compileall -q $(SOURCE)
	@touch $@ .venv/installed
