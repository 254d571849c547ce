WINDOWS = $(filter Windows_NT,$(OS))
PYTHON ?= $(if $(WINDOWS),python,python3)
VENV ?= .venv
BIN = $(VENV)/$(if $(WINDOWS),Scripts,bin)
EXE = $(if $(WINDOWS),.exe)
RUNS = $(VENV)/.runs
READY = $(VENV)/.ready
INSTALL = "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
TOUCH = "$(BIN)/python" -c "import pathlib, sys; [pathlib.Path(name).touch() for name in sys.argv[1:]]"
HAS_PIP = $(and $(realpath $(BIN)/python$(EXE)),$(wildcard $(BIN)/pip$(EXE)))
TOO_OLD = ctxchat needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.13

ALL_TESTS = $(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadgroup
OLDEST_OLLAMA = 0.12.6
MATRIX_PYTHONS = 3.11 3.13

.PHONY: run test lint bench matrix install-check scripted-tests

# What `run` does is written for both sh and cmd.exe: double quotes only, and no Unix tools.
run: $(RUNS)
	@"$(BIN)/ctxchat" $(ARGS)

# With ARGS, one plain run of pytest.
test: lint
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	$(ALL_TESTS)
endif

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.import_cycles

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

install-check: $(READY)
	$(BIN)/python -m tests.install_check

# pyenv's shims answer only for the version that PYENV_VERSION names. Other Pythons ignore it.
matrix: $(READY)
	CTXCHAT_TEST_OLLAMA=$(OLDEST_OLLAMA) $(BIN)/python -m pytest tests/live
	CTXCHAT_TEST_OLLAMA= $(BIN)/python -m pytest tests/live
	for version in $(MATRIX_PYTHONS); do \
	  PYENV_VERSION=$$version $(MAKE) scripted-tests PYTHON=python$$version VENV=.venv-$$version \
	    || exit 1; \
	done

scripted-tests: $(READY)
	$(ALL_TESTS) --ignore=tests/live

# The app alone, so that a first start does not wait for the test tools.
$(RUNS): pyproject.toml constraints.txt
	@$(environment)
	@$(INSTALL) --editable . >&2
	@$(TOUCH) $@

$(READY): pyproject.toml constraints.txt
	@$(environment)
	@$(INSTALL) --editable ".[dev]" >&2
	@$(TOUCH) $(RUNS) $@

define environment
$(PYTHON) -c "import sys; sys.exit(0 if sys.version_info >= (3, 11) else '$(TOO_OLD)')"
echo Installing into $(VENV). The first time takes a minute or so. >&2
$(if $(HAS_PIP),,$(PYTHON) -m venv $(VENV))
endef
