"""What the studies of the small networks found, and their tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from wfbook.claims.markup import ranked
from wfbook.classic import words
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
        (row,) = self.where(**wanted).rows[list(Interval._fields)].itertuples(index=False)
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

    def cells(self, by: Sequence[str] = ("condition",), across: str = "measure") -> pd.DataFrame:
        """A row for each value of `by`. An original author's number follows ours, in brackets."""
        theirs = self.reported().rename(columns={"mean": "theirs"})
        cells: dict[str, dict[str, str]] = {}
        for row in self.rows.merge(theirs, how="left").to_dict("records"):
            mean = Interval(row["mean"], row["margin"], row["seeds"])
            text = mean.text(places=None) if mean.seeds else "never"
            text += f" ({mean.seeds} seeds)" * (0 < mean.seeds < self.record["seeds"])
            text += f" [{row['theirs']:g}]" * (not math.isnan(row["theirs"]))
            cells.setdefault(_name(row, by), {})[_name(row, [across])] = text
        return of_rows(cells, "").fillna("")

    def table(
        self, title: str, *measures: str, by: Sequence[str] = ("condition",), low: bool = False
    ) -> pd.DataFrame:
        """These measures, with the best in the first one on top: the highest, or the `low`est."""
        shown = self.where(measure=list(measures)).cells(by)
        columns = [name for name in map(words.measure, measures) if name in shown]
        first = self.where(measure=measures[0]).rows.to_dict("records")
        scores = {_name(row, by): -row["mean"] if low else row["mean"] for row in first}
        return ranked(shown[columns].rename_axis(title), scores)


def _name(row: dict[str, Any], keys: Sequence[str]) -> str:
    """An x of 0 beside other keys means that the condition has no x."""
    wording: dict[str, Any] = {"condition": words.condition, "measure": words.measure}
    wording |= {"group": words.choice, "x": "{:g}".format}
    return ", ".join(wording[key](row[key]) for key in keys if row[key] or len(keys) == 1)
