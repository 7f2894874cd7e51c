BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

.PHONY: demo test test-slow test-long test-latest lint bytecode

demo: .venv/installed
	$(BIN)/python train.py data=sample run_dir=runs/demo

# The quick tier.
test: bytecode
	$(PYTEST) -m "not slow"

# The tests that launch ranks, compile the kernels, build the wheel or read real data.
test-slow: bytecode
	$(PYTEST) -m "slow and not long"

# The few tests that would take .ci/run past 20 minutes. The GitHub workflow gives them a job of their own.
test-long: bytecode
	$(PYTEST) -m long

# Many tests start a process, which would compile the source again wherever Python keeps no bytecode.
bytecode: .venv/installed-extras
	$(BIN)/python -m compileall -q wicexp

# All tests on the newest versions that pyproject.toml admits, which a plain pip install gives a user.
test-latest:
	$(or $(PYTHON),python3) -m venv --clear .venv-latest
	.venv-latest/bin/python -m pip install --disable-pip-version-check --upgrade --editable '.[all,dev]'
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
	@PYTHON="$(PYTHON)" sh install.sh '.[all,dev]'
	@touch $@ .venv/installed
