PYTHON ?= python3
BIN = .venv/bin

.PHONY: book test pdf pages gpu

book: .venv/installed
	$(BIN)/wfcore book

test: .venv/installed
	$(BIN)/ruff check . && $(BIN)/ruff format --check . && $(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile

# These two need Chromium or Chrome. `pdf` builds the book too, and `pages` tests what it built.
pdf: .venv/installed
	$(BIN)/wfcore book --pdf

pages: .venv/installed
	$(BIN)/pytest -q -n 2 -m pages tests/book/build

# For a machine that has a GPU, wfcore's dependencies and pytest. It installs nothing and needs no
# Jupyter. Timings are published only once the tests have passed.
gpu: export PYTHONPATH := $(CURDIR):$(CURDIR)/book/src
gpu:
	$(PYTHON) -m pytest -q -m gpu tests/core/training tests/core/methods tests/core/curvature \
		tests/core/experiments/test_variants.py
	$(PYTHON) -m wfcore bench --device cuda --publish

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[book,dev]'
	touch $@
