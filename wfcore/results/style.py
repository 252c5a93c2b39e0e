"""One look, and one colour and marker for each arm, across the book."""

import io
import math
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import seaborn as sns
from matplotlib.figure import Figure

# From the palettes of Okabe and Ito, and of Paul Tol. Adam is blue and friction orange, as in
# the paper.
ARMS = {
    "adam": ("#0072B2", "s"),
    "adam-tuned": ("#56B4E9", "D"),
    "sgd": ("#44AA99", "^"),
    "sgd-tuned": ("#117733", "v"),
    "friction": ("#E69F00", "o"),
    "friction-adam": ("#CC79A7", "P"),
    "friction-tuned": ("#D55E00", "X"),
    "joint": ("#666666", "p"),
    "ewc": ("#882255", "<"),
    "ewc++": ("#AA4499", ">"),
    "agem": ("#332288", "d"),
    "pnn": ("#999933", "h"),
    "replay": ("#661100", "H"),
    "replay-equal": ("#AA7744", "H"),
    "curvature-friction": ("#CC3311", "D"),
    "hpbp": ("#6699CC", "8"),
    "hpbp-matched": ("#004488", "8"),
    "pseudorehearsal": ("#EE99AA", "*"),
    "pseudorehearsal-matched": ("#994455", "*"),
    "uniform-noise": ("#77AADD", "1"),
    "diagonal": ("#EE8866", "2"),
    "threshold": ("#BBCC33", "3"),
}
# None is black, which would hide a bar's interval.
SPARE = (("#EE3377", "x"), ("#33BBEE", "+"), ("#CCBB44", "1"), ("#999999", "2"))
PAPER: dict[str, Any] = {"color": "black", "marker": "*", "markersize": 12, "linestyle": ""}


class Plot(Figure):
    """A figure that shows itself in a notebook, with no use of pyplot's global state."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", metadata={"Software": None})
        return image.getvalue()


def panels(count: int = 1, height: float = 3.6, **sharing: Any) -> tuple[Plot, list[Any]]:
    figure = Plot(figsize=(8, height), dpi=130, layout="constrained")
    with sns.axes_style("ticks", {"axes.grid": True, "grid.color": "0.92"}):
        axes = list(figure.subplots(1, count, squeeze=False, **sharing)[0])
    sns.despine(figure)
    return figure, axes


def looks(arms: Sequence[str]) -> dict[str, dict[str, Any]]:
    spare = cycle(SPARE)
    pairs = {arm: ARMS.get(arm) or next(spare) for arm in arms}
    return {arm: {"color": colour, "marker": marker} for arm, (colour, marker) in pairs.items()}


def text(name: str) -> str:
    """A user's name for matplotlib, which reads $...$ as TeX and hides labels that start with _."""
    return ("\N{ZERO WIDTH SPACE}" if name.startswith("_") else "") + name.replace("$", r"\$")


def finish(figure: Plot, note: str) -> Plot:
    """Add one legend for all panels, under a line that says what the figure rests on."""
    entries = {
        label: handle
        for axis in figure.axes
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = math.ceil(len(entries) / math.ceil(len(entries) / 5))
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            fontsize=9,
        )
    figure.suptitle(note, fontsize=9, color="0.3")
    return figure
