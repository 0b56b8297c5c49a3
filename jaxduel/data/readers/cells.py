"""What every reader shares: the options of `read`, and cells as names, labels and numbers."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxduel.core.messages import quoted_names, spelling

MAX_CELL = 100_000  # characters in a name, or another cell that is used
MAX_OPTION = 1000  # characters in a column's name, or another text in an option
MAX_COUNT = 10**12
FLAGS = dict.fromkeys(("true", "t", "yes", "y"), "1")
FLAGS |= dict.fromkeys(("false", "f", "no", "n"), "0")

# A row that starts with a spreadsheet's error, such as #DIV/0!, is not a comment.
_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|#(?!N/A|[A-Z/0]+[!?]))")
_INVISIBLE = str.maketrans("", "", "\0\u200b\u2060\ufeff")
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,4})?)\s*(%?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")
_GROUPED_WITH_DECIMALS = re.compile(rf"[-+]?{_GROUPED.pattern}(?:(?!\1)[.,]\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,][05]00")


class ReadOptions(NamedTuple):
    """The options of `read`, already checked."""

    format: str | None
    encoding: str
    key: str | None
    ties: str
    unranked: str
    columns: Mapping[str, Any]
    outcomes: dict[str, str]  # by `label`
    comments: str | None
    date_format: str | None
    match_case: bool


class Line(NamedTuple):
    number: int  # from 1, as an editor counts
    text: str


def check_short(option: str, *values: Any) -> None:
    """Refuses what is nested or enormous, before anything searches it or repeats it."""
    for value in values:
        if isinstance(value, list | tuple | Mapping) or len(str(value)) > MAX_OPTION:
            raise ValueError(
                f"{option} needs text of at most {MAX_OPTION:,} characters where it has "
                f"{reprlib.repr(value)}"
            )


def lines_of(text: str) -> Iterator[Line]:
    """Yields the lines that are neither blank nor a `#` comment."""
    for number, match in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
        if not _BLANK_OR_COMMENT.match(line := match[0]):
            yield Line(number, line)


def place(source: str, line: int, column: int | None = None) -> str:
    return f"{source}, line {line}" + ("" if column is None else f", column {column}")


def shortened(cell: str) -> str:
    return cell if len(cell) <= 40 else cell[:40] + "…"


def quoted(cell: str, among: Iterable[str] | None = None) -> str:
    """The start of the cell, or of a long name whatever tells it from those in `among`."""
    if among is None or len(cell) <= 40:
        return repr(shortened(cell))
    return quoted_names([cell, *among], 40)[cell]


def tidy(name: str) -> str:
    """The name as it looks: single spaces, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())


def label(text: str) -> str:
    """The same for labels that differ in letter case, and for 1 and 1.0."""
    value = number(text)
    return spelling(text) if value is None else str(float(value))


def as_texts(values: Iterable[Any]) -> list[str]:
    cells = np.asarray(values, object).tolist()
    return [cell.strip() if type(cell) is str else as_text(cell) for cell in cells]


def as_text(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bytes):  # as older programs write text to Parquet
        value = value.decode(errors="backslashreplace")
    # A missing value turns a column of whole numbers into floats.
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value).strip()


def number(cell: str) -> Decimal | None:
    """The value, with its decimals as written, of 0.25, 0,25, 2.5e-1, 25% or 1 200,5."""
    cell = cell.replace("−", "-")
    match = _NUMBER.fullmatch(cell.replace(",", "."))
    if not match and (grouped := _GROUPED_WITH_DECIMALS.fullmatch(cell)):
        match = _NUMBER.fullmatch(cell.replace(grouped[1], "").replace(",", "."))
    if not match:
        return None
    return Decimal(match[1]).scaleb(-2) if match[2] else Decimal(match[1])


def is_grouped(cell: str) -> bool:
    """Whether it is a whole number with marked thousands, and could not be a decimal."""
    return bool(_GROUPED.fullmatch(cell)) and not _NUMBER.fullmatch(cell.replace(",", "."))


def counts(cells: list[str]) -> np.ndarray:
    """NaN for what is not a number, and for 1,000 or 1.500 if no cell shows what the mark means."""
    unclear = {cell for cell in cells if _THOUSANDS_OR_DECIMALS.fullmatch(cell)}
    others = set(cells) - unclear - {"0", ""}
    if not others:
        cells = ["" if cell in unclear else cell for cell in cells]
    elif any(cell.isdecimal() or _GROUPED.fullmatch(cell) for cell in others):
        cells = [re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else cell for cell in cells]
    return np.array(list(map(number, cells)), float)


def unclear_marks(cells: list[str], mark: str) -> list[bool]:
    """Which cells are like 1,234, if no cell shows that the mark is a decimal one."""
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")
    decimal = re.compile(rf"[^{mark}]*[{mark}]\d+\s*%?")
    if any(decimal.fullmatch(cell) and not grouped.fullmatch(cell) for cell in cells):
        return []
    return [bool(grouped.fullmatch(cell)) for cell in cells]
