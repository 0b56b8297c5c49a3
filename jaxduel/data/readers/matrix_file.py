"""A matrix as text: a square of probabilities or counts of wins, with or without names around it.

Only lines above the numbers may be passed over as titles. The rest must be square, so mistaking
a row of the matrix for a title always gives an error, and never a smaller matrix.
"""

import csv
import itertools
from typing import NamedTuple

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.matrices import ROUNDING, check_square
from jaxduel.core.messages import Option, OptionError, first_few
from jaxduel.data.datasets import ComparisonData, MatrixData
from jaxduel.data.readers.cells import Line, counts, is_grouped, lines_of, number, place, quoted
from jaxduel.data.readers.matrix_values import (
    as_counts,
    as_probabilities,
    column_order,
    holds_counts,
)

# Room for titles, a header, names and padding around the largest matrix.
_MAX_LINES = MAX_ARMS + 100
_MAX_LINE_LENGTH = 256 * MAX_ARMS

_SEPARATORS = "\t;|, "  # where several fit, the first wins; a space is any run of white space
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 30, 1000
_DIAGONAL_MARKS = {"", "-", "--", "–", "—", "x", "×", "*", "na", "n/a", "nan"}
_NOTES = ("note", "comment", "remark", "description")
_LOG_HINT = (
    "if it is a log, ",
    Option("columns"),
    " names its columns, or gives their places from 0",
)


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without blank cells at the end
    is_turned: bool = False  # whether the first cell was the last

    def column(self, index: int) -> int:
        """Where the file has this cell, from 1."""
        return index + 1 - self.is_turned


class _Layout(NamedTuple):
    rows: list[Row]  # one for each arm
    columns: list[int]  # for each arm, the index of its cell in a row
    names: list[str]


def read_matrix(
    source: str, text: str, format: str | None, no_header: ValueError | None = None
) -> MatrixData | ComparisonData:
    """`no_header` says why the text is no log, for when it does not look like a matrix either."""
    layout = _find_layout(source, _without_notes(_rows(source, text, no_header)))
    check_square((len(layout.names),) * 2, source)
    values = np.array([_numbers(source, row, layout.columns) for row in layout.rows])

    def cell(i: int, j: int) -> str:
        row = layout.rows[i]
        return f"p[{i}, {j}] (line {row.line}, column {row.column(layout.columns[j])})"

    if holds_counts(source, values, format):
        return as_counts(source, _with_thousands(layout, values), layout.names, cell, format)
    return as_probabilities(source, values, layout.names, cell, lambda p: _rounding(layout, p))


def _rows(source: str, text: str, no_header: ValueError | None) -> list[Row]:
    past_limit = f"a matrix is past the limit with more than {MAX_ARMS:,} arms"
    # A spreadsheet saves a blank row as separators alone.
    filled = (line for line in lines_of(text) if line.text.strip('\t;|," '))
    lines = list(itertools.islice(filled, _MAX_LINES + 1))
    if long := [line for line in lines if len(line.text) > _MAX_LINE_LENGTH]:
        raise ValueError(f"{place(source, long[0].number)} is too long; {past_limit}")
    if not lines:
        raise ValueError(f"{source} is empty, apart from any separators and # comments")
    separator, rows = _find_separator(lines), []
    # Titles come first, so the last rows show if this is something else.
    last = [_split(line.text[:_SAMPLE_CHARACTERS], separator) for line in lines[-2:]]
    if all(_is_text(cells, len(lines)) for cells in last):
        if no_header:
            raise OptionError(no_header, ". A log with no header takes their places from 0")
        words = first_few([quoted(cell) for cell in last[-1] if number(cell) is None], 2)
        raise ValueError(f"{source} is no matrix, since line {lines[-1].number} holds {words}")
    if len(lines) > _MAX_LINES:
        raise OptionError(f"{source} has over {_MAX_LINES:,} rows; {past_limit}; ", *_LOG_HINT)
    for line in lines:
        try:
            cells = _split(line.text, separator)
        except csv.Error as error:
            raise ValueError(f"{place(source, line.number)}: {error}") from None
        if cells and cells[-1].endswith("\n"):
            raise ValueError(f"{place(source, line.number, len(cells))}: a quote is never closed")
        if len(cells) > MAX_ARMS + 1:
            raise ValueError(f"{place(source, line.number)} is too long; {past_limit}")
        rows += [Row(line.number, cells)] if cells else []
    return rows


def _find_separator(lines: list[Line]) -> str:
    """The separator under which most of the last lines are numbers, beside at most a name."""
    above, last = (line.text.split("\t") for line in [lines[0], *lines][-2:])
    if len(above) == len(last) > 1 and above[-2] == last[-1] == "" and above[-1]:
        return "\t"  # around a blank diagonal; elsewhere, two tabs only align the columns
    sample = [line.text[:_SAMPLE_CHARACTERS] for line in lines[-_SAMPLE_LINES:]]

    def fit(separator: str) -> tuple[bool, int]:
        n_clean = n_numbers = 0
        for text in sample:
            cells = _split(text.strip(separator + " "), separator)
            if len(text) == _SAMPLE_CHARACTERS:
                cells = cells[:-1]
            n_found = sum(number(cell) is not None for cell in cells)
            is_clean = "" not in cells[1:] and not (_n_words(cells[1:]) and _n_words(cells[:-1]))
            n_clean, n_numbers = n_clean + (n_found >= 2 and is_clean), n_numbers + n_found
        return (True, n_clean) if n_clean else (False, n_numbers)

    return max(_SEPARATORS, key=fit)


def _split(text: str, separator: str) -> list[str]:
    """A cell whose quote is still open at the end of the line ends in a newline."""
    if separator == " ":
        text = " ".join(text.split()).replace(" %", "%")
    raw = next(csv.reader([text + "\n"], delimiter=separator, skipinitialspace=True))
    cells = [cell if cell.endswith("\n") else cell.strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _n_words(cells: list[str]) -> int:
    return sum(number(cell) is None and cell.lower() not in _DIAGONAL_MARKS for cell in cells)


def _is_text(cells: list[str], n_lines: int) -> bool:
    """A matrix's row has no words but a name and a note, and about as many cells as it has rows."""
    ends_alone = not (_n_words(cells[1:-1]) and _n_words(cells[:-2]))
    may_have_note = ends_alone and max(3, n_lines - 3) < len(cells)
    return _n_words(cells) > 1 + may_have_note or _n_words(cells) == len(cells)


def _without_notes(rows: list[Row]) -> list[Row]:
    """Cuts off a last column that its header calls notes, if it holds words."""
    for i, (line, (*header, last), _) in enumerate(rows[:-2]):
        if last.lower().removesuffix("s") in _NOTES and len(header) - len(rows[i:]) in (-1, 0):
            body = rows[i + 1 :]
            width = max(len(header), len(body) + _n_words(body[-1].cells[:1]))
            if any(_n_words(row.cells[width:]) for row in body):
                return [*rows[:i], Row(line, header), *(Row(r.line, r.cells[:width]) for r in body)]
    return rows


def _numbers(source: str, row: Row, columns: list[int]) -> np.ndarray:
    cells = [row.cells[column] for column in columns]
    try:
        return np.array(cells, float)  # the usual spelling, many times faster
    except ValueError:
        values = [number(cell) for cell in cells]
    if None in values:
        raise _not_a_number(source, row, columns[values.index(None)])
    return np.array(values, float)


def _with_thousands(layout: _Layout, values: np.ndarray) -> np.ndarray:
    """Reads the cells again as counts, in which 1,200 is 1200 and not 1.2."""
    if all("".join(row.cells[min(layout.columns) :]).isdecimal() for row in layout.rows):
        return values
    cells = [row.cells[column] for row in layout.rows for column in layout.columns]
    distinct = list(set(cells))
    value_of = dict(zip(distinct, counts(distinct), strict=True))
    return np.array([value_of[cell] for cell in cells]).reshape(values.shape)


def _rounding(layout: _Layout, p: np.ndarray) -> float:
    """One unit in the last decimal that the file writes, if it writes at least two."""
    if not ((p >= 0) & (p <= 1)).all() or np.abs(p + p.T - 1).max() <= ROUNDING:
        return 0.0
    # Cells under 0.1 have extra decimals where the file was rounded to significant digits.
    cells = {
        row.cells[layout.columns[j]]
        for row, values in zip(layout.rows, p, strict=True)
        for j in np.flatnonzero(values >= 0.1)
    }
    written = (value for value in map(number, cells) if value is not None)
    decimals = max((-int(value.as_tuple().exponent) for value in written), default=0)
    return 10.0**-decimals if decimals >= 2 else 0.0


def _find_layout(source: str, rows: list[Row]) -> _Layout:
    above, body = _split_above_numbers(source, _with_zero_for_marks(_with_names_first(rows)))
    margin = min(_leading_blanks(row) for row in body)
    has_names = _has_row_names(above, body, margin)
    start, n_arms = margin + has_names, len(body)
    _check_square(source, above, body, start)
    header = _header(above, n_arms, margin, has_names)
    labels = header.cells[-n_arms:] if header else []

    def in_header(j: int) -> str:
        return place(source, above[-1].line, len(above[-1].cells) - n_arms + j + 1)

    if has_names:
        names = [row.cells[margin] for row in body]
        order = column_order(names, labels, lambda i: place(source, body[i].line), in_header)
    else:
        names = labels or [str(arm) for arm in range(n_arms)]
        order = column_order(names, labels, in_header, in_header)
    return _Layout(body, [start + j for j in order], names)


def _with_names_first(rows: list[Row]) -> list[Row]:
    """Moves a last column of words to the front. Under a header, they must be the header's."""
    n_arms = len(rows[-1].cells) - 1
    above, body = rows[:-n_arms], rows[-n_arms:]
    names = {row.cells[-1].lower() for row in body if number(row.cells[-1]) is None}
    if not 1 < len(names) == n_arms or any(_n_words(row.cells[:-1]) for row in body):
        return rows
    if header := _header(above, n_arms, margin=0, has_names=True):
        if {name.lower() for name in header.cells[:n_arms]} != names:
            return rows
        above[-1] = Row(header.line, header.cells[:n_arms])
    return above + [Row(line, [cells[-1], *cells[:-1]], is_turned=True) for line, cells, _ in body]


def _not_a_number(source: str, row: Row, index: int) -> ValueError:
    cell = row.cells[index]
    cause = f"{quoted(cell)} is not a number" if cell else "the cell is empty"
    return ValueError(f"{place(source, row.line, row.column(index))}: {cause}")


def _with_zero_for_marks(rows: list[Row]) -> list[Row]:
    """Writes 0 on a diagonal that is blank or struck out, following it up from the last cell."""
    width = max(len(row.cells) for row in rows[-2:])
    filled: list[Row] = []
    for at, row in zip(range(width - 1, -1, -1), reversed(rows), strict=False):
        cells = row.cells + [""] * (width - len(row.cells))
        if cells[at].lower() not in _DIAGONAL_MARKS:
            break
        # A header's corner is blank too.
        beside, below = cells[at + 1 :], [other.cells[at] for other in reversed(filled)]
        is_labels = len(below) > 1 and beside == below and _are_labels(below)
        if is_labels or (below and all(number(cell) is None for cell in below)):
            break
        filled.append(row._replace(cells=[*cells[:at], "0", *beside]))
    return rows[: -len(filled)] + filled[::-1] if len(filled) > 1 else rows


def _split_above_numbers(source: str, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    first = next((index for index, row in enumerate(rows) if _is_mostly_numbers(row)), None)
    if first is None:
        raise OptionError(f"{source} is no matrix, since no line is a row of numbers; ", *_LOG_HINT)
    first += _is_header_of_numbers(rows[first], rows[first + 1 :])
    return rows[:first], rows[first:]


def _is_mostly_numbers(row: Row) -> bool:
    values = [number(cell) for cell in row.cells if cell]
    n_numbers = sum(value is not None for value in values)
    return n_numbers >= 2 and 2 * n_numbers >= len(values)


def _is_header_of_numbers(row: Row, below: list[Row]) -> bool:
    """Whether a row names the arms 0, 1, 2, or as the first column does."""
    cells = row.cells[_leading_blanks(row) :]
    if len(cells) == len(below) + 1 and number(cells[0]) is None:
        cells = cells[1:]
    if len(cells) != len(below):
        return False
    if len(below[-1].cells) - _leading_blanks(below[-1]) == len(cells):
        return _are_labels(cells)
    firsts = [other.cells[_leading_blanks(other)] for other in below]
    named_in_words = any(number(cell) is None for cell in firsts)
    return len(set(cells)) == len(cells) and (
        cells == firsts or (named_in_words and _are_labels(cells))
    )


def _are_labels(cells: list[str]) -> bool:
    """Distinct words and whole numbers: never a row of probabilities, which holds a 0.5."""
    words_or_whole = all(
        cell.isdecimal() or is_grouped(cell) or number(cell) is None for cell in cells
    )
    return words_or_whole and len(set(cells)) == len(cells)


def _leading_blanks(row: Row) -> int:
    return next(index for index, cell in enumerate(row.cells) if cell)


def _has_row_names(above: list[Row], body: list[Row], margin: int) -> bool:
    firsts = [row.cells[margin] if margin < len(row.cells) else "" for row in body]
    n_words = sum(number(cell) is None for cell in firsts)
    if 2 * n_words > len(body):
        return True
    if _usual_width(body) - margin != len(body) + 1:
        return False
    header = _header(above, len(body), margin, has_names=True)
    if header and header.cells[-len(body) :] == firsts:
        return True
    return _are_labels(firsts) and (n_words > 0 or not header)


def _usual_width(body: list[Row]) -> int:
    widths = [len(row.cells) for row in body]
    return max(set(widths), key=lambda width: (widths.count(width), width))


def _check_square(source: str, above: list[Row], body: list[Row], start: int) -> None:
    width = _usual_width(body)
    for row in body:
        if len(row.cells) != width:
            raise ValueError(
                f"{place(source, row.line, min(len(row.cells), width) + 1)}: the line has "
                f"{len(row.cells)} cells where others have {width}; a matrix must be square, "
                "and a note must start with #"
            )
    if width - start == len(body):
        return
    # The cause may be a column of notes, or a typo that made the first row look like a title.
    suspects = above[-1:] if len(body) == width - start - 1 else []
    for row in body[:1] + suspects:
        words = [
            index for index in range(start, len(row.cells)) if number(row.cells[index]) is None
        ]
        if len(row.cells) == width and len(words) == 1:
            raise _not_a_number(source, row, words[0])
    raise OptionError(
        f"{source}, lines {body[0].line} to {body[-1].line}: the matrix must be square, "
        f"but has {len(body)} rows of {width - start} numbers; remove any totals; or, ",
        *_LOG_HINT,
    )


def _header(above: list[Row], n_arms: int, margin: int, has_names: bool) -> Row | None:
    """The line just above the numbers, if it has a cell for each arm."""
    widths = (n_arms, n_arms + 1) if has_names else (n_arms,)
    return above[-1] if above and len(above[-1].cells) - margin in widths else None
