BIN := .venv/bin

.PHONY: demo test test-latest lint

demo: .venv/installed
	$(BIN)/python train.py data=sample run_dir=runs/demo

# Many tests start a process, which would compile the source again wherever Python keeps no bytecode.
test: .venv/installed-extras
	$(BIN)/python -m compileall -q wicexp
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# The same tests on the newest versions that pyproject.toml admits, which a plain pip install gives a user.
test-latest:
	$(or $(PYTHON),python3) -m venv --clear .venv-latest
	.venv-latest/bin/python -m pip install --disable-pip-version-check --upgrade --editable '.[hf,parquet,slurm,dev]'
	OMP_NUM_THREADS=1 .venv-latest/bin/python -m pytest --numprocesses 2 --dist worksteal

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
