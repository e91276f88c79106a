PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lab lab-rented bench

demo: .venv/installed
	$(BIN)/railcheck demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n 3 --dist worksteal -o console_output_style=progress $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: .venv/installed
	lab/run $(BIN)/pytest lab --ignore=lab/rented $(ARGS)

lab-rented: .venv/installed-kubernetes
	disk=$$(lab/rented/build-disk) && RAILCHECK_LAB_DISK=$$disk lab/run $(BIN)/pytest lab/rented $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ .venv/installed
