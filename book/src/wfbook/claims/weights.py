"""The friction curves against real weights: how large they are, and how far they move."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from wfbook import names
from wfbook.charts import kinds
from wfbook.charts.chart import Chart
from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.results.style import COLOURS, SPARE

Curve = Callable[[np.ndarray], np.ndarray]
# Bins with fewer weights than this, on average, are too noisy to draw.
FEWEST = 20
SIZE = "size of the weight after the first task, |w|"


def _bins(results: Results, arm: str) -> pd.DataFrame:
    return metrics.finished(results.select(arm).tables["weights"])


def curves_over_weights(results: Results, curves: Mapping[str, Curve]) -> Chart:
    """Each g(w), over the share of the first task's weights that are larger than w."""
    bins = _bins(results, "friction")
    counts = bins.groupby("low")["count"].sum()
    larger = (counts[::-1].cumsum() / counts.sum()).sort_index()
    larger = larger[(larger.index >= 1e-3) & (larger.index <= 1)]
    w = np.geomspace(larger.index[0], larger.index[-1], 100)
    named = zip(curves.items(), (COLOURS["friction"], SPARE[2]), strict=True)
    parts = [{"series": k, "x": w, "y": curve(w), "colour": c} for (k, curve), c in named]
    share = {"x": larger.index, "y": larger.to_numpy(), "colour": COLOURS["joint"]}
    parts.append({"series": "Weights above this size", **share})
    note = f"All weights and biases of {bins['seed'].nunique()} trained networks"
    lines = zip(map(pd.DataFrame, parts), np.linspace(0.2, 0.6, len(parts)), strict=True)
    data = pd.concat(line.assign(named=line["y"] > level) for line, level in lines)
    return kinds.curves(data, SIZE, "g(w), or share of weights", note, xscale="log", ylim=(0, 1.03))


def movement(results: Results) -> Chart:
    """How far weights of each size moved during the second task."""
    rows = []
    for arm in results.arms:
        bins = _bins(results, arm)
        enough = bins.groupby("low")["count"].transform("mean") >= FEWEST
        for (low, high), part in bins[enough & (bins["low"] > 0)].groupby(["low", "high"]):
            y, margin, _ = Interval.of(part["moved"])
            rows.append(
                {"series": names.method(arm), "x": (low * high) ** 0.5, "y": y, "margin": margin}
            )
    note = f"Means of {bins['seed'].nunique()} seeds with 95% intervals"
    scales: dict[str, Any] = {"xscale": "log", "yscale": "log", "ylim": (1e-6, 0.1)}
    return kinds.curves(rows, SIZE, "distance moved in the second task", note, **scales)


def table_one(results: Results, curve: Curve) -> pd.DataFrame:
    """The paper's Table 1 with numbers in it: weights by size, their g, and their movement."""
    rows = {}
    sizes = {"Below 0.01": (0, 0.01), "0.01 to 0.1": (0.01, 0.1), "Above 0.1": (0.1, np.inf)}
    for name, (low, high) in sizes.items():
        row = {}
        for arm in ("friction", "sgd"):
            bins = _bins(results, arm)
            inside = bins[(bins["low"] >= low) & (bins["low"] < high)]
            moved = np.average(inside["moved"], weights=inside["count"])
            row[f"Moved under {names.in_a_sentence(arm)}"] = f"{moved:.5f}"
        g_low, g_high = curve(np.array([low, min(high, 1e30)]))
        share = inside["count"].sum() / bins["count"].sum()
        rows[name] = row | {
            "g(w)": f"{g_low:.2f}\xa0to\xa0{g_high:.2f}",
            "Share of weights": f"{share:.0%}",
        }
    return tables.of_rows(rows, "Size of weight")
