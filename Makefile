# Each target but test-wheel first makes a virtual environment from the pinned versions in requirements.txt.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo test test-slow test-wheel test-serving lint docs install

demo: $(READY)
	$(BIN)/acqenv train Cube --out runs/demo

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m slow

test-wheel:
	PYTHON=$(PYTHON) .ci/wheel

# The small install, made as docs/serving.md says.
test-serving: $(READY)
	small=$$(mktemp -d) && trap 'rm -rf "$$small"' EXIT && $(PYTHON) -m venv --without-pip "$$small" \
	&& $(BIN)/pip --python "$$small" install --quiet --no-compile --requirement requirements-serving.txt \
	&& $(BIN)/pip --python "$$small" install --quiet --no-compile --no-deps . \
	&& ACQENV_SERVING="$$small" $(BIN)/pytest -n auto --maxprocesses 4 tests/test_serving_install.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/mkdocs build

install: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "acqenv needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[dev]"
	touch $@
