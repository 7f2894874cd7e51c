BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python train.py data=sample run_dir=runs/demo

# Many tests start a process, which would compile the source again wherever Python keeps no bytecode.
test: .venv/installed-extras
	$(BIN)/python -m compileall -q wicexp
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	@PYTHON="$(PYTHON)" sh install.sh .
	@touch $@

.venv/installed-extras: pyproject.toml constraints.txt
	@PYTHON="$(PYTHON)" sh install.sh '.[hf,parquet,slurm,dev]'
	@touch $@ .venv/installed
