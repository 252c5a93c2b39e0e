"""A figure as a table and a way to draw each panel, so that it can be laid out at any width."""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import pandas as pd

from wfbook.charts import labels
from wfcore.results.style import THEME, Plot, text

# In inches: a page's column on a laptop and on a phone, so that neither rescales the type.
WIDE, NARROW = 7.2, 3.65


@dataclass(frozen=True, eq=False)
class Chart:
    data: pd.DataFrame
    """All that is drawn, with a column `panel`."""
    draw_panel: Callable[[Any, pd.DataFrame], None]
    note: str
    """What the figure rests on, such as its seeds."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """What a reader's copy of the table calls its columns."""
    height: float = 2.9
    """Of one panel, in inches."""
    across: tuple[int, int] = (2, 1)
    """The most panels in a row, on a laptop and on a phone."""
    share_y: bool = False
    colour_bar: str = ""

    def table(self) -> pd.DataFrame:
        shown = self.data.drop(columns=["colour", "named"], errors="ignore").replace("", None)
        return shown.dropna(axis=1, how="all").rename(columns=self.headings)

    def draw(self, *, narrow: bool = False) -> Plot:
        panels = list(self.data.groupby("panel", sort=False))
        columns = min(len(panels), self.across[narrow])
        rows, width = math.ceil(len(panels) / columns), NARROW if narrow else WIDE
        note = textwrap.wrap(f"{self.note}.", int(15.5 * width))
        height = rows * self.height + 0.2 * len(note) + 0.6 * bool(self.colour_bar)
        with mpl.rc_context(THEME):
            figure = Plot(figsize=(width, height), dpi=96, layout="constrained")
            axes = list(figure.subplots(rows, columns, squeeze=False, sharey=self.share_y).flat)
            for place, (title, part) in enumerate(panels):
                titles = textwrap.wrap(text(title), int(10.5 * width / columns))
                axes[place].set_title("\n".join(titles), wrap=True)
                self.draw_panel(axes[place], part)
                if self.share_y and place % columns:
                    axes[place].set_ylabel("")
            for unused in axes[len(panels) :]:
                unused.set_axis_off()
            if self.colour_bar:
                shades = [*axes[0].images, *axes[0].collections][0]
                bar: Any = {"location": "bottom", "aspect": 30, "shrink": 0.8, "pad": 0.02}
                figure.colorbar(shades, ax=axes, label=self.colour_bar, format="{x:.3g}", **bar)
            figure.supxlabel(text("\n".join(note)), x=0.005, ha="left", size=8, color="0.35")
            labels.arrange(figure, axes)
        return figure
