"""The book's own tables, whose cells are Markdown already."""

import re

import pandas as pd

from wfcore.results.tables import unbroken


def to_markdown(table: pd.DataFrame) -> str:
    text = table.reset_index().to_markdown(index=False, disable_numparse=True)
    return unbroken(re.sub(r"-{4,}", "---", re.sub(" +", " ", text)))
