"""What a notebook needs: its parameters, checked, and a way to show what it computed."""

import ast
import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wfbook.claims.markup import to_html
from wfcore.checks import choice
from wfcore.sweeps.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from wfbook.charts.chart import Chart
    from wfcore.results.results import Results

SETTINGS = tuple(field.name for field in dataclasses.fields(Settings))
# The build names a folder for figures in this variable, and puts its command in place of the mark.
FIGURES, COMMAND = "WFBOOK_FIGURES", "THE-COMMAND-THAT-RAN-THIS"


def parameters(namespace: Mapping[str, Any], names: Iterable[str] = SETTINGS) -> dict[str, Any]:
    """The values of `names` in a notebook's globals, with papermill's overrides applied.

    papermill only warns about a name that the notebook does not declare, and then runs with the
    defaults. So its injected cell is read from the kernel's history, and each name is checked.
    """
    names = list(names)
    values = {name: namespace[name] for name in names if name in namespace}
    for cell in namespace.get("In", ()):
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    values[choice("parameter", node.id, names)] = namespace[node.id]
    return values


def show(table: "pd.DataFrame", caption: str = "") -> None:
    """Display a table of text. One that these methods leave empty is left out."""
    from IPython.display import display

    if not table.empty:
        display({"text/html": to_html(table, caption), "text/plain": table.to_string()}, raw=True)


def figure(chart: "Chart | None", name: str, caption: str, alt: str) -> None:
    """Display a chart, if there is one. For the book, write its files and link them instead."""
    from IPython.display import HTML, display

    from wfbook.charts import files

    if chart is None:
        return
    if folder := os.environ.get(FIGURES):
        files.save(chart, name, Path(folder))
        display(HTML(files.markup(f"../figures/{name}", caption, alt, COMMAND)))
    else:
        display({"image/svg+xml": chart.draw()._repr_svg_(), "text/plain": alt}, raw=True)
        say(f"*{caption}*")


def say(markdown: str) -> None:
    from IPython.display import Markdown, display

    if markdown:
        display(Markdown(markdown))


def state(*statements: Any) -> None:
    """Display statements of `wfbook.theory`, given singly or in lists."""
    for each in statements:
        if hasattr(each, "markdown"):
            say(each.markdown())
        else:
            state(*each)


def fail_if_diverged(results: "Results") -> None:
    """A notebook's last line, so that papermill does not report success for a failed run."""
    if results.diverged:
        raise RuntimeError(results.divergence_message())
