PYTHON ?= python3
VENV ?= .venv
DEMO ?= demo-output
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install
# Or each of the tests' hundreds of processes would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint docs benchmark

demo: $(VENV)/.runtime
	$(BIN)/morphosphere demo "$(DEMO)"

# As in the command itself. An idle BLAS thread spins, and takes the other worker's core.
test test-long: export OPENBLAS_NUM_THREADS := 1

test: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not long"

test-long: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m long

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

benchmark: $(VENV)/.benchmark
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: setup.cfg | $(BIN)/python
	$(INSTALL) --quiet --editable .
	touch $@

$(VENV)/.%: setup.cfg | $(BIN)/python
	$(INSTALL) --quiet --editable ".[$*]"
	touch $@
