"""A figure with a slider over mu. Each position is drawn beforehand, so it needs no library."""

import base64
import html
from collections.abc import Callable

import numpy as np

from wfcore.results.plots import bar
from wfcore.results.results import Results
from wfcore.results.statistics import Interval
from wfcore.results.style import Plot, finish, looks, panels, text

Curve = Callable[[np.ndarray, float], np.ndarray]
_SHOW = "this.closest('div').querySelectorAll('img').forEach((frame, place) => frame.hidden = place != this.value)"  # noqa: E501


def _frame(mu: float, curve: Curve, scores: dict[str, Interval], note: str) -> Plot:
    figure, (shape, accuracy) = panels(2, 2.8)
    colour, w = looks(["friction"])["friction"]["color"], np.linspace(-0.3, 0.3, 601)
    shape.plot(w, curve(w, mu), color=colour)
    shape.set(title=f"mu = {mu:g}", xlabel="weight w", ylabel="g(w)", ylim=(0, 1.03))
    for place, score in enumerate(scores.values()):
        bar(accuracy, place, score, color=colour)
    accuracy.set_yticks(range(len(scores)), map(text, scores))
    accuracy.set(xlabel="final test accuracy (%)", xlim=(0, 100), ylim=(1.6, -0.6))
    return finish(figure, note)


def over_mu(results: Results, curve: Curve) -> str:
    """HTML: the curve and both accuracies, along the grid of the arm `friction`."""
    record, (old, new) = results.records["friction"], results.protocol()["tasks"]
    runs = results.select("friction").trade_off()[0].loc["friction"]
    points, images = list(record["points"]), []
    for point in points:
        mu, seeds = record["points"][point]["mu"], runs.loc[point]
        scores = {
            f"old: {old}": Interval.of(seeds["old"]),
            f"new: {new}": Interval.of(seeds["new"]),
        }
        frame = _frame(mu, curve, scores, f"Means of {len(seeds)} seeds with 95% intervals")
        words = f"The friction curve at mu {mu:g}; " + "; ".join(
            f"{k} {v}" for k, v in scores.items()
        )
        images.append(
            f'<img src="data:image/png;base64,{base64.b64encode(frame._repr_png_()).decode()}" '
            f'alt="{html.escape(words)}"{" hidden" * (point != record["chosen"])}>'
        )
    return (
        f'<div class="slider"><label>Drag to change mu <input type="range" autocomplete="off" '
        f'max="{len(points) - 1}" value="{points.index(record["chosen"])}" '
        f'oninput="{html.escape(_SHOW)}"></label>{"".join(images)}</div>'
    )
