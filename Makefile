PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

LOWEST := $(subst .venv,.venv-lowest,$(BIN))
SMOKE ?= tests/registry/test_frozen_workspaces.py tests/cli/test_examples.py tests/read/test_workbooks.py

.PHONY: demo test lint docs lowest install

demo: .venv/plain
	$(BIN)/stoker demo

test: .venv/development
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/docs
	$(BIN)/mkdocs build

# The oldest release of each dependency that pyproject.toml allows. SMOKE chooses the tests.
lowest:
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST)/python -m pip install --quiet uv
	$(LOWEST)/uv pip install --python .venv-lowest --resolution lowest-direct --editable ".[dask,instruments,onnx,postgresql]"
	$(LOWEST)/uv pip freeze --python .venv-lowest --exclude-editable > .venv-lowest/tried.txt
	$(LOWEST)/uv pip install --python .venv-lowest --constraint .venv-lowest/tried.txt httpx2 hypothesis openpyxl pytest
	$(LOWEST)/pytest $(SMOKE)

install: .venv/development

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/plain: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/docs: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@ .venv/plain

.venv/development: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/plain .venv/docs
