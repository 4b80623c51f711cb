PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint docs install lock

run: install
	$(BIN)/kedro run --pipeline=bdi

test: install
	$(BIN)/pytest -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Built afresh, because Sphinx warns only about the pages that it reads again.
docs: install
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

install: .venv/installed

.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

# Pin whatever is installed now. After changing pyproject.toml, upgrade in .venv and run this.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock
