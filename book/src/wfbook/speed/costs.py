"""The stored time and memory of Setting 3's arms, beside the paper's ratios."""

from pathlib import Path

import pandas as pd

from wfbook import names
from wfbook.claims.markup import ranked
from wfcore.folders import results_folder, write_atomically
from wfcore.results.text import as_csv

MEASURES = {"seconds": "time", "peak_bytes": "memory"}
EXTRA_ARMS = ("curvature-friction", "replay-equal")


def load() -> pd.DataFrame:
    return pd.read_csv(results_folder() / "speed" / "costs.csv", index_col="arm")


def save(costs: pd.DataFrame, folder: Path) -> None:
    """Replaces every row: a machine's speed drifts too much to mix two sittings."""
    write_atomically({folder / "speed" / "costs.csv": as_csv(costs.reset_index(), digits=4)})


def in_the_paper() -> pd.DataFrame:
    """Each rival's time and memory as multiples of friction's."""
    return pd.read_csv(results_folder() / "reported" / "paper-costs.csv", index_col="arm")


def ratios(costs: pd.DataFrame) -> pd.DataFrame:
    """The same multiples, for each arm that was measured."""
    measured = costs[list(MEASURES)].rename(columns=MEASURES)
    return measured / measured.loc["friction"]


def table(costs: pd.DataFrame) -> pd.DataFrame:
    """With the quickest first."""
    columns = {
        "Time (s)": costs["seconds"].map("{:.1f}".format),
        "Peak memory in a step (MB)": (costs["peak_bytes"] / 1e6).map("{:.2f}".format),
        "Kept between tasks (MB)": (costs["kept_bytes"] / 1e6).map("{:.2f}".format),
    }
    shown = ranked(pd.DataFrame(columns), -costs["seconds"])
    return shown.rename(index=names.method).rename_axis("Method")
