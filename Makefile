PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python train.py data=sample run_dir=runs/demo

test: .venv/installed-extras
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

lint: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. This takes a minute or two."
	$(INSTALL) .
	@touch $@

.venv/installed-extras: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with all extras. This takes a minute or two."
	$(INSTALL) '.[hf,parquet,slurm,dev]'
	@touch $@ .venv/installed
