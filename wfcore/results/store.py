"""The stored form of results: a JSON record and CSV tables. The book's manual describes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import pandas as pd

from wfcore.checks import InputError
from wfcore.folders import write_atomically
from wfcore.results import state_dicts
from wfcore.results.state_dicts import Weights
from wfcore.results.text import MEND, as_csv, as_json, read_cells, read_table

# Format 2 has no file for an empty table, and a checksum for each of the others.
FORMAT = 2
# What the record calls the file of final weights, which it lists with the tables.
WEIGHTS = "state_dicts"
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


def _types(table: str) -> dict[str, Any]:
    return {c: str if c in _TEXT else "int64" if c in _WHOLE else float for c in COLUMNS[table]}


def frame(table: str, rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A table with six significant digits, so that it is the same after a trip to disk."""
    result = pd.DataFrame(rows, columns=COLUMNS[table]).astype(_types(table))
    for column in result.select_dtypes(float):
        result[column] = result[column].map(lambda value: float(f"{value:.6g}")).astype(float)
    return result


def _path(folder: Path, experiment: str, table: str) -> Path:
    if table == WEIGHTS:
        return folder / f"{experiment}.safetensors"
    return folder / (f"{experiment}.csv" if table == "accuracy" else f"{experiment}-{table}.csv")


def checksum(arm: str, record: dict[str, Any], tables: Tables) -> str:
    """The SHA-256 of one arm's record and rows."""
    content = json.dumps({k: v for k, v in record.items() if k != "sha256"}, sort_keys=True)
    rows = (as_csv(tables[name][tables[name]["arm"] == arm]) for name in COLUMNS)
    return hashlib.sha256(b"".join([content.encode(), *rows])).hexdigest()


def _summary(table: pd.DataFrame) -> dict[str, Any]:
    return {"rows": len(table), "sha256": hashlib.sha256(as_csv(table)).hexdigest()}


def write(
    folder: Path, experiment: str, records: Records, tables: Tables, weights: Weights
) -> None:
    filled = {name: table for name, table in tables.items() if len(table)}
    files = {_path(folder, experiment, name): as_csv(table) for name, table in filled.items()}
    summaries = {name: _summary(_in_order(table, records)) for name, table in filled.items()}
    if weights:
        files[path := _path(folder, experiment, WEIGHTS)] = state_dicts.as_bytes(weights)
        summaries[WEIGHTS] = {"sha256": hashlib.sha256(files[path]).hexdigest()}
    content = as_json({"format": FORMAT, "tables": summaries, "arms": records})
    ours = own_files(folder, experiment)
    record = folder / f"{experiment}.json"
    if taken := [path for path in (*files, record) if path.exists() and path not in ours]:
        raise InputError(f"{taken[0]} is not one of wfcore's files. Choose another folder.")
    for path in ours - {record, _path(folder, experiment, WEIGHTS)}:
        if extra := set(read_cells(path).columns).difference(*COLUMNS.values()):
            raise InputError(f"Saving would drop the column {min(extra)!r} from {path}.")
    write_atomically(files | {record: content})
    for path in ours - {record, *files}:
        path.unlink()


def experiments(folder: Path) -> dict[str, Path]:
    """Where each experiment's files are: in `folder`, or in a folder of its name there."""
    inner = [path for path in folder.glob("*/*.json") if path.stem == path.parent.name]
    found = {
        path.stem: path.parent
        for path in (*inner, *folder.glob("*.json"))
        if path.with_suffix(".csv").exists() or b'"format"' in path.read_bytes()[:20]
    }
    return dict(sorted(found.items()))


def _read_record(path: Path) -> tuple[Records, dict[str, Any]]:
    """The arms' records, and what is known of each table that has a file."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] not in range(1, FORMAT + 1):
            raise ValueError(f"its format is {stored['format']}, and this wfcore's is {FORMAT}")
        return dict(stored["arms"]), stored.get("tables", dict.fromkeys(COLUMNS))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read as results: {error}") from error


def own_files(folder: Path, experiment: str) -> set[Path]:
    if not (record := folder / f"{experiment}.json").exists():
        return set()
    return {record, *(_path(folder, experiment, name) for name in _read_record(record)[1])}


def _in_order(table: pd.DataFrame, records: Records) -> pd.DataFrame:
    """As a sweep gives its rows, however a spreadsheet has sorted them."""
    places = table.assign(arm=table["arm"].map({arm: n for n, arm in enumerate(records)}))
    if "point" in table:
        points = {(a, p): n for a, r in records.items() for n, p in enumerate(r["points"])}
        places["point"] = [
            points.get(key) for key in zip(table["arm"], table["point"], strict=True)
        ]
    order = places.sort_values(keys(table), kind="stable").index
    return table.loc[order].reset_index(drop=True)


def keys(table: pd.DataFrame) -> list[str]:
    """The columns that tell a table's rows apart."""
    return [c for c in table if c in ("arm", "point", "seed", "after_task", "epoch", "task", "low")]


def read(folder: Path, experiment: str) -> tuple[Records, Tables, Weights]:
    """Refuses files whose content is no longer what was written."""
    records, summaries = _read_record(folder / f"{experiment}.json")
    tables = {name: frame(name, []) for name in COLUMNS}
    kept = summaries.pop(WEIGHTS, None)
    weights = state_dicts.read(_path(folder, experiment, WEIGHTS), kept["sha256"]) if kept else {}
    for name, written in summaries.items():
        path = _path(folder, experiment, name)
        table = read_table(path, _types(name))
        # Only what a diverged run never reached is empty.
        if (empty := table[table["status"] == "ok"].isna().stack()).any():
            raise InputError("{}, line {}: {} is empty. {}".format(path, *empty.idxmax(), MEND))
        tables[name] = table = _in_order(table, records)
        if written and written != (now := _summary(table)):
            rows = f"has {now['rows']:,} rows, but was written with {written['rows']:,}"
            value = "has a value that was edited or rounded after it was written"
            raise InputError(f"{path} {value if now['rows'] == written['rows'] else rows}. {MEND}")
    named = (arm for table in tables.values() for arm in table["arm"].unique())
    for arm in dict.fromkeys([*records, *named]):
        if arm not in records or records[arm].get("sha256") != checksum(arm, records[arm], tables):
            raise InputError(
                f"The record or the rows of {arm!r} in {folder / experiment}* do not match their "
                f"checksum: a value has been altered, or a row lost or added. {MEND}"
            )
    return records, tables, weights
