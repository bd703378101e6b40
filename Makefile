PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py requirements-dev.txt $(shell find csrc -type f)

.PHONY: setup demo test lint install-check

setup: $(VENV)/installed

$(VENV)/installed: $(SOURCES)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --editable '.[test,onnx]'
	touch $@

demo: setup
	$(BIN)/python examples/digits/demo.py

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install-check: setup
	PYTHON=$(BIN)/python .ci/install-check wheel
