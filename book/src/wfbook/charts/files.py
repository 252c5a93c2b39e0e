"""A chart as the files that a page offers, and the HTML that shows and links them."""

import html
from pathlib import Path

import matplotlib as mpl

from wfbook.charts.chart import Chart


def paths(name: str, folder: Path) -> list[Path]:
    """The second has the panels stacked, for a phone."""
    return [folder / f"{name}{ending}" for ending in (".svg", "-narrow.svg", ".pdf", ".csv")]


def save(chart: Chart, name: str, folder: Path) -> None:
    (svg, narrow, pdf, csv), wide = paths(name, folder), chart.draw()
    with mpl.rc_context({"svg.hashsalt": name, "pdf.fonttype": 42}):
        svg.write_text(wide._repr_svg_(), "utf-8")
        narrow.write_text(chart.draw(narrow=True)._repr_svg_(), "utf-8")
        wide.savefig(pdf)
    chart.table().to_csv(csv, index=False, float_format="%.6g")


def markup(path: str, caption: str, alt: str, command: str) -> str:
    """For files at `path`, which is relative to the page and has no suffix."""
    kinds = {"csv": "Data (CSV)", "svg": "SVG", "pdf": "PDF"}
    links = " · ".join(f'<a download href="{path}.{k}">{words}</a>' for k, words in kinds.items())
    return (
        f'<figure class="chart"><a href="{path}.svg"><picture>'
        f'<source media="screen and (max-width: 600px)" srcset="{path}-narrow.svg">'
        f'<img src="{path}.svg" alt="{html.escape(alt)}"></picture></a>'
        f"<figcaption><p>{html.escape(caption)}</p>"
        f'<p class="files">{links} · Redraw: <code>{html.escape(command)}</code></p>'
        "</figcaption></figure>"
    )
