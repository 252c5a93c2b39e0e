"""Where the published numbers came from, as Markdown, read from their records."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from wfbook.claims import verified
from wfbook.claims.markup import to_markdown
from wfcore.folders import results_folder
from wfcore.results import tables
from wfcore.results.results import Results


def _short(commit: str) -> str:
    return re.sub(r"^(\w{7})\w*(.*)", r"`\1\2`", commit)


def _places(environments: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    places = pd.DataFrame(list(environments))[["device", "torch", "commit"]].fillna("unknown")
    places["commit"] = places["commit"].map(lambda c: c if c == "unknown" else _short(c))
    return {column: ", ".join(values.unique()) for column, values in places.items()}


def _table(rows: Mapping[str, Mapping[str, Any]], title: str) -> str:
    return to_markdown(tables.of_rows(rows, title))


def runs(experiments: Mapping[str, Results]) -> str:
    """For each experiment: a row for each arm, and the commands that train them again."""
    parts = []
    for name, results in experiments.items():
        passed, records = verified.passed(results), results.records
        rows = {
            f"`{arm}`": {
                "Seeds": len(record["seeds"]),
                "Settings tried": max(1, len(record["points"])),
                "Seconds a run": f"{record['seconds_a_run']:.0f}",
                "Precision": record["precision"],
                "Trained at": _places(record["environments"])["commit"],
                "Passed": "; ".join(f"{k} at {_short(c)}" for k, c in passed[arm].items()) or "no",
            }
            for arm, record in records.items()
        }
        place = _places(each for record in records.values() for each in record["environments"])
        files = f'<a download href="results/{name}/{name}.csv">Every accuracy (CSV)</a>'
        blocks = [f"```bash\n{command}\n```" for command in commands(results)]
        where = f"Trained on {place['device']} with torch {place['torch']}. {files}."
        parts += [f"**`{name}`.** {where}", _table(rows, "Arm"), *blocks]
    return "\n\n".join(parts)


def _study_records() -> list[dict[str, Any]]:
    files = sorted((results_folder() / "classic").glob("*.json"))
    return [json.loads(file.read_bytes()) for file in files]


def core_hours(experiments: Mapping[str, Results]) -> float:
    """Every published run, tuning included. A shared first task counts each time it is used."""
    seconds = sum(record["seconds"] for record in _study_records())
    for results in experiments.values():
        trials = pd.concat([results.tables[name] for name in ("accuracy", "tuning", "grid")])
        for arm, record in results.records.items():
            runs = trials.loc[trials["arm"] == arm, ["point", "seed"]]
            seconds += record["seconds_a_run"] * len(
                runs.fillna(record["chosen"]).drop_duplicates()
            )
    return float(seconds / 3600)


def studies() -> str:
    rows = {
        f"`{record['notebook']}`": {key: record[key] for key in ("seeds", "seconds")}
        | _places([record["environment"]])
        for record in _study_records()
    }
    return to_markdown(tables.of_rows(rows, "Notebook").rename(columns=str.capitalize))


def data(experiments: Mapping[str, Results]) -> str:
    """The files that Setting 1 read. The other experiments read the same ones."""
    rows = {
        f"{task}, `{file}`": {"SHA-256 begins": f"`{checksum[:16]}`"}
        for task, files in experiments["setting1"].protocol()["data"].items()
        for file, checksum in files.items()
    }
    return _table(rows, "File")


def options(results: Results, arm: str) -> dict[str, Any]:
    """The parameters that make a published arm again, beside the preset `paper`."""
    record, grid = results.records[arm], results.tables["grid"]
    along = grid.loc[grid["arm"] == arm, "seed"].nunique()
    searched = {"grid_seeds": along} if len(record["points"]) > 1 else {}
    return {"precision": record["precision"], "seeds": len(record["seeds"]), **searched}


def commands(results: Results) -> list[str]:
    """The commands that make these published arms again, one for each set of options."""
    groups: dict[tuple[Any, ...], list[str]] = {}
    along = {arm: options(results, arm).get("grid_seeds") for arm in results.arms}
    for arm in results.arms:
        # An arm that searches nothing goes with any number of grid seeds.
        grid = (
            along[arm] if along[arm] is not None else max(filter(None, along.values()), default=0)
        )
        given = options(results, arm)
        groups.setdefault((given["precision"], given["seeds"], grid), []).append(arm)
    return [
        f"wfcore run {results.experiment} --preset paper --precision {precision} --seeds {seeds} "
        f"--grid-seeds {grid} --arms {','.join(arms)}"
        for (precision, seeds, grid), arms in groups.items()
    ]
