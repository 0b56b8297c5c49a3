"""What every reader starts from: the options of `read`, and a file as lines, cells and numbers."""

import contextlib
import csv
import os
import re
import reprlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core.messages import Option, OptionError, quoted_names

MAX_BYTES = 512 * 2**20
MAX_CELL = 100_000  # characters in a name, or another cell that is used
MAX_OPTION = 1000  # characters in a column's name, or another text in an option
_BLOCK = 2**23  # characters; a line of twice as many is always refused

# A row that starts with a spreadsheet's error, such as #DIV/0!, is not a comment.
_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|#(?!N/A|[A-Z/0]+[!?]))")
_INVISIBLE = str.maketrans("", "", "\0\u200b\u2060\ufeff")
MAX_COUNT = 10**12

# Where several fit, the first wins. A space stands for any run of white space.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,4})?)\s*(%?)")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")
_GROUPED_WITH_DECIMALS = re.compile(rf"[-+]?{_GROUPED.pattern}(?:(?!\1)[.,]\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,][05]00")
_SAMPLE_LINES = 30
_SAMPLE_CHARACTERS = 1000


class ReadOptions(NamedTuple):
    """The options of `read` that a reader may need, already checked."""

    format: str | None
    encoding: str
    unranked: str
    columns: Mapping[str, Any]
    outcomes: dict[str, str]
    date_format: str | None
    match_case: bool
    ties: str = "half"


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


def read_text(source: str, encoding: str, check_start: Callable[[str], object] = str) -> str:
    """Reads in blocks, so that a bad start or an endless line is refused before the rest."""
    blocks: list[str] = []
    with opened(source) as path:
        try:
            with path.open(encoding=encoding) as file:
                while block := file.read(_BLOCK):
                    blocks.append(block)
                    if len(blocks) == 1:
                        check_start(block)
                    if len(block) == _BLOCK:
                        _check_line(source, blocks)
            return "".join(blocks)
        except LookupError:
            raise ValueError(f"encoding {encoding!r} is unknown") from None
        except UnicodeError:
            cause = f"{source} cannot be decoded as {encoding}: it is a binary file, or text that "
            advice = Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16")
            raise OptionError(cause, "needs another encoding, such as ", *advice) from None


def _check_line(source: str, blocks: list[str]) -> None:
    may_be_json = blocks[0].lstrip().startswith(("[", "{"))  # which is often all on one line
    if "\n" not in blocks[-1] and not (may_be_json and "," in blocks[-1]):
        where = place(source, 1 + sum(block.count("\n") for block in blocks))
        raise ValueError(f"{where} is too long: a line or value passes {_BLOCK:,} characters")


@contextlib.contextmanager
def opened(source: str) -> Iterator[Path]:
    """The path of a file within the limit. A failure to read it becomes a `ValueError`."""
    path = Path(os.path.expanduser(source))
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a device or a pipe"
            raise ValueError(f"{source} is {kind}, not a file")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ValueError(f"{source} has {size:,} bytes, past the limit of {MAX_BYTES:,}")
        yield path
    except OSError as error:
        raise ValueError(f"cannot read {source}: {error.strerror}") from error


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


def spelling(name: str) -> str:
    """The same for names that differ only in letter case, spacing or how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def tidy(name: str) -> str:
    """The name as it looks: single spaces, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without blank cells at the end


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
    return np.array([np.nan if value is None else value for value in map(number, cells)], float)


def unclear_marks(cells: list[str], mark: str) -> list[bool]:
    """Which cells are like 1,234, if no cell shows that the mark is a decimal one."""
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}")
    decimal = re.compile(rf"[^{mark}]*[{mark}]\d+\s*%?")
    if any(decimal.fullmatch(cell) and not grouped.fullmatch(cell) for cell in cells):
        return []
    return [bool(grouped.fullmatch(cell)) for cell in cells]


def find_separator(lines: list[Line]) -> str:
    """The separator under which most of the last lines are numbers, after at most a name."""
    if _ends_a_blank_diagonal(lines):
        return "\t"
    sample = [line.text[:_SAMPLE_CHARACTERS] for line in lines[-_SAMPLE_LINES:]]

    def fit(separator: str) -> tuple[bool, int]:
        n_clean = n_numbers = 0
        for text in sample:
            cells = _split(text.strip(separator + " "), separator)
            if len(text) == _SAMPLE_CHARACTERS:
                cells = cells[:-1]
            are_numbers = [number(cell) is not None for cell in cells]
            n_clean += sum(are_numbers) >= 2 and all(are_numbers[1:])
            n_numbers += sum(are_numbers)
        return (True, n_clean) if n_clean else (False, n_numbers)

    return max(_SEPARATORS, key=fit)


def split_row(source: str, line: Line, separator: str) -> Row:
    try:
        cells = _split(line.text, separator)
    except csv.Error as error:
        raise ValueError(f"{place(source, line.number)}: {error}") from None
    if cells and cells[-1].endswith("\n"):
        raise ValueError(f"{place(source, line.number, len(cells))}: a quote is never closed")
    return Row(line.number, cells)


def _ends_a_blank_diagonal(lines: list[Line]) -> bool:
    """Whether tabs mark a blank diagonal. Elsewhere, two tabs in a row only align the columns."""
    if len(lines) < 2:
        return False
    above, last = (line.text.split("\t") for line in lines[-2:])
    return len(above) == len(last) > 1 and above[-2] == last[-1] == "" and bool(above[-1])


def _split(text: str, separator: str) -> list[str]:
    """A cell whose quote is still open at the end of the line ends in a newline."""
    if separator == " ":
        text = " ".join(text.split()).replace(" %", "%")
    raw = next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))
    cells = [cell if cell.endswith("\n") else cell.strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells
