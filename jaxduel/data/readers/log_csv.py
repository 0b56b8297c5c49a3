"""A log as delimited text, which pandas parses once the header and the comments are found."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxduel.core.messages import Option, OptionError
from jaxduel.data.readers.cells import ReadOptions, place
from jaxduel.data.readers.log_columns import (
    OUTCOME_ROLES,
    SCORES,
    Named,
    NotALogError,
    Roles,
    arm_roles,
    find_roles,
    is_log,
    listed,
)
from jaxduel.data.readers.log_table import Table, make_table
from jaxduel.data.readers.names import refuse_many_arms

_HEADER_LINES, _HEADER_CHARACTERS = 100, 100_000
# Reading in chunks refuses a file with too many arms before most of it is parsed.
_CHUNK_CELLS = 2**20
_MAX_COLUMNS = 2**14  # as in a spreadsheet
_LONG_LINE = 2**21  # characters
_SPARE_COLUMNS = 2  # for separators at the end of a row
_HASH = re.compile(" *#")
_TOO_WIDE = "the row has more cells than the header; quote a cell that holds the separator"


class Header(NamedTuple):
    line: int  # 0 if the columns go by position
    end: int  # where the rows start in the text
    separator: str
    names: list[str]
    roles: Roles


def find_header(source: str, text: str, named: Named) -> Header:
    """The first line that names a log's columns. What is above it is a title."""
    lines = text[:_HEADER_CHARACTERS].split("\n")[:_HEADER_LINES]
    places = [name for names in named.values() for name in listed(names)]
    by_position = bool(places) and all(type(at) is int for at in places)
    by_position = by_position and is_log([""] * min(max(places) + 1, _MAX_COLUMNS), named)
    nearest: tuple[int, ValueError] = (0, NotALogError(f"{source} has no header"))
    end = 0
    for number, line in enumerate(lines, 1):
        end += len(line) + 1
        for separator in "" if line.startswith("# ") else ",;\t| ":
            names = _cells(line, separator)
            if len(names) < 2 or (by_position and not is_log(names, {})):
                continue
            try:
                roles = find_roles(f"{source}, row {number}", names, named)
            except NotALogError as error:
                width = 1 if separator == " " else sum(map(bool, names))
                nearest = max(nearest, (width, error), key=lambda pair: pair[0])
                continue
            # A title may well have "a", "b" and "winner" among its words.
            below = next((row for row in lines[number:] if row.strip()[:2] not in ("", "# ")), "")
            if separator != " " or len(_cells(below.strip(), " ")) == sum(map(bool, names)):
                return Header(number, end, separator, names, roles)
    if not by_position:
        raise nearest[1]
    rows = [line for line in lines if line.strip() and not line.startswith("# ")] or [""]
    widths = {
        mark: [len(row) for row in csv.reader(rows, delimiter=mark, skipinitialspace=True)]
        for mark in "\t,;| "
    }
    separator = max(widths, key=lambda m: (widths[m][0] > max(places), -len(set(widths[m]))))
    if widths[separator][0] <= max(places):
        cause = f"its first row has no column {max(places)}; places count from 0 in "
        raise OptionError(f"{source}: {cause}", Option("columns"))
    names = [str(at) for at in range(widths[separator][0])]
    return Header(0, 0, separator, names, find_roles(source, names, named))


def _cells(line: str, separator: str) -> list[str]:
    reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def csv_table(source: str, text: str, header: Header, options: ReadOptions) -> Table:
    if len(header.names) > _MAX_COLUMNS:
        raise ValueError(f"{source} has more columns than the limit of {_MAX_COLUMNS:,}")
    _check_titles(source, text, header)
    body, n_comments = text[header.end :], 0
    for start in range(0, len(body), _LONG_LINE):  # pandas would split all of an enormous row
        part = start, start + _LONG_LINE
        if body.find("\n", *part) < 0 and body.count(header.separator, *part) > _LONG_LINE // 4:
            line = header.line + body.count("\n", 0, start) + 1
            raise ValueError(f"{place(source, line)}: {_TOO_WIDE}")
    if has_hashes := "#" in body and re.search(r"\n *#", "\n" + body):
        body, n_comments = _without_comments(source, body, header, options.comments)
    rows, n_lines = _parse(source, body, header, options.date_format)
    if not has_hashes and '"' in body and n_lines < body.count("\n") + (not body.endswith("\n")):
        _without_comments(source, body, header, None)  # two stray quotes may have swallowed rows
    table = make_table(
        source, header.names, options.columns, rows.__getitem__, lambda i: f"row {header.line + i}"
    )
    return table._replace(left_out=+Counter(comment=n_comments))


def _check_titles(source: str, text: str, header: Header) -> None:
    """Sorting a file puts rows above its header, where they would pass for titles."""
    lines = text[:_HEADER_CHARACTERS].split("\n") if header.line > 1 else []
    arms = [header.roles[role][0] for role in arm_roles(header.roles)]
    rows = [_cells(line, header.separator) for line in lines]
    pairs = [{row[at] for at in arms} if len(row) == len(header.names) else {""} for row in rows]
    known = set().union(*pairs[header.line :])
    for number, (line, pair) in enumerate(zip(lines, pairs[: header.line - 1], strict=False), 1):
        if "" not in pair and pair & known and not _HASH.match(line):
            advice = "put the header first, or start a title with #"
            raise ValueError(f"{place(source, number)} is a row above the header; {advice}")


def _parse(
    source: str, body: str, header: Header, date_format: str | None
) -> tuple[pd.DataFrame, int]:
    """The columns in use, without blank rows or rules of dashes; and how many rows there were."""
    n_named, roles = len(header.names), header.roles
    width = n_named + _SPARE_COLUMNS
    used = [at for places in roles.values() for at in places]
    # These may hold a million distinct numbers, which pandas parses best. But where semicolons
    # separate, a point may mark thousands; and as a number, the date 01022024 would lose its 0.
    numeric_roles = [] if header.separator == ";" else [*SCORES, "weight", "probability"]
    numeric_roles += [] if "%" in (date_format or "") else ["date"]
    numeric_roles += [] if re.search(r"\d{16}", body[:_HEADER_CHARACTERS]) else ["id"]  # or rounded
    numeric = [roles[role][0] for role in numeric_roles if role in roles]
    texts = [at for role in ("id", "date") for at in roles.get(role, [])[:1]]  # which seldom repeat
    dtypes = {at: "category" if at in used else "S1" for at in range(width)}  # S1 keeps one byte
    dtypes = {at: "O" if at in texts else dtypes[at] for at in dtypes if at not in numeric}
    first, second = (roles[role][0] for role in arm_roles(roles))
    chunks, n_rows = [], -1
    try:
        # The blank row stands for the header. With usecols, pandas would let a row be too wide.
        for chunk in pd.read_csv(
            io.BytesIO(f"{header.separator.join([chr(34) * 2] * width)}\n{body}".encode()),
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
            n_rows += len(chunk)
            names = chunk[first].cat.categories.tolist()
            refuse_many_arms(source, names + chunk[second].cat.categories.tolist())
            if (wide := _is_filled(chunk.iloc[:, n_named:])).any():
                raise ValueError(f"{source}, row {header.line + chunk.index[wide][0]}: {_TOO_WIDE}")
            if odd := [name for name in names if re.fullmatch(r"(:?-{3,}:?)?\s*", name)]:
                rows = chunk[chunk[first].isin(odd)]
                is_rule = rows[second].str.fullmatch(r":?-{3,}:?\s*") & (rows[first] != "")
                chunk = chunk[~chunk.index.isin(rows.index[is_rule | ~_is_filled(rows)])]
            chunks.append(chunk.reindex(columns=used))
    except pd.errors.ParserError as error:
        sep = re.escape(header.separator)  # rows of old football-data files end in a run of them
        if len(trimmed := re.sub(f"(?m)(?<!{sep}){sep}++$", "", body)) < len(body):
            return _parse(source, trimmed, header, date_format)
        raise _parser_fault(source, header, str(error)) from None
    for at in chunks[0].select_dtypes("category"):  # chunks that differ would be joined as text
        shared = pd.concat([chunk[at].cat.categories.to_series() for chunk in chunks]).unique()
        for chunk in chunks:
            chunk[at] = chunk[at].cat.set_categories(shared)
    return pd.concat(chunks), n_rows


def _is_filled(rows: pd.DataFrame) -> np.ndarray:
    """Whether each row has anything in it. Columns that are not in use were cut to a byte."""
    columns = [cells.to_numpy() for _, cells in rows.items()]
    return np.any([(c == c) & (c != "") & (c != b"") for c in columns], axis=0)


def _parser_fault(source: str, header: Header, message: str) -> ValueError:
    if match := re.search(r"fields in line (\d+)", message):
        return ValueError(f"{source}, row {header.line + int(match[1]) - 1}: {_TOO_WIDE}")
    if match := re.search(r"EOF inside string starting at row (\d+)", message):
        return ValueError(f"{source}, row {header.line + int(match[1])}: a quote is never closed")
    return ValueError(f"{source}: {' '.join(message.split())}")


def _without_comments(source: str, body: str, header: Header, rule: str | None) -> tuple[str, int]:
    """Blanks and counts the comments, and refuses a stray quote that would swallow rows.

    pandas cannot do this: it would cut a row at any `#`, and a comment may hold a lone quote.
    """
    sep = re.escape(header.separator)
    on_one_line, closed = r' *+"(?:[^"\n]++|"")*+"', rf' *+"(?:[^"]++|"")*+"(?= *(?:[{sep}\n]|\Z))'
    cell = rf'(?:{on_one_line}|{closed}|(?! *"))[^{sep}\n]*+'
    row = rf'(?:[^"\n]*+|{cell}(?:{sep}{cell})*+)(?:\n|\Z)'
    plain_rows, one_row = re.compile(f"(?:(?! *#){row})*+"), re.compile(row)
    start_of_file = re.sub(f"(?m)^ *#( |.*{sep} ).*", "", body[:_HEADER_CHARACTERS])
    known = {text.strip() for text in re.split(f'[{sep}\n"]', start_of_file)} - {""}
    pieces, kept_from, at = [], 0, 0
    while (at := plain_rows.match(body, at).end()) < len(body):  # type: ignore[union-attr]
        match = one_row.match(body, at)
        cells = re.findall(f"(?:^|{sep})({cell})", match[0].strip(" \n")) if match else []
        is_row = not _HASH.match(body, at) or _is_row(cells, header, known, rule)
        if is_row is None or (is_row and not match):
            where = place(source, header.line + body.count("\n", 0, at) + 1)
            if not match:
                raise ValueError(f"{where}: a quote is never closed")
            advice = Option("comments", "skip"), " or ", Option("comments", "read")
            raise OptionError(f"{where} may be a row or a comment; say which, with ", *advice)
        if is_row and match:
            at = match.end()
        else:
            pieces.append(body[kept_from:at])
            kept_from = at = body.find("\n", at) % (len(body) + 1)
    return "".join([*pieces, body[kept_from:]]), len(pieces)


def _is_row(cells: list[str], header: Header, known: set[str], rule: str | None) -> bool | None:
    """Whether a line that starts with # is a row; None if only the user can say."""
    roles = header.roles
    arms = [roles[role][0] for role in arm_roles(roles)]
    needed = max(*arms, *(at for role in OUTCOME_ROLES for at in roles.get(role, [])))
    if rule == "skip" or len(cells) <= needed or "".join(cells[len(header.names) :]).strip():
        return False
    names = [cells[at].strip(' "') for at in arms]
    if not all(names) or (header.separator == " " and cells[0] == "#"):
        return False
    # Prose has a space after each comma, and names no arm.
    is_prose = all(cell.startswith(" ") for cell in cells[1 : needed + 1])
    if is_prose and rule is None and known.isdisjoint(name.removeprefix("# ") for name in names):
        return False
    # Where the first cell matters, its # may have been put there to take the row out.
    is_used, start = any(0 in places for places in roles.values()), cells[0].strip()
    is_doubtful = is_used and cells[0].startswith("# ") and start not in known
    is_doubtful |= (0 in arms and start[1:] in known) or roles.get("date") == [0]
    return None if is_doubtful and rule is None else True
