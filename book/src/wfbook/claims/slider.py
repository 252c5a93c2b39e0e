"""A slider over mu. Each position is drawn beforehand, so it needs no library."""

import html
from collections.abc import Callable

import numpy as np

from wfcore.results.results import Results
from wfcore.results.statistics import Interval

Curve = Callable[[np.ndarray, float], np.ndarray]
REACH = 0.3
_SHOW = (
    "const frames = this.closest('.slider').querySelectorAll('.frame');"
    "frames.forEach((frame, place) => frame.hidden = place != this.value);"
    "this.setAttribute('aria-valuetext', frames[this.value].dataset.mu)"
)


def _frame(mu: float, curve: Curve, scores: dict[str, Interval], shown: bool) -> str:
    w = np.linspace(-REACH, REACH, 241)
    line = " ".join(
        f"{160 + 460 * x:.1f},{110 - 100 * g:.1f}" for x, g in zip(w, curve(w, mu), strict=True)
    )
    ticks = {(22, 128): -REACH, (160, 128): "weight w", (298, 128): REACH, (8, 14): 1, (8, 112): 0}
    drawing = (
        f'<svg viewBox="0 0 320 134" role="img" aria-label="The factor g at mu {mu:g}">'
        f'<path d="M22 6V110H298" class="axes"/><polyline points="{line}"/>'
        + "".join(f'<text x="{x}" y="{y}">{words}</text>' for (x, y), words in ticks.items())
        + "</svg>"
    )
    meters = "".join(
        f"<span>{html.escape(task)}: {score}%</span>"
        f'<meter max="100" value="{score.mean:.1f}"></meter>'
        for task, score in scores.items()
    )
    return (
        f'<div class="frame" data-mu="mu = {mu:g}"{" hidden" * (not shown)}>{drawing}'
        f"<div><strong>μ = {mu:g}</strong>{meters}</div></div>"
    )


def over_mu(results: Results, curve: Curve) -> str:
    """HTML: the curve and both accuracies along the grid of `friction`, from `sgd` at mu = 0."""
    record, (old, new) = results.records["friction"], results.protocol()["tasks"]
    grid = results.select("friction").trade_off()[0].loc["friction"]
    plain = results.per_seed("sgd").rename(columns={"task 1": "old", "task 2": "new"})
    runs = {0.0: plain.loc[grid.index.unique("seed")]}
    runs |= {point["mu"]: grid.loc[label] for label, point in record["points"].items()}
    chosen, frames = record["points"][record["chosen"]]["mu"], []
    for mu, seeds in runs.items():
        scores = {f"Old task, {old}": seeds["old"], f"New task, {new}": seeds["new"]}
        frames.append(
            _frame(mu, curve, {k: Interval.of(v) for k, v in scores.items()}, mu == chosen)
        )
    return (
        f'<div class="slider"><label>Drag to change μ <input type="range" autocomplete="off" '
        f'max="{len(runs) - 1}" value="{list(runs).index(chosen)}" '
        f'aria-valuetext="mu = {chosen:g}" oninput="{html.escape(_SHOW)}"></label>{"".join(frames)}'
        f'<p class="table-note">The factor g, and final test accuracy with 95% intervals over '
        f"{len(seeds)} seeds.</p></div>"
    )
