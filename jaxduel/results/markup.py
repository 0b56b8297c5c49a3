"""A summary as CSV, Markdown, LaTeX and HTML, in which a user's labels stay plain text.

pandas lays the tables out. The escapes are ours, because it has none for Markdown, and those for
LaTeX miss `<`, `|`, `[` and Greek letters.
"""

import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxduel.core.messages import check_choice, printable
from jaxduel.store import parameters

_REGRET_COLUMNS = ("mean", "sd", "ci_low", "ci_high", "median", "p95")
_FORMULA_START = re.compile(r"\s*[=+\-@]")
_MARKDOWN = str.maketrans(
    {c: f"\\{c}" for c in "\\`*_[]|$~"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_GREEK = {
    c: "$\\" + unicodedata.name(c).split()[-1].lower().replace("lamda", "lambda") + "$"
    for c in "αβγδεζηθικλμνξπρστυφχψω"
}
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    # After the \\ that ends a row, [ and * would be read as its arguments; -- would be a dash.
    | {c: f"{{{c}}}" for c in "[*-`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "∞": r"\ensuremath{\infty}",
    }
    | _GREEK
)


def as_csv(summary: pd.DataFrame) -> str:
    """Every digit, with text quoted and never a formula."""
    table = summary.reset_index().map(_inert).rename(columns=_inert)
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def as_markdown(summary: pd.DataFrame, columns: Sequence[str] | None) -> str:
    """A pipe table."""
    return _tabulate(*_cells(summary, columns, _MARKDOWN), "pipe")


def as_latex(summary: pd.DataFrame, columns: Sequence[str] | None) -> str:
    """A `tabular` with `\\hline` rules, which needs no package."""
    return _tabulate(*_cells(summary, columns, _LATEX, "${}$"), "latex_raw")


def as_html(summary: pd.DataFrame) -> str:
    """A `<table>`, whose text pandas escapes."""
    cells, _ = _cells(summary, None, {})
    return cells.to_html(index=False, border=0)


def _tabulate(cells: pd.DataFrame, sides: list[str], form: str) -> str:
    """pandas passes these options on to tabulate, which must not reformat the numbers."""
    text = cells.to_markdown(index=False, tablefmt=form, colalign=sides, disable_numparse=True)
    return text + "\n"


def _inert(value: Any) -> Any:
    """A spreadsheet reads a cell that starts with an apostrophe as text."""
    if not isinstance(value, str):
        return value
    return "'" * bool(_FORMULA_START.match(value)) + printable(value)


def _cells(
    summary: pd.DataFrame, chosen: Sequence[str] | None, escapes: dict[int, str], number: str = "{}"
) -> tuple[pd.DataFrame, list[str]]:
    """The chosen columns as rounded and escaped text, and the side on which each is aligned."""
    table = summary.reset_index()
    names = list(table if chosen is None else chosen)
    if isinstance(chosen, str) or not names:
        raise ValueError(f"columns must be a list such as ['policy', 'mean'], got {chosen!r}")
    for name in names:
        check_choice("column", name, list(table))
    by_row = pd.Series([_decimals(row) for row in table.to_dict("records")])
    decimals = by_row.groupby(table["env"]).transform("max")

    def text(value: Any) -> str:
        return printable(str(value)).translate(escapes)

    def cell(column: str, value: Any, places: int) -> str:
        if pd.isna(value):
            return ""
        if column in _REGRET_COLUMNS:
            return number.format(f"{value:z.{places}f}".replace("inf", "∞".translate(escapes)))
        spelling = parameters.value_text(value)
        if not parameters.is_number(value):
            return text(spelling)
        # In LaTeX's maths, the minus of 1e-06 would be spaced as a subtraction.
        return spelling if "e" in spelling else number.format(spelling)

    cells, sides = {}, {}
    for name in names:
        values = table[name].tolist()
        cells[name] = [cell(name, *pair) for pair in zip(values, decimals, strict=True)]
        is_numeric = all(parameters.is_number(value) or value is None for value in values)
        sides[name] = "right" if is_numeric else "left"
    return pd.DataFrame(cells).rename(columns=text), list(sides.values())


def _decimals(row: dict[str, Any]) -> int:
    """Enough for two digits of the interval's shorter side, or for four of the mean if fewer."""
    centre = row["median"] if math.isnan(row["mean"]) else row["mean"]
    sizes = ((min(row["ci_high"] - centre, centre - row["ci_low"]), 2), (abs(centre), 4))
    needs = [digits - 1 - math.floor(math.log10(x)) for x, digits in sizes if 0 < x < math.inf]
    return int(np.clip(min(needs, default=0), 0, 8))
