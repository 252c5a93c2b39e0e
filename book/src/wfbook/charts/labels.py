"""Names written beside what they name, in place of a legend, and moved so that none overlap."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from wfcore.results.style import text

AT_THE_END, BESIDE = "label-at-the-end", "label-beside"
# In points. Nearer places are tried first.
DISTANCES = (6, 16, 30, 48, 70, 100)
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
FAR = 10


def _label(
    axis: Any, name: str, at: tuple[float, float], colour: str, kind: str, **more: Any
) -> Any:
    leader = {"arrowstyle": "-", "color": colour, "lw": 0.5, "shrinkA": 1, "shrinkB": 3}
    leader |= {"relpos": (0, 0.5), "patchA": None} if kind == AT_THE_END else {}
    first, joint, rest = name.partition(", " if ", " in name else " ")
    words = text(f"{first}{joint.strip()}\n{rest}" if rest and len(name) > 18 else name)
    look = {"color": colour, "arrowprops": leader, "va": "center", "linespacing": 1.0} | more
    label = axis.annotate(words, at, (9, 0), textcoords="offset points", **look)
    label.set_label(kind)
    return label


def at_the_end(axis: Any, name: str, y: float, colour: str) -> None:
    """To the right of the panel, level with a curve's last value."""
    y = float(np.clip(y, *axis.get_ylim()))
    label = _label(axis, name, (1, y), colour, AT_THE_END, xycoords=axis.get_yaxis_transform())
    label.set_annotation_clip(False)


def beside(axis: Any, name: str, at: tuple[float, float], colour: str, **look: Any) -> None:
    """In the nearest free place around a point."""
    _label(axis, name, at, colour, BESIDE, **look).set_in_layout(False)


def arrange(figure: Any, axes: Sequence[Any]) -> None:
    if any(label.get_label() in (AT_THE_END, BESIDE) for axis in axes for label in axis.texts):
        FigureCanvasAgg(figure)  # which measures text
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
    for axis in axes:
        _spread(axis, [label for label in axis.texts if label.get_label() == AT_THE_END])
        if free := [label for label in axis.texts if label.get_label() == BESIDE]:
            _place(axis, free)


def _box(label: Any) -> Bbox:
    """Of the words alone, without the leader."""
    label.update_positions(label.figure.canvas.get_renderer())
    return Text.get_window_extent(label).padded(1.5)


def _spread(axis: Any, labels: list[Any]) -> None:
    """Pushes labels apart from the bottom up, and then back down if they pass the panel's top."""
    boxes = sorted(
        ((_box(label), label) for label in labels), key=lambda pair: sum(pair[0].intervaly)
    )
    bottoms, floor, ceiling = [], axis.bbox.y0 - 6, axis.bbox.y1 + 6
    for box, _ in boxes:
        bottoms.append(max(box.y0, floor))
        floor = bottoms[-1] + box.height
    for bottom, (box, label) in reversed(list(zip(bottoms, boxes, strict=True))):
        ceiling = min(bottom, ceiling - box.height)
        label.xyann = (9, (ceiling - box.y0) * 72 / axis.figure.dpi)


def _ink(axis: Any) -> np.ndarray:
    """Points, in pixels, along every line and error bar."""
    paths = [line.get_xydata() for line in axis.lines]
    paths += [s for bars in axis.collections for s in getattr(bars, "get_segments", list)()]
    pixels = [axis.transData.transform(path) for path in paths if len(path)]
    between = [np.linspace(path[:-1], path[1:], 20).reshape(-1, 2) for path in pixels]
    return np.concatenate([np.empty((0, 2)), *pixels, *between])


def _place(axis: Any, labels: list[Any]) -> None:
    ink = _ink(axis)
    taken: list[Bbox] = []

    def move(label: Any, distance: int, direction: tuple[int, int]) -> Bbox:
        across, up = direction
        label.xyann = np.multiply(direction, distance / np.hypot(*direction))
        label.set(ha=("center", "left", "right")[across], va=("center", "bottom", "top")[up])
        label.arrow_patch.set_visible(distance > FAR)
        return _box(label)

    def cost(box: Bbox, distance: int) -> float:
        inside = all(axis.bbox.padded(4).contains(*corner) for corner in box.corners())
        covered = min(box.padded(2).count_contains(ink), 12)
        return float(1000 * (not inside) + 300 * box.count_overlaps(taken) + 9 * covered + distance)

    for label in labels:
        places = product(DISTANCES, DIRECTIONS)
        best = min(places, key=lambda place: cost(move(label, *place), place[0]))
        taken.append(move(label, *best))
