"""A summary as CSV, Markdown, LaTeX and HTML."""

import csv
import math
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxduel.core.choices import check_among
from jaxduel.results import parameters
from jaxduel.results.statistics import REGRET_COLUMNS

_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_MARKDOWN = str.maketrans(
    {c: f"\\{c}" for c in "\\`*_[]|$~"} | {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
)
_HTML = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})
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
    }
    | _GREEK
)


def as_csv(summary: pd.DataFrame) -> str:
    table = summary.reset_index().map(_inert).rename(columns=_inert)
    return table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def as_markdown(summary: pd.DataFrame, columns: Sequence[str] | None = None) -> str:
    (header, *rows), numeric = _cells(summary, _MARKDOWN, str, columns)
    pairs = zip(header, numeric, strict=True)
    rule = ["-" * (len(name) - 1) + (":" if right else "-") for name, right in pairs]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def as_latex(summary: pd.DataFrame, columns: Sequence[str] | None = None) -> str:
    cells, numeric = _cells(summary, _LATEX, "${}$".format, columns)
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if right else "l" for right in numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def as_html(summary: pd.DataFrame) -> str:
    (header, *rows), numeric = _cells(summary, _HTML, str)
    sides = ["right" if right else "left" for right in numeric]

    def line(tag: str, row: tuple[str, ...]) -> str:
        pairs = zip(sides, row, strict=True)
        cells = (f'<{tag} style="text-align: {side}">{c.strip()}</{tag}>' for side, c in pairs)
        return f"<tr>{''.join(cells)}</tr>"

    head, body = f"<thead>{line('th', header)}</thead>", (line("td", row) for row in rows)
    return "\n".join(["<table>", head, "<tbody>", *body, "</tbody>", "</table>"])


def deliver(text: str, path: str | os.PathLike[str] | None) -> str | None:
    if path is None:
        return text
    Path(path).expanduser().write_text(text, encoding="utf-8", newline="")
    return None


def _inert(value: Any) -> Any:
    """A spreadsheet reads a cell that starts with an apostrophe as text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value


def _cells(
    summary: pd.DataFrame,
    escapes: dict[int, str],
    number: Callable[[str], str],
    chosen: Sequence[str] | None = None,
) -> tuple[list[tuple[str, ...]], list[bool]]:
    """The header and the rows, padded to line up, and which columns hold numbers."""
    table = summary.reset_index()
    names = list(table if chosen is None else chosen)
    if isinstance(chosen, str) or not names:
        raise ValueError(f"columns must be a list such as ['policy', 'mean'], got {chosen!r}")
    for name in names:
        check_among("column", name, list(table))
    by_row = pd.Series([_decimals(row) for row in table.to_dict("records")])
    decimals = by_row.groupby(table["env"]).transform("max")

    def text(value: Any) -> str:
        return " ".join(str(value).split()).translate(escapes)

    def cell(column: str, value: Any, places: int) -> str:
        if pd.isna(value):
            return ""
        if column in REGRET_COLUMNS:
            return number(f"{value:z.{places}f}")
        spelling = parameters.value_text(value)
        if not parameters.is_number(value):
            return text(spelling)
        return spelling if "e" in spelling else number(spelling)  # maths would space out 1e-06

    columns, numeric = [], []
    for name in names:
        values = table[name].tolist()
        cells = [text(name), *(cell(name, *pair) for pair in zip(values, decimals, strict=True))]
        numeric.append(all(parameters.is_number(v) or v is None for v in values))
        pad, width = str.rjust if numeric[-1] else str.ljust, max(3, *map(len, cells))
        columns.append([pad(c, width) for c in cells])
    return list(zip(*columns, strict=True)), numeric


def _decimals(row: dict[str, Any]) -> int:
    """Enough for two digits of the interval's half-width, or for four of the mean if fewer."""
    sizes = ((row["ci_high"] - row["mean"], 2), (abs(row["mean"]), 4))
    needs = [digits - 1 - math.floor(math.log10(x)) for x, digits in sizes if 0 < x < math.inf]
    return int(np.clip(min(needs, default=0), 0, 8))
