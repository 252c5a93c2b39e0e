"""The repository's address, from which the source and Colab buttons follow."""

import re
from pathlib import Path
from typing import Any

import nbformat
import yaml

from wfcore.checks import InputError

COLAB, TAG = "https://colab.research.google.com", "install"
INSTALL = """\
# This installs the book's code where it is missing, as on Colab.
import importlib.util
import subprocess
import sys

if importlib.util.find_spec("wfbook") is None:
    requirement = "wfcore[notebooks] @ git+{address}@{branch}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", requirement], check=True)"""


def configuration(root: Path) -> dict[str, Any]:
    """book/_config.yml, with buttons if it has an address."""
    config: dict[str, Any] = yaml.safe_load((root / "book" / "_config.yml").read_text("utf-8"))
    address = config["repository"]["url"] = _read(config["repository"]["url"] or "")
    config["launch_buttons"] = {"colab_url": COLAB if address else ""}
    config["html"] = {"use_repository_button": bool(address), "use_edit_page_button": bool(address)}
    return config


def _read(typed: str) -> str:
    address = typed.strip().rstrip("/").removesuffix(".git")
    address = re.sub(r"^(git@|https?://)?(www\.)?github\.com[:/]", "https://github.com/", address)
    if address and not re.fullmatch(r"https://[\w.-]+(/[\w.-]+){2,}", address):
        raise InputError(f"The address must be like https://github.com/OWNER/NAME, not {typed!r}.")
    return address


def store(root: Path, typed: str) -> None:
    path = root / "book" / "_config.yml"
    line = f'  url: "{_read(typed)}"'
    path.write_text(re.sub("(?m)^  url:.*", line, path.read_text("utf-8"), count=1), "utf-8")


def add_to_notebooks(root: Path) -> list[Path]:
    """Colab opens a notebook as the repository has it, so its first cell must install the code.

    Returns the notebooks that changed.
    """
    repository, changed = configuration(root)["repository"], []
    source = INSTALL.format(address=repository["url"], branch=repository["branch"])
    cell = nbformat.v4.new_code_cell(source, id=TAG, metadata={"tags": [TAG, "remove-cell"]})
    for path in sorted((root / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, 4)
        others = [c for c in notebook.cells if TAG not in c.metadata.get("tags", ())]
        if (cells := [cell] * bool(repository["url"]) + others) != notebook.cells:
            notebook.cells = cells
            nbformat.write(notebook, path)
            changed.append(path)
    return changed
