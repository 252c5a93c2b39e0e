"""Tables of text, and their HTML and LaTeX forms. A user's names stay text in each."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from wfcore.results.statistics import Interval
from wfcore.results.store import Records

MAX_TASK_COLUMNS = 4
OPTIMIZERS = {"sgd": "SGD", "adam": "Adam", "adamw": "AdamW"}


def of_rows(rows: Mapping[Any, Any], title: str, columns: Any = None) -> pd.DataFrame:
    """A row for each key, in order, under a first column named `title`."""
    return pd.DataFrame([*rows.values()], pd.Index(rows, name=title), columns)


def distinctions(records: Records) -> pd.DataFrame:
    """By arm: its protocol and its precision, each only if the arms do not all share one."""
    protocols = [json.dumps(record["protocol"], sort_keys=True) for record in records.values()]
    numbers = pd.Series(protocols).factorize()[0] + 1
    rows = {
        arm: {"protocol": f"{scale(record)} (protocol {number})", "precision": record["precision"]}
        for (arm, record), number in zip(records.items(), numbers, strict=True)
    }
    table = of_rows(rows, "arm")
    return table.loc[:, table.nunique() > 1]


def overview(records: Records, per_seed: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each arm: its settings, and its final accuracies with their intervals."""
    labels, rows = distinctions(records), {}
    for arm, record in records.items():
        seeds, tasks = per_seed[arm], record["protocol"]["tasks"]
        shown = {f"task {n}": f"task {n}: {name}" for n, name in enumerate(tasks, 1)}
        shown = shown if len(tasks) <= MAX_TASK_COLUMNS else {}
        shown |= {"average": "average", "forgetting": "forgetting"}
        failed = len(record["seeds"]) - len(seeds)
        rows[arm] = {
            **labels.loc[arm],
            "settings": settings_of(record),
            **{title: str(Interval.of(seeds[k])) for k, title in shown.items() if k in seeds},
            "seeds": f"{len(seeds)}" + (f" ({failed} more diverged)" if failed else ""),
        }
    return of_rows(rows, "arm").fillna("")


def settings_of(record: Mapping[str, Any]) -> str:
    """Such as "SGD 0.01, mu 50"."""
    if record["settings"] is None:
        return "every grid point diverged"
    (_, name), (_, rate), *options = record["settings"]["optimizer"].items()
    searched = {key for point in record["points"].values() for key in point}
    values = [
        f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in (*options, *record["settings"]["hyperparameters"].items())
        if isinstance(value, int | float) or key in (*searched, "schedule")
    ]
    edge = " (at the grid's edge)" if record["at_edge"] else ""
    return ", ".join([f"{OPTIMIZERS[name]} {rate:g}", *values]) + edge


def scale(record: Mapping[str, Any]) -> str:
    epochs = record["protocol"]["epochs"]
    schedule = f"{epochs[0]} epoch{'s' * (epochs[0] > 1)} a task" if len(set(epochs)) == 1 else None
    schedule = schedule or " + ".join(map(str, epochs)) + " epochs"
    data = {"quick": "a sample, not the paper's scale", "paper": "full data"}
    return f"{data.get(record['preset'], 'your tasks')}, {schedule}"


def opening(records: Records) -> str:
    return f"These runs use {scale(next(iter(records.values())))}."


def caption(records: Records) -> str:
    scales = "; ".join(dict.fromkeys(map(scale, records.values())))
    if {record["precision"] for record in records.values()} == {"bfloat16"}:
        scales += "; matrices multiplied in bfloat16"
    return f"Final test accuracy in percent, with 95% intervals over seeds ({scales})."


def unbroken(markup: str) -> str:
    return markup.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")


def to_html(table: pd.DataFrame, caption: str = "") -> str:
    flat = table.reset_index()
    markup = unbroken(flat.to_html(index=False, border=0, justify="left", classes="results"))
    return f"{markup}<p><small>{html.escape(caption)}</small></p>" if caption else markup


_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


def to_latex(table: pd.DataFrame) -> str:
    def escaped(text: object) -> str:
        return re.sub(".", lambda found: _LATEX.get(found[0], found[0]), str(text))

    flat = table.reset_index().map(escaped).rename(columns=escaped)
    return str(flat.to_latex(index=False))
