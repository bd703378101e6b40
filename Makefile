PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# One process for each core, so each gets one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal
SOURCES := pyproject.toml setup.py requirements-dev.txt $(shell find csrc -type f)

.PHONY: setup demo test quick docs lint install-check

setup: $(VENV)/installed

$(VENV)/installed: $(SOURCES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --editable '.[test,onnx]'
	touch $@

demo: setup
	$(BIN)/python examples/digits/demo.py

test: setup
	$(PYTEST)

quick: setup
	$(PYTEST) -m 'not slow and not gpu'

docs: setup
	$(BIN)/python scripts/list_classes.py > docs/classes.md
	$(BIN)/python scripts/api_reference.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	luacheck --quiet legacy_nn examples/own_layer

install-check: setup
	PYTHON=$(BIN)/python .ci/install-check wheel
