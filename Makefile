# The python3 that comes with macOS is too old, so look for a newer one beside it.
NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name $(NEW_ENOUGH) && echo $$name && exit; done; echo python3)
BIN := .venv/bin
PIP := $(BIN)/pip install --disable-pip-version-check
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal
# Tests start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint install-all

run: .venv/installed
	$(BIN)/smootherlab $(ARGS)

test: .venv/installed-test
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/installed-test .venv/installed-pretrained
	$(PYTEST) -m slow $(ARGS)

# mypy cannot see through the editable install, so it reads `core` by a link named `smootherlab`.
lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typed && ln -sfn ../../core .venv/typed/smootherlab
	MYPYPATH=.venv/typed $(BIN)/mypy .venv/typed/smootherlab app.py pages examples
	MYPYPATH=.venv/typed $(BIN)/mypy benchmarks docs
	$(BIN)/lint-imports

# All that the targets above need, in one call of pip.
install-all: $(BIN)/pip
	$(PIP) -r requirements.txt -e ".[lint,test,pretrained]"
	touch .venv/installed .venv/installed-lint .venv/installed-test .venv/installed-pretrained

$(BIN)/pip:
	@$(PYTHON) $(NEW_ENOUGH) || { echo "smootherlab needs Python 3.11 or later. Install it from python.org, or name one: make PYTHON=/path/to/python"; exit 1; }
	@$(PYTHON) -c 'import platform as p, sys; sys.exit((p.system(), p.machine()) == ("Darwin", "x86_64") and "torch has no build for Intel Macs. On Apple silicon, use an arm64 Python.")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(PIP) -r requirements.txt
	touch $@

.venv/installed-%: .venv/installed
	$(PIP) -e ".[$*]"
	touch $@
