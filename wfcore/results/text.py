"""Tables and records as text files, and the errors for those that cannot be read."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from wfcore.checks import InputError

MEND = "Restore the file, or make the results again and save them in another folder."
# A spreadsheet runs a cell that starts with one of these. A leading apostrophe keeps it text.
_FORMULA = re.compile(r"^(?=[=+\-@'\s])")


def as_csv(table: pd.DataFrame, digits: int | None = None) -> bytes:
    if "arm" in table:
        table = table.assign(arm=table["arm"].map(lambda name: _FORMULA.sub("'", name)))
    text: str = table.to_csv(
        index=False, lineterminator="\n", float_format=digits and f"%.{digits}g"
    )
    return text.encode()


def as_json(record: Mapping[str, Any]) -> bytes:
    text = json.dumps(record, indent=1)
    # Lists of numbers go on one line each, which makes the file a third as long.
    text = re.sub(r"\[\n[-\d\s,.e+]*\]", lambda found: json.dumps(json.loads(found[0])), text)
    return f"{text}\n".encode()


def read_cells(path: Path) -> pd.DataFrame:
    """Text by line number, without the empty rows and columns that a spreadsheet may add."""
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False, skip_blank_lines=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as comma-separated UTF-8: {str(error).strip()}. {MEND}"
        ) from error
    cells = cells.fillna("").map(str.lstrip).set_axis(range(2, len(cells) + 2))
    unused = cells.columns.astype(str).str.startswith("Unnamed") & (cells == "").all()
    return cells.loc[(cells != "").any(axis=1), ~unused].rename(columns=lambda c: c.strip().lower())


def read_table(path: Path, types: Mapping[str, Any]) -> pd.DataFrame:
    """These columns, by line number. Their types are str, "int64" or float, which may be empty."""
    cells = read_cells(path)
    if not set(types) <= set(cells):
        raise InputError(
            f"{path} cannot be read: its first line must name the columns {','.join(types)}, with "
            f"commas between them and no title above, but is {','.join(cells)!r}. {MEND}"
        )
    for column in (column for column, kind in types.items() if kind is not str):
        text = cells[column]
        wrong = pd.to_numeric(text, errors="coerce").isna() & (
            text.ne("") | (types[column] is not float)
        )
        if wrong.any():
            line = wrong.idxmax()
            found = f"is {text[line]!r}, which is not a number" if text[line] else "is empty"
            raise InputError(f"{path}, line {line}: {column} {found}. {MEND}")
        # Python's parser gives back the very float that was written. pandas' default does not.
        cells[column] = text.map(lambda cell: float(cell or "nan"))
    if "status" in types:
        cells["status"] = cells["status"].str.strip()
    if "arm" in types:
        cells["arm"] = cells["arm"].str.removeprefix("'")
    return cells[list(types)].astype(types)
