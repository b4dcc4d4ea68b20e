PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: run test test-slow lint

run: .venv/installed
	$(BIN)/smootherlab $(ARGS)

test: .venv/installed-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/installed-test
	$(PYTEST) -m slow $(ARGS)

# mypy cannot see through the editable install, so it reads `core` by a link named `smootherlab`.
lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typed && ln -sfn ../../core .venv/typed/smootherlab
	MYPYPATH=.venv/typed $(BIN)/mypy .venv/typed/smootherlab app.py pages examples
	MYPYPATH=.venv/typed $(BIN)/mypy benchmarks
	$(BIN)/lint-imports

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "smootherlab needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --disable-pip-version-check -r requirements.txt
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --disable-pip-version-check -e ".[$*]"
	touch $@
