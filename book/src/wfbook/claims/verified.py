"""Which published arms have passed which of `wfcore verify`'s checks, and at which commit."""

from collections.abc import Iterable

import pandas as pd

from wfcore.folders import results_folder, write_atomically
from wfcore.results.results import Results
from wfcore.results.text import as_csv, read_table

KEY = ["experiment", "arm", "check"]
# The record's checksum ties a row to the very runs that were checked.
COLUMNS = dict.fromkeys([*KEY, "sha256", "commit", "device"], str)


def _load() -> pd.DataFrame:
    return read_table(results_folder() / "verified.csv", COLUMNS)


def add(results: Results, arms: Iterable[str], check: str, place: dict[str, str]) -> None:
    rows = [
        (
            results.experiment,
            arm,
            check,
            results.records[arm]["sha256"][:12],
            place["commit"],
            place["device"],
        )
        for arm in arms
    ]
    table = pd.concat([_load(), pd.DataFrame(rows, columns=list(COLUMNS))])
    table = table.drop_duplicates(KEY, keep="last").sort_values(KEY)
    write_atomically({results_folder() / "verified.csv": as_csv(table)})


def passed(results: Results) -> dict[str, dict[str, str]]:
    """By arm and check: the commit at which the record, as it is now, passed."""
    found: dict[str, dict[str, str]] = {arm: {} for arm in results.arms}
    for row in _load().query("experiment == @results.experiment").itertuples():
        if row.arm in found and results.records[row.arm]["sha256"].startswith(row.sha256):
            found[row.arm][row.check] = row.commit
    return found
