"""Builds the book: papermill runs the notebooks, and Jupyter Book only renders them."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import papermill
import yaml

from wfbook.build import pages
from wfbook.build.record import repository
from wfcore.checks import InputError

COLAB = "https://colab.research.google.com"


def execute(notebook: Path, output: Path) -> None:
    """Run a notebook as the book shows it: from the published record, if it has presets."""
    declared = papermill.inspect_notebook(str(notebook))
    parameters = {"preset": "published"} if "preset" in declared else {}
    executed = papermill.execute_notebook(
        str(notebook), str(output), parameters, progress_bar=False
    )
    # papermill marks every cell completed after Ctrl-C; the execution counts tell the truth.
    if any(c.cell_type == "code" and c.execution_count is None for c in executed.cells):
        raise KeyboardInterrupt
    for cell in executed.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.metadata.tags.append("remove-cell")
    papermill.iorw.write_ipynb(executed, str(output))


def with_buttons(config: dict[str, Any]) -> dict[str, Any]:
    """The repository's address is the one setting: the buttons follow from it."""
    address = (config["repository"]["url"] or "").strip().rstrip("/").removesuffix(".git")
    config["repository"]["url"] = address
    config["launch_buttons"] = {"colab_url": COLAB if address else ""}
    config["html"] = {"use_repository_button": bool(address), "use_edit_page_button": bool(address)}
    return config


def build() -> Path:
    """Returns the front page."""
    root = repository()
    book = root / "book"
    # The table of contents cannot reach outside book/, so executed notebooks go in chapters/.
    for folder in ("chapters", "generated", "_build"):
        shutil.rmtree(book / folder, ignore_errors=True)
        (book / folder).mkdir()
    for notebook in sorted((root / "notebooks").glob("*.ipynb")):
        print(f"Running {notebook.relative_to(root)}", flush=True)
        execute(notebook, book / "chapters" / notebook.name)
    for name, figure in pages.figures().items():
        figure.savefig(book / "generated" / f"{name}.png")

    config = with_buttons(yaml.safe_load((book / "_config.yml").read_text("utf-8")))
    config["parse"]["myst_substitutions"] = pages.substitutions()
    (book / "generated" / "config.yml").write_text(yaml.safe_dump(config), "utf-8")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--config", str(book / "generated" / "config.yml"), "-q", "-W", "-n", "--keep-going"]
    if subprocess.run([*command, str(book), *options], check=False).returncode:
        raise InputError("The book did not build. Warnings count as errors; see them above.")
    html = book / "_build" / "html"
    (html / ".nojekyll").touch()
    return html / "index.html"
