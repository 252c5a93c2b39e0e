"""The object that `run`, `compare` and `published` return."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock

from wfcore.checks import InputError, choice
from wfcore.folders import results_folder
from wfcore.results import metrics, store, tables
from wfcore.results.statistics import Interval
from wfcore.results.text import as_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """Arms, each with a record of how it was run, and rows in five tables.

    `+` joins the arms of two results. Accuracies are in percent, and tasks count from 1.
    """

    experiment: str
    records: store.Records
    tables: store.Tables
    weights: Mapping[str, Mapping[int, Any]] = field(default_factory=dict)
    """State dicts by arm and seed, from `keep_weights=True`. `save` writes them too."""

    @classmethod
    def from_rows(
        cls, experiment: str, records: store.Records, rows: Mapping[str, list[dict[str, Any]]]
    ) -> "Results":
        frames = {name: store.frame(name, rows[name]) for name in store.COLUMNS}
        return cls(experiment, records, frames).with_records(records)

    def with_records(self, records: store.Records) -> "Results":
        """With these records, each sealed with the checksum of itself and its arm's rows."""
        sealed = {a: {**r, "sha256": store.checksum(a, r, self.tables)} for a, r in records.items()}
        return dataclasses.replace(self, records=sealed)

    @property
    def arms(self) -> list[str]:
        return list(self.records)

    @property
    def accuracy(self) -> pd.DataFrame:
        """Test accuracy by arm, seed, after_task and task, with the run's status."""
        return self.tables["accuracy"]

    @property
    def diverged(self) -> list[str]:
        """The arms with a reported run that diverged, or with no grid point that did not."""
        failed = set(self.accuracy.loc[self.accuracy["status"] != "ok", "arm"])
        return [arm for arm in self.arms if arm in failed or not self.records[arm]["seeds"]]

    def divergence_message(self) -> str:
        return f"Runs diverged in {self.diverged}, and are left out of every mean. Lower the rate."

    def select(self, *arms: str) -> "Results":
        """Only these arms, in this order."""
        names = [choice("arm", arm, self.arms) for arm in arms]
        frames = {name: t[t["arm"].isin(names)] for name, t in self.tables.items()}
        weights = {name: self.weights[name] for name in names if name in self.weights}
        return Results(self.experiment, {n: self.records[n] for n in names}, frames, weights)

    def rename(self, names: Mapping[str, str]) -> "Results":
        """The same results, with each arm that is a key of `names` renamed."""
        new = {arm: arm for arm in self.arms}
        new |= {choice("arm", old, self.arms): name for old, name in names.items()}
        if len(set(new.values())) < len(new):
            raise InputError(f"Two arms would have the same name: {list(new.values())}.")
        frames = {k: t.assign(arm=t["arm"].map(new).astype(str)) for k, t in self.tables.items()}
        records = {new[arm]: record for arm, record in self.records.items()}
        weights = {new[arm]: seeds for arm, seeds in self.weights.items()}
        return Results(self.experiment, records, frames, weights).with_records(records)

    def __add__(self, other: "Results") -> "Results":
        if shared := [arm for arm in self.arms if arm in other.records]:
            raise InputError(
                f"Both results have an arm named {shared[0]!r}. "
                "Leave one out with .select(...), or tell them apart with .rename({old: new})."
            )
        first, others = next(iter(self.records.items()), None), other.records.items()
        for second in others if first else ():
            _require_one_experiment(first, second, self.experiment == other.experiment)
        frames = {
            name: pd.concat([table, other.tables[name]], ignore_index=True)
            for name, table in self.tables.items()
        }
        weights = {**self.weights, **other.weights}
        names = dict.fromkeys(f"{self.experiment}+{other.experiment}".split("+"))
        return Results("+".join(names), self.records | other.records, frames, weights)

    def protocol(self) -> dict[str, Any]:
        """The data, model and schedule of all the arms. Fails if they do not share one."""
        (first, record), *others = self.records.items()
        for arm, other in others:
            if differing := _differences(record, other):
                raise InputError(
                    f"{first!r} ({record['preset']}) and {arm!r} ({other['preset']}) come from "
                    f"different protocols, which differ in {', '.join(differing)}. "
                    "Run both with the same preset and parameters."
                )
        protocol: dict[str, Any] = record["protocol"]
        return protocol

    def per_seed(self, arm: str) -> pd.DataFrame:
        """An arm's final accuracy on each task, average, learning accuracy, backward transfer and
        forgetting, with a row for each seed that did not diverge."""
        return metrics.per_seed(self.select(arm).accuracy)

    def summary(self) -> pd.DataFrame:
        """The mean and 95% interval of each metric of `per_seed`, for each arm.

        Arms that differ in protocol or precision are labelled in further columns.
        """
        parts = {arm: _intervals(self.per_seed(arm), "mean") for arm in self.arms}
        summary = pd.concat(parts, names=["arm"])
        return summary.join(tables.distinctions(self.records), on="arm")

    def gaps(self, arm: str, other: str) -> pd.DataFrame:
        """`arm` minus `other` in each metric, with a row for each seed that both finished."""
        self.select(arm, other).protocol()
        return (self.per_seed(arm) - self.per_seed(other)).dropna()

    def paired(self, arm: str, other: str) -> pd.DataFrame:
        """The mean and 95% interval of `arm` minus `other`, seed by seed, in each metric."""
        difference = self.gaps(arm, other)
        if difference.empty:
            raise InputError(f"{arm!r} and {other!r} have no finished seed in common.")
        return _intervals(difference, "difference")

    def trade_off(self) -> tuple[pd.DataFrame, str]:
        """Final accuracy on the old tasks and on the new one at each grid point, and its split.

        That is "test", on reported seeds, if every searched arm has such runs (`grid_seeds`).
        Otherwise it is "validation", on the tuning seeds.
        """
        tuning, grid = self.tables["tuning"], self.tables["grid"]
        if metrics.finished_points(tuning).empty:
            raise InputError("No arm here has a searched grid, so there is no trade-off curve.")
        tested = set(tuning["arm"]) <= set(grid["arm"])
        return metrics.old_against_new(
            grid if tested else tuning
        ), "test" if tested else "validation"

    def table(self) -> pd.DataFrame:
        """What printing shows: a row of text for each arm."""
        return tables.overview(self.records, {arm: self.per_seed(arm) for arm in self.arms})

    def to_latex(self, path: str | Path | None = None) -> str:
        """`table` as a booktabs tabular, also written to `path` if there is one."""
        text = tables.to_latex(self.table())
        if path is not None:
            Path(path).write_text(text, encoding="utf-8")
        return text

    def to_csv(self, path: str | Path) -> None:
        """Write `summary`, with a row for each arm and metric."""
        path = Path(path).expanduser()
        for name, folder in store.experiments(path.parent).items():
            if path in store.own_files(folder, name):
                raise InputError(f"{path} holds saved runs. Give the summary another name.")
        path.write_bytes(as_csv(self.summary().reset_index()))

    def plot(self, path: str | Path | None = None) -> "Figure":
        """Final accuracy by arm and task, also written to `path` (.png, .pdf or .svg)."""
        from wfcore.results.plots import final_accuracy  # seaborn takes a second to import

        figure = final_accuracy(self)
        if path is not None:
            figure.savefig(path)
        return figure

    def plot_over_tasks(self, path: str | Path | None = None) -> "Figure":
        """Average accuracy as tasks accumulate, also written to `path` (.png, .pdf or .svg)."""
        from wfcore.results.plots import over_tasks

        figure = over_tasks(self)
        if path is not None:
            figure.savefig(path)
        return figure

    def save(self, folder: str | Path, *, replace: bool = False) -> None:
        """Write these arms into `folder`, keeping the experiment's other arms that are there.

        An arm of the same name is overwritten only by results that repeat all its rows, as a rerun
        with more seeds does, unless `replace` is true. No other file is ever overwritten.
        """
        if altered := [
            a for a, r in self.records.items() if r["sha256"] != store.checksum(a, r, self.tables)
        ]:
            raise InputError(
                f"The tables of {altered[0]!r} were edited, so they are no longer its runs."
            )
        folder = Path(folder).expanduser()
        folder = store.experiments(folder).get(self.experiment, folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            merged = self
            if self.experiment in store.experiments(folder):
                old = Results.load(folder, self.experiment)
                lost = [
                    arm for arm in old.arms if arm in self.records and not self._covers(arm, old)
                ]
                if lost and not replace:
                    raise InputError(
                        f"{folder} already holds other runs of {lost[0]!r}, which saving would "
                        "replace. Choose another folder."
                    )
                kept = old.select(*(arm for arm in old.arms if arm not in self.records))
                merged = (kept + self).select(*(old.records | self.records))
                # Runs that are repeated keep their stored weights, even if these results lack them.
                same = {arm: seeds for arm, seeds in old.weights.items() if arm not in lost}
                merged = dataclasses.replace(merged, weights={**same, **merged.weights})
            store.write(folder, self.experiment, merged.records, merged.tables, merged.weights)

    def _covers(self, arm: str, old: "Results") -> bool:
        keys = ("protocol", "settings", "points", "precision")
        same = all(self.records[arm][key] == old.records[arm][key] for key in keys)
        stored = old.select(arm).tables.items()
        return same and all(len(t.merge(self.tables[name])) == len(t) for name, t in stored)

    @classmethod
    def load(cls, folder: str | Path, experiment: str | None = None) -> "Results":
        """Saved results. `experiment` may be left out if the folder holds only one."""
        folder = Path(folder).expanduser()
        names = store.experiments(folder)
        if not names:
            raise InputError(f"{folder} holds no results.")
        if experiment is None and len(names) > 1:
            raise InputError(f"{folder} holds several experiments. Name one of {list(names)}.")
        name = choice("experiment", experiment or next(iter(names)), names)
        return cls(name, *store.read(names[name], name))

    def __repr__(self) -> str:
        return f"{self.table().to_string()}\n{tables.caption(self.records)}"

    def _repr_html_(self) -> str:
        return tables.to_html(self.table(), tables.caption(self.records))


def _differences(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    a, b = ours["protocol"], theirs["protocol"]
    return [key for key in a | b if a.get(key) != b.get(key)]


def _require_one_experiment(first: Any, second: Any, same_name: bool) -> None:
    """One experiment may be joined at two scales, which every table then labels."""
    (arm, ours), (other, theirs) = first, second
    differing = _differences(ours, theirs)
    other_data = "data" in differing and ours["preset"] == theirs["preset"] == "custom"
    if other_data or (differing and not same_name):
        raise InputError(
            f"{arm!r} and {other!r} come from different experiments, which differ in "
            f"{', '.join(differing)}. Keep them in separate tables and folders."
        )


def _intervals(per_seed: pd.DataFrame, centre: str) -> pd.DataFrame:
    intervals = {name: Interval.of(values) for name, values in per_seed.items()}
    rows = {name: (i.mean, i.low, i.high, i.seeds) for name, i in intervals.items()}
    columns = [centre, "low", "high", "seeds"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("metric")


def published(experiment: str) -> Results:
    """The runs that the book shows. Nothing is trained.

    >>> import wfcore as wf
    >>> wf.published("setting3").per_seed("friction").index.tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """
    return Results.load(results_folder(), experiment)
