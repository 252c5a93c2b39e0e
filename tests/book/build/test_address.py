"""With an address set, a Colab button leads to a notebook that installs the code."""

import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import nbformat
import pytest

from wfbook.build import address, book, pages
from wfcore import InputError

ROOT = Path(__file__).parents[3]


@pytest.fixture
def clone(tmp_path):
    """The book's configuration, with one quick chapter."""
    for folder in ("book/results", "notebooks"):
        (tmp_path / folder).mkdir(parents=True)
    for file in ("book/_config.yml", "book/references.bib", "notebooks/benchmark.ipynb"):
        shutil.copy(ROOT / file, tmp_path / file)
    (tmp_path / "book/_toc.yml").write_text(
        "format: jb-book\nroot: speed\nchapters:\n- file: chapters/benchmark"
    )
    (tmp_path / "book/speed.md").write_text("# Speed\n\n```{bibliography}\n```\n")
    return tmp_path


def test_the_colab_button_of_a_built_page_leads_to_an_install(clone, monkeypatch):
    monkeypatch.setattr(pages, "FIGURES", {})
    monkeypatch.setattr(pages, "substitutions", dict)
    address.store(clone, " git@github.com:owner/name.git ")
    page = (book.build(clone) / "chapters/benchmark.html").read_text("utf-8")
    path = re.search(f'{address.COLAB}/github/owner/name/blob/main/(.*?)"', page)[1]
    assert "pip" not in page.partition("<article")[2]

    calls = []
    monkeypatch.setattr(subprocess, "run", lambda command, check: calls.append(command))
    first = nbformat.read(clone / path, 4).cells[0].source
    exec(first, {})
    assert calls == []
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    exec(first, {})
    assert calls[0][-1] == "wfcore[notebooks] @ git+https://github.com/owner/name@main"


def test_removing_the_address_restores_the_notebooks(clone):
    before = nbformat.read(clone / "notebooks/benchmark.ipynb", 4)
    for typed in ("https://github.com/owner/name/", ""):
        address.store(clone, typed)
        assert [len(address.add_to_notebooks(clone)) for _ in range(2)] == [1, 0]
    assert nbformat.read(clone / "notebooks/benchmark.ipynb", 4) == before


@pytest.mark.parametrize("typed", ["owner/name", 'https://github.com/a/b"; import os'])
def test_what_is_no_address_is_refused(clone, typed):
    with pytest.raises(InputError, match="OWNER/NAME"):
        address.store(clone, typed)
