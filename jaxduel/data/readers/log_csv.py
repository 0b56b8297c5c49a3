"""A log as delimited text."""

import csv
import io
import itertools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from jaxduel.data.readers.log_columns import Named, NotALogError, Roles, arm_roles
from jaxduel.data.readers.log_table import Column, Table, by_row, make_table, roles_in
from jaxduel.data.readers.names import refuse_many_arms
from jaxduel.data.readers.text import place

_HEADER_LINES = 100
_HEADER_CHARACTERS = 100_000
# Reading in chunks refuses a file with too many arms before most of it is parsed.
_CHUNK_CELLS = 2**19
_MAX_COLUMNS = 2**14  # as in a spreadsheet
_LONG_LINE = 2**21  # characters
_SPARE_COLUMNS = 2  # for separators at the end of a row
_RULE = re.compile(r":?-{3,}:?\s*")
_TOO_WIDE = "the row has more cells than the header; quote a cell that holds the separator"


class Header(NamedTuple):
    line: int
    end: int  # where the rows start in the text
    separator: str
    names: list[str]
    roles: Roles


def find_header(source: str, text: str, named: Named) -> Header:
    """The first line that names a log's columns. What is above it is a title."""
    lines = text[:_HEADER_CHARACTERS].split("\n")[:_HEADER_LINES]
    nearest: tuple[int, ValueError] = (0, NotALogError(f"{source} has no header"))
    end = 0
    for number, line in enumerate(lines, 1):
        end += len(line) + 1
        for separator in "" if line.startswith("# ") else ",;\t| ":
            names = _cells(line, separator)
            if len(names) < 2:
                continue
            width = 1 if separator == " " else sum(map(bool, names))
            try:
                roles = roles_in(f"{source}, row {number}", names, named)
            except NotALogError as error:
                nearest = max(nearest, (width, error), key=lambda pair: pair[0])
                continue
            # A title may well have "a", "b" and "winner" among its words.
            below = _cells(next(filter(str.strip, lines[number:]), "").strip(), separator)
            if separator != " " or len(below) == len(_cells(line.strip(), separator)):
                return Header(number, end, separator, names, roles)
    raise nearest[1]


def _cells(line: str, separator: str) -> list[str]:
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def csv_table(source: str, text: str, header: Header, date_format: str | None) -> Table:
    _check_width(source, text, header)
    has_comments = text.find("\n# ", header.end - 1) >= 0
    # These may hold a million distinct numbers, which pandas parses best. But where semicolons
    # separate, a point may mark thousands; and as a number, the date 01022024 would lose its 0.
    numeric = [] if header.separator == ";" else ["first_score", "second_score"]
    numeric += [] if "%" in (date_format or "") else ["date"]
    cells = _parse(source, text, header, numeric, also={0} if has_comments else set())
    table = make_table(
        source, header.names, header.roles, cells.__getitem__, lambda i: f"row {header.line + i}"
    )
    if len(table.rows) - 1 < text.count("\n", header.end) + (not text.endswith("\n")):
        _check_quotes(source, text, header)
    is_note = _notes(table, cells[0] if has_comments else None)
    for at in range(len(header.names), len(header.names) + _SPARE_COLUMNS):
        codes, texts = Column(source, "", cells[at]).distinct()
        if any(texts) and (wide := by_row(codes, list(map(bool, texts))) & ~is_note).any():
            raise ValueError(f"{source}, row {header.line + np.argmax(wide)}: {_TOO_WIDE}")
    return table.only(~is_note)


def _check_width(source: str, text: str, header: Header) -> None:
    """pandas would split all of an enormous row before it complained."""
    if len(header.names) > _MAX_COLUMNS:
        raise ValueError(f"{source} has more columns than the limit of {_MAX_COLUMNS:,}")
    for start in range(header.end, len(text), _LONG_LINE):
        part = start, start + _LONG_LINE
        if text.find("\n", *part) < 0 and text.count(header.separator, *part) > _LONG_LINE // 4:
            raise ValueError(place(source, text.count("\n", 0, start) + 1) + f": {_TOO_WIDE}")


def _parse(
    source: str, text: str, header: Header, numeric_roles: list[str], also: set[int]
) -> dict[int, pd.Series]:
    """The columns in use, and the spare ones. Row 0 is blank, and stands for the header."""
    width = len(header.names) + _SPARE_COLUMNS
    role_at = {at: role for role, places in header.roles.items() for at in places}
    kept = sorted({*role_at, *also, *range(len(header.names), width)})
    numeric = [at for at, role in role_at.items() if role in numeric_roles]
    arms = [header.roles[role][0] for role in arm_roles(header.roles)]
    # Other columns are cut to a byte. With usecols, pandas would let a row be too wide.
    dtypes = {at: "category" if at in kept else "S1" for at in range(width) if at not in numeric}
    dtypes |= {at: "object" for at in header.roles.get("date", []) if at not in numeric}
    blank_row = header.separator.join(['""'] * width)
    chunks = []
    try:
        for chunk in pd.read_csv(
            io.BytesIO(f"{blank_row}\n{text[header.end :]}".encode()),
            sep=header.separator,
            names=range(width),
            dtype=dtypes,
            keep_default_na=False,
            na_values={at: [""] for at in numeric},
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=max(1, _CHUNK_CELLS // width),
        ):
            names = [name for at in arms for name in chunk[at].cat.categories.tolist()]
            refuse_many_arms(source, names)
            chunks.append(chunk[kept])
    except pd.errors.ParserError as error:
        raise _parser_fault(source, header, str(error)) from None
    return {
        at: pd.Series(union_categoricals([chunk[at] for chunk in chunks]))
        if dtypes.get(at) == "category"
        else pd.concat([chunk[at] for chunk in chunks], ignore_index=True)
        for at in kept
    }


def _check_quotes(source: str, text: str, header: Header) -> None:
    """A cell may hold line ends, but two stray quotes would swallow the rows between them."""
    lines = text[header.end :].split("\n")
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    for row in itertools.count(header.line + 1):
        start = reader.line_num
        try:
            if next(reader, None) is None:
                return
        except csv.Error as error:
            if "field limit" in str(error):
                return
            if reader.line_num > start + 1:
                raise ValueError(f"{source}, row {row}: a quote is never closed") from None


def _parser_fault(source: str, header: Header, message: str) -> ValueError:
    if match := re.search(r"fields in line (\d+)", message):
        return ValueError(f"{source}, row {header.line + int(match[1]) - 1}: {_TOO_WIDE}")
    if match := re.search(r"EOF inside string starting at row (\d+)", message):
        return ValueError(f"{source}, row {header.line + int(match[1])}: a quote is never closed")
    return ValueError(f"{source}: {' '.join(message.split())}")


def _notes(table: Table, leading: pd.Series | None) -> np.ndarray:
    """Marks rows that are no data: a repeated header, a rule of dashes, or a comment."""
    is_note = np.ones(len(table.rows), bool)
    for role in arm_roles(table.columns):
        _, name, cells = table.column(role)
        rules = filter(_RULE.fullmatch, cells.cat.categories)
        is_note &= cells.isin([name, "\ufeff" + name, *rules]).to_numpy()
    if leading is not None:
        is_note |= leading.astype(str).str.startswith("# ").to_numpy(bool, na_value=False)
    is_note[0] = True
    return is_note
