"""The stored form of results: a JSON record and CSV tables. The book's manual describes it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from wfcore.checks import InputError
from wfcore.folders import write_atomically

FORMAT = 1
Records = dict[str, dict[str, Any]]
Tables = dict[str, pd.DataFrame]

COLUMNS = {
    "accuracy": ["arm", "seed", "after_task", "task", "accuracy", "status"],
    "tuning": ["arm", "point", "seed", "task", "accuracy", "status"],
    "grid": ["arm", "point", "seed", "task", "accuracy", "status"],
    "curves": ["arm", "seed", "after_task", "epoch", "task", "validation", "test", "status"],
    "weights": ["arm", "seed", "task", "low", "high", "count", "moved", "status"],
}
_TEXT, _WHOLE = ("arm", "point", "status"), ("seed", "after_task", "epoch", "task", "count")
# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"^(?=[=+\-@'\s])")


def _types(table: str) -> dict[str, Any]:
    return {c: str if c in _TEXT else "int64" if c in _WHOLE else float for c in COLUMNS[table]}


def frame(table: str, rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A table with six significant digits, so that it is the same after a trip to disk."""
    result = pd.DataFrame(rows, columns=COLUMNS[table]).astype(_types(table))
    for column in result.select_dtypes(float):
        result[column] = result[column].map(lambda value: float(f"{value:.6g}")).astype(float)
    return result


def _path(folder: Path, experiment: str, table: str) -> Path:
    return folder / (f"{experiment}.csv" if table == "accuracy" else f"{experiment}-{table}.csv")


def as_csv(table: pd.DataFrame) -> bytes:
    safe = table.assign(arm=table["arm"].map(lambda name: _FORMULA.sub("'", name)))
    text: str = safe.to_csv(index=False, lineterminator="\n")
    return text.encode()


def checksum(arm: str, record: dict[str, Any], tables: Tables) -> str:
    """The SHA-256 of one arm's record and rows, which `wfcore verify` checks."""
    content = json.dumps({k: v for k, v in record.items() if k != "sha256"}, sort_keys=True)
    rows = (as_csv(tables[name][tables[name]["arm"] == arm]) for name in COLUMNS)
    return hashlib.sha256(b"".join([content.encode(), *rows])).hexdigest()


def write(folder: Path, experiment: str, records: Records, tables: Tables) -> None:
    files = {_path(folder, experiment, name): as_csv(tables[name]) for name in COLUMNS}
    text = json.dumps({"format": FORMAT, "arms": records}, indent=1)
    # Lists of numbers go on one line each, which makes the file a third as long.
    text = re.sub(r"\[\n[-\d\s,.e+]*\]", lambda found: json.dumps(json.loads(found[0])), text)
    write_atomically(files | {folder / f"{experiment}.json": f"{text}\n".encode()})


def experiments(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.json"))


def read(folder: Path, experiment: str) -> tuple[Records, Tables]:
    path, tables = folder / f"{experiment}.json", {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError(f"its format is {stored['format']}, and this wfcore reads {FORMAT}")
        for name in COLUMNS:
            path = _path(folder, experiment, name)
            missing = {column: [""] for column in COLUMNS[name] if column not in _TEXT}
            table = pd.read_csv(path, dtype=_types(name), keep_default_na=False, na_values=missing)
            table["arm"] = table["arm"].str.removeprefix("'")
            tables[name] = table[COLUMNS[name]]
        return stored["arms"], tables
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read as results: {error}") from error
