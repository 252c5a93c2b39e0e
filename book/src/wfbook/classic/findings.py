"""What the studies of the small networks found, and their tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from wfcore.folders import results_folder
from wfcore.results.statistics import Interval
from wfcore.results.tables import of_rows
from wfcore.results.text import read_table

KEYS = {"study": str, "group": str, "condition": str, "x": float, "measure": str}
COLUMNS = KEYS | {"mean": float, "margin": float, "seeds": "int64"}


@dataclass(frozen=True, eq=False)
class Findings:
    """A mean over seeds and its 95% margin, for each study, group, condition, x and measure."""

    rows: pd.DataFrame
    record: dict[str, Any]

    def where(self, study: str | None = None, **wanted: Any) -> "Findings":
        """The rows whose columns have these values, or one of a list of them."""
        rows = self.rows
        for column, value in {**({"study": study} if study else {}), **wanted}.items():
            rows = rows[rows[column].isin(value if isinstance(value, list) else [value])]
        return replace(self, rows=rows)

    def at_the_end(self) -> "Findings":
        return self.where(x=self.rows["x"].max())

    def text(self, **wanted: Any) -> str:
        """One mean with its margin, for a sentence."""
        (row,) = self.where(**wanted).rows[list(Interval._fields)].to_numpy()
        return Interval(*row).text(places=None)

    def people(self) -> "Findings":
        """The human data that the original authors set beside these studies."""
        return replace(self, rows=self.reported().query("group == 'people'").assign(margin=0.0))

    @property
    def note(self) -> str:
        reduced = "; shortened, with nothing tuned" * (self.record["preset"] == "quick")
        return f"Means of {self.record['seeds']} seeds with 95% intervals{reduced}"

    def reported(self) -> pd.DataFrame:
        """The original authors' numbers for these studies."""
        theirs = read_table(results_folder() / "reported" / "classic.csv", KEYS | {"mean": float})
        return theirs[theirs["study"].isin(self.rows["study"])]

    def table(
        self, title: str, by: str | Sequence[str] = "condition", across: str = "measure"
    ) -> pd.DataFrame:
        """A row for each value of `by`. An original author's number follows ours, in brackets."""
        keys = [by] if isinstance(by, str) else list(by)
        theirs = self.reported().rename(columns={"mean": "theirs"})
        cells: dict[str, dict[str, str]] = {}
        for row in self.rows.merge(theirs, how="left").itertuples():
            text = (
                Interval(row.mean, row.margin, row.seeds).text(places=None)
                if row.seeds
                else "never"
            )
            text += f" ({row.seeds} seeds)" * (0 < row.seeds < self.record["seeds"])
            text += f" [{row.theirs:g}]" * (not math.isnan(row.theirs))
            name = ", ".join(
                filter(None, (_label(getattr(row, key), len(keys) > 1) for key in keys))
            )
            cells.setdefault(name, {})[_label(getattr(row, across), False)] = text
        return of_rows(cells, title).fillna("")


def _label(value: float | str, hide_zero: bool) -> str:
    return value if isinstance(value, str) else "" if hide_zero and value == 0 else f"{value:g}"
