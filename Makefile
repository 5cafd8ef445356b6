PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo play install test lint bench circuits

demo: install
	$(BIN)/qhw run circuits/diagonal.yaml circuits/authors-sample.yaml --config configs/noisy.yaml

play: install
	$(BIN)/qhw serve

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "qhw needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

test: install
	$(BIN)/python -m pytest --numprocesses 3 --dist loadgroup

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	@touch $@

lint: install node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: install
	$(BIN)/python -m compileall -q qhw  # as installing a wheel does
	$(BIN)/python -m benchmarks

circuits: install
	$(BIN)/qhw compile circuits --out circuits --feed-forward
