"""Tables of text as the book's pages show them."""

import html
import re
from collections.abc import Mapping

import pandas as pd

from wfcore.results import tables


def ranked(table: pd.DataFrame, scores: Mapping[str, float] | pd.Series) -> pd.DataFrame:
    """With the highest score first, which the page then sets in bold."""
    order = pd.Series(scores, dtype=float).sort_values(ascending=False).index
    table = table.loc[list(order)]
    table.attrs["ranked"] = True
    return table


def to_html(table: pd.DataFrame, caption: str = "") -> str:
    kind = "results ranked" if table.attrs.get("ranked") else "results"
    markup = tables.to_html(table).replace("dataframe results", f"table {kind}")
    caption = f'<p class="table-note">{html.escape(caption)}</p>' * bool(caption)
    return f'<div class="pst-scrollable-table-container">{markup}</div>{caption}'


def to_markdown(table: pd.DataFrame) -> str:
    """For cells that are Markdown already."""
    text = table.reset_index().to_markdown(index=False, disable_numparse=True)
    return tables.unbroken(re.sub(r"-{4,}", "---", re.sub(" +", " ", text)))
