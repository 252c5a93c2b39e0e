"""One look for figures, and one colour for each method."""

import io
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import seaborn as sns
from matplotlib.figure import Figure

# Adam is blue and friction orange, as in the paper. An arm takes the colour of the longest key that
# its name starts with, so variants of one method share it.
COLOURS = {
    "adam": "#0072B2",
    "sgd": "#117733",
    "friction": "#D95F02",
    "curvature-friction": "#7B3294",
    "joint": "#666666",
    "replay": "#008C9E",
    "ewc": "#C2327A",
    "agem": "#332288",
    "pnn": "#807000",
    "hpbp": "#3366CC",
    "pseudorehearsal": "#C2327A",
}
SPARE = ("#0072B2", "#D95F02", "#7B3294", "#008C9E", "#C2327A", "#807000")
SIZES = ("font.size", "axes.labelsize", "axes.titlesize", "xtick.labelsize", "ytick.labelsize")
FONT_SIZE = 9
THEME: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **dict.fromkeys(SIZES, FONT_SIZE),
    "font.family": "DejaVu Sans",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": "0.92",
}


class Plot(Figure):
    """A figure that shows itself in a notebook, with no use of pyplot's global state."""

    def _repr_svg_(self) -> str:
        image = io.StringIO()
        self.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        return image.getvalue()


def colours(arms: Iterable[str]) -> dict[str, str]:
    own = {arm: max(filter(arm.startswith, COLOURS), key=len, default="") for arm in arms}
    taken = {COLOURS.get(key) for key in own.values()}
    spare = cycle([colour for colour in SPARE if colour not in taken] or SPARE)
    return {arm: COLOURS.get(key) or next(spare) for arm, key in own.items()}


def text(name: str) -> str:
    """A user's name for matplotlib, which reads $...$ as TeX."""
    return name.replace("$", r"\$")
