"""What a notebook needs: its parameters, checked, and a way to show what it computed."""

import ast
import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from wfcore.checks import choice
from wfcore.sweeps.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from wfcore.results.results import Results

SETTINGS = tuple(field.name for field in dataclasses.fields(Settings))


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


def show(table: "pd.DataFrame") -> None:
    """Display a table of text, or say that these arms give none."""
    from IPython.display import display

    from wfcore.results.tables import to_html

    if table.empty:
        return say("*This run has none of the arms that this table compares.*")
    display({"text/html": to_html(table), "text/plain": table.to_string()}, raw=True)


def say(markdown: str) -> None:
    from IPython.display import Markdown, display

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
