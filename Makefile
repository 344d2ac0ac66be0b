PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo run test lint catalogues bench chaos

run: .venv/installed
	@$(BIN)/tidings

demo: .venv/installed
	@$(BIN)/tidings demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 4 --dist loadgroup \
		$(if $(SLOW),,-m "not slow") $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

catalogues: .venv/installed-dev
	$(BIN)/python -m tests.languages.extraction

bench: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks $(ARGS)

KILLS ?= 200
SEED ?= 1
RUNS ?= chat actions calendar
DATABASE ?= sqlite
JOBS ?= 2
chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos --runs $(RUNS) --kills $(KILLS) --seed $(SEED) \
		--database $(DATABASE) --jobs $(JOBS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Tidings needs Python 3.11 or newer: try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
