PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: demo test lint benchmark

# DATA is a folder of MNIST's IDX files. Without it the example uses 5,000 packaged digits.
demo: $(READY)
	$(BIN)/typegrad check --strict examples/mnist.py
	$(BIN)/python examples/mnist.py $(if $(DATA),--data "$(DATA)")

test: $(READY)
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

benchmark: $(READY)
	$(BIN)/pip install -q autograd jax torch==2.13.0
	$(BIN)/python -m benchmarks --torch-compile 25 --write docs $(if $(DATA),--data "$(DATA)")

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[dev]"
	$(BIN)/python -m compileall -q src mypy_plugin
	touch $@
