"""Result tables as plain text, Markdown, CSV and LaTeX. In each, text stays text."""

import re
from typing import cast

import pandas as pd

from pgeda._core.checks import one_of
from pgeda.io.tables import format_csv

STYLES = {".txt": "text", ".md": "markdown", ".csv": "csv", ".tex": "latex"}

# Numbers of these sizes are written out in full, where three digits would need an exponent.
_LEAST_IN_FULL = 1000
_MOST_IN_FULL = 1e12
_MARKDOWN_SYNTAX = r"([\\`*_<>\[\]|&$])"


def _number_text(number: float) -> str:
    if pd.isna(number):
        return ""
    if _LEAST_IN_FULL <= abs(number) < _MOST_IN_FULL:
        return f"{number:,.0f}"
    return f"{number:.3g}"


def _cell_text(cell: object) -> str:
    if isinstance(cell, str | bool) or not pd.api.types.is_scalar(cell):
        return str(cell)
    return _number_text(cast(float, cell))


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The cells as short text, with columns x_low and x_high folded into x as an interval, and empty ones left out."""
    cells = table.astype(object).map(_cell_text)
    for name in table:
        if f"{name}_low" in table and f"{name}_high" in table:
            low = cells.pop(f"{name}_low")
            high = cells.pop(f"{name}_high")
            with_interval = cells[name] + " (" + low + " to " + high + ")"
            cells[name] = cells[name].where(low == "", with_interval)
    is_filled = (cells != "").any()
    return cells.loc[:, is_filled].rename(columns=lambda name: str(name).replace("_", " "))


def _markdown_text(text: str) -> str:
    one_line = " ".join(text.split())
    return re.sub(_MARKDOWN_SYNTAX, r"\\\1", one_line)


def format_table(table: pd.DataFrame, style: str = "text") -> str:
    """A table as "text", "markdown", "csv" or "latex". CSV keeps every digit."""
    one_of("style", style, STYLES.values())
    if style == "csv":
        return format_csv(table)
    cells = readable(table)
    if style == "latex":
        escaped = cells.style.format(escape="latex").format_index(escape="latex", axis=1)
        return escaped.hide().to_latex(hrules=True)
    if style == "markdown":
        escaped = cells.map(_markdown_text).rename(columns=_markdown_text)
        return escaped.to_markdown(index=False, disable_numparse=True) + "\n"
    return cells.to_string(index=False) + "\n"
