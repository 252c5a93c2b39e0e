"""The friction curves against real weights: how large they are, and how far they move."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from wfcore.results import metrics, tables
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.results.style import Plot, finish, looks, panels

Curve = Callable[[np.ndarray], np.ndarray]
# Bins with fewer weights than this, on average, are too noisy to draw.
FEWEST = 20


def _bins(results: Results, arm: str) -> pd.DataFrame:
    return metrics.finished(results.select(arm).tables["weights"])


def _drawable(bins: pd.DataFrame) -> pd.DataFrame:
    totals = bins.groupby("low")["count"].transform("sum") / bins["seed"].nunique()
    kept = bins[(bins["low"] > 0) & (totals >= FEWEST)]
    return kept.assign(size=np.sqrt(kept["low"] * kept["high"]))


def curves_over_weights(results: Results, curves: Mapping[str, Curve]) -> Plot:
    """Each g(w), and beside it the same curves over the weights that the first task left."""
    figure, (linear, logarithmic) = panels(2, sharey=True)
    bins = _bins(results, "friction")
    counts = _drawable(bins).groupby(["low", "high"])["count"].sum()
    edges = [*counts.index.unique("low"), counts.index[-1][1]]
    histogram = logarithmic.twinx()
    share = 100 * counts / bins["count"].sum()
    histogram.stairs(share, edges, fill=True, color="0.5", alpha=0.3, label="trained weights")
    histogram.set(ylabel="weights in the bin (%)")
    reach = 8 / results.records["friction"]["settings"]["hyperparameters"]["mu"]
    spans = {
        linear: np.linspace(-reach, reach, 401),
        logarithmic: np.geomspace(edges[0], edges[-1], 200),
    }
    for (name, curve), dashes in zip(curves.items(), ("-", "--"), strict=True):
        for axis, w in spans.items():
            axis.plot(
                w, curve(w), dashes, color=looks(["friction"])["friction"]["color"], label=name
            )
    linear.set(xlabel="weight w", ylabel="g(w), the share of a step that is taken", ylim=(0, 1.03))
    logarithmic.set(xscale="log", xlabel="|w| after the first task")
    return finish(figure, f"All parameters of {bins['seed'].nunique()} networks")


def movement(results: Results) -> Plot:
    """How far weights of each size moved during the second task."""
    figure, (axis,) = panels()
    for arm, look in looks(results.arms).items():
        bins = _drawable(_bins(results, arm))
        moved = {size: Interval.of(at) for size, at in bins.groupby("size")["moved"]}
        means, margins = zip(*((i.mean, i.margin) for i in moved.values()), strict=True)
        axis.errorbar(list(moved), means, np.nan_to_num(margins), **look, ms=4, label=arm)
    axis.set(xscale="log", yscale="log", xlabel="|w| after the first task")
    axis.set(ylabel="mean |change| in the second task", ylim=(1e-6, None))
    return finish(figure, f"Means of {bins['seed'].nunique()} seeds with 95% intervals")


def table_one(results: Results, curve: Curve) -> pd.DataFrame:
    """The paper's Table 1 with numbers in it: weights by size, their g, and their movement."""
    rows = {}
    sizes = {"small": (0, 0.01), "middling": (0.01, 0.1), "large": (0.1, np.inf)}
    for name, (low, high) in sizes.items():
        g_low, g_high = curve(np.array([low, min(high, 1e30)]))
        span = f"{low:g} to {high:g}" if np.isfinite(high) else f"above {low:g}"
        row = {"|w|": span, "g(w)": f"{g_low:.2f} to {g_high:.2f}"}
        for arm in ("sgd", "friction"):
            bins = _bins(results, arm)
            inside = bins[(bins["low"] >= low) & (bins["low"] < high)]
            row["share of weights"] = f"{inside['count'].sum() / bins['count'].sum():.0%}"
            row[f"moved, {arm}"] = f"{np.average(inside['moved'], weights=inside['count']):.5f}"
        rows[name] = row
    return tables.of_rows(rows, "weights")
