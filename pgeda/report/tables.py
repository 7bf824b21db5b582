"""Result tables as plain text, Markdown, CSV and LaTeX. In each, text stays text."""

import re
from typing import Any

import pandas as pd

from pgeda._core.checks import one_of
from pgeda.io.tables import format_csv

STYLES = {".txt": "text", ".md": "markdown", ".csv": "csv", ".tex": "latex"}


def _number(value: Any) -> str:
    if not pd.api.types.is_scalar(value) or isinstance(value, str | bool):
        return str(value)
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The cells as short text, with columns x_low and x_high folded into x as an interval, and empty ones left out."""
    cells = table.astype(object).map(_number)
    for name in [name for name in table if f"{name}_low" in table and f"{name}_high" in table]:
        low, high = cells.pop(f"{name}_low"), cells.pop(f"{name}_high")
        cells[name] = cells[name].where(low == "", cells[name] + " (" + low + " to " + high + ")")
    return cells.loc[:, (cells != "").any()].rename(columns=lambda name: str(name).replace("_", " "))


def format_table(table: pd.DataFrame, style: str = "text") -> str:
    """A table as "text", "markdown", "csv" or "latex". CSV keeps every digit."""
    one_of("style", style, STYLES.values())
    if style == "csv":
        return format_csv(table)
    cells = readable(table)
    if style == "latex":
        styled = cells.style.format(escape="latex").format_index(escape="latex", axis=1).hide()
        return styled.to_latex(hrules=True)
    if style == "markdown":

        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_<>\[\]|&$])", r"\\\1", " ".join(text.split()))

        return cells.map(escaped).rename(columns=escaped).to_markdown(index=False, disable_numparse=True) + "\n"
    return cells.to_string(index=False) + "\n"
