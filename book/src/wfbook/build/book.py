"""Builds the book: papermill runs the notebooks, and Jupyter Book only renders them."""

import html
import os
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import nbformat
import papermill
import yaml

from wfbook.build import address, pages
from wfbook.build.notebook import COMMAND, FIGURES
from wfbook.charts import files
from wfcore.checks import InputError


def execute(notebook: Path, output: Path) -> None:
    """Run a notebook as the book shows it: from the published record, if it has presets."""
    print(f"Running notebooks/{notebook.name}", flush=True)
    has_presets = "preset" in papermill.inspect_notebook(str(notebook))
    parameters = {"preset": "published"} if has_presets else {}
    executed = papermill.execute_notebook(str(notebook), None, parameters, progress_bar=False)
    # papermill marks every cell completed after Ctrl-C; the execution counts tell the truth.
    if any(c.cell_type == "code" and c.execution_count is None for c in executed.cells):
        raise KeyboardInterrupt
    for cell in executed.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.metadata.tags.append("remove-cell")
    link = (
        f'<a download href="../notebooks/{notebook.name}">Download this chapter as a notebook</a>'
    )
    executed.cells.append(nbformat.v4.new_markdown_cell(f'<p class="files">{link}</p>'))
    command = (
        f"papermill notebooks/{notebook.name} out.ipynb" + " -p preset published" * has_presets
    )
    output.write_text(nbformat.writes(executed).replace(COMMAND, html.escape(command)), "utf-8")


def build(root: Path) -> Path:
    """Returns the folder of the site."""
    book, notebooks = root / "book", sorted((root / "notebooks").glob("*.ipynb"))
    if changed := address.add_to_notebooks(root):
        print(f"{len(changed)} notebooks now follow the repository's address. Commit them.")
    # The table of contents cannot reach outside book/, so executed notebooks go in chapters/.
    for folder in ("chapters", "generated", "_build"):
        shutil.rmtree(book / folder, ignore_errors=True)
    site = book / "_build" / "html"
    for created in (book / "chapters", book / "generated", site / "figures"):
        created.mkdir(parents=True)
    jobs = (joblib.delayed(execute)(path, book / "chapters" / path.name) for path in notebooks)
    os.environ[FIGURES] = str(site / "figures")  # for the kernels, each a process of its own
    try:
        joblib.Parallel(n_jobs=min(4, joblib.cpu_count()), prefer="threads")(jobs)
    finally:
        del os.environ[FIGURES]

    config, shown = address.configuration(root), {}
    for name, figure in pages.FIGURES.items():
        files.save(figure.chart(), name, site / "figures")
        words = figure.caption, figure.alt, f"wfcore figure {name}"
        shown[name.replace("-", "_")] = files.markup(f"figures/{name}", *words)
    config["parse"]["myst_substitutions"] = pages.substitutions() | {"figures": shown}
    (book / "generated" / "config.yml").write_text(yaml.safe_dump(config), "utf-8")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--config", str(book / "generated" / "config.yml"), "-q", "-W", "-n", "--keep-going"]
    if subprocess.run([*command, str(book), *options], check=False).returncode:
        raise InputError("The book did not build. Warnings count as errors; see them above.")
    shutil.copytree(root / "notebooks", site / "notebooks", ignore=shutil.ignore_patterns(".*"))
    shutil.copytree(book / "results", site / "results", ignore=shutil.ignore_patterns(".*"))
    shutil.copy(book / "references.bib", site)
    (site / ".nojekyll").touch()
    return site
