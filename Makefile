PYTHON ?= python3
BIN = .venv/bin

.PHONY: book test pages gpu

book: .venv/installed
	$(BIN)/wfcore book

test: .venv/installed
	$(BIN)/ruff check . && $(BIN)/ruff format --check . && $(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile

# Needs `make book` first, and Chromium or Chrome.
pages: .venv/installed
	$(BIN)/pytest -q -n 2 -m pages tests/publishing/test_pages.py

# For a machine that has torch and a GPU already. It installs nothing and needs no Jupyter.
gpu:
	$(PYTHON) -m wfcore bench --device cuda --publish
	$(PYTHON) -m pytest -q -m gpu tests/training tests/methods tests/experiments/test_variants.py \
		tests/test_curvature_friction.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[book,dev]'
	touch $@
