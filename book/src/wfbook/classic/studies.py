"""Runs the studies of the small networks, a notebook's worth at a time, and stores their means."""

import json
import time
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from wfbook.classic import (
    addition,
    common,
    french_chater,
    lists,
    recognition,
    rehearsal,
    representations,
    surfaces,
)
from wfbook.classic.findings import COLUMNS, Findings
from wfbook.classic.study import Scale, Study
from wfcore.checks import InputError, choice, count
from wfcore.folders import results_folder, write_atomically
from wfcore.results.statistics import Interval
from wfcore.results.text import as_csv, as_json, read_table
from wfcore.sweeps.environment import environment
from wfcore.sweeps.settings import Settings
from wfcore.training.isolation import isolated

PARAMETERS, SEEDS, MAX_SEEDS = ("preset", "seeds"), 50, 200
NOTEBOOKS: dict[str, tuple[Study, ...]] = {
    "interference": (addition.addition, lists.lists, lists.manipulations, recognition.ratcliff),
    "remedies": (
        representations.coding,
        representations.sharpening,
        recognition.novelty,
        representations.pretraining,
        rehearsal.robins,
        rehearsal.pseudo_recurrent,
        rehearsal.reverberating,
        common.common,
    ),
    "pseudopatterns": (surfaces.surfaces, surfaces.agreement, french_chater.french_chater),
}


def run(notebook: str, **parameters: Any) -> Findings:
    """The studies of "interference", "remedies" or "pseudopatterns". Takes `preset` and `seeds`."""
    name = choice("notebook", notebook, NOTEBOOKS)
    settings = Settings.read(parameters)
    allowed = ("preset",) if settings.preset == "published" else PARAMETERS
    if extra := [key for key in settings.given() if key not in allowed]:
        raise InputError(f"Here {name} takes only {' and '.join(allowed)}, not {', '.join(extra)}.")
    if settings.preset == "published":
        path = results_folder() / "classic" / name
        return Findings(
            read_table(path.with_suffix(".csv"), COLUMNS),
            json.loads(path.with_suffix(".json").read_bytes()),
        )
    scale = Scale(count("seeds", settings.seeds or SEEDS, MAX_SEEDS), settings.preset != "paper")
    began, rows = time.perf_counter(), []
    with isolated("cpu"):
        for study in tqdm(NOTEBOOKS[name], desc=name, unit="study"):
            for *keys, measures in study(scale):
                for measure, values in measures.items():
                    interval = Interval.of(values[~values.isnan()].tolist())
                    rows.append((study.__name__, *keys, measure, *interval))
    record = {
        "format": 1,
        "notebook": name,
        "preset": settings.preset or "quick",
        "seeds": scale.seeds,
    }
    record |= {"seconds": round(time.perf_counter() - began), "environment": environment("cpu")}
    return Findings(pd.DataFrame(rows, columns=list(COLUMNS)).astype({"x": float}), record)


def save(findings: Findings, folder: Path) -> None:
    contents = {".csv": as_csv(findings.rows, digits=4), ".json": as_json(findings.record)}
    name = findings.record["notebook"]
    write_atomically({folder / f"{name}{suffix}": text for suffix, text in contents.items()})
