"""A square table of probabilities or counts of wins, with or without names."""

import itertools

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.matrices import ROUNDING, check_square
from jaxduel.core.messages import OptionError
from jaxduel.data.comparisons import ComparisonData
from jaxduel.data.datasets import MatrixData
from jaxduel.data.readers.cells import Row, counts, find_separator, number, split_row
from jaxduel.data.readers.matrix_layout import LOG_HINT, Layout, find_layout, not_a_number
from jaxduel.data.readers.matrix_values import as_counts, as_probabilities, holds_counts
from jaxduel.data.readers.text import lines_of, place

# Room for titles, a header, names and padding around the largest matrix.
_MAX_LINES = MAX_ARMS + 100
_MAX_LINE_LENGTH = 256 * MAX_ARMS


def read_matrix(source: str, text: str, format: str | None) -> MatrixData | ComparisonData:
    layout = find_layout(source, _rows(source, text))
    check_square((len(layout.names),) * 2, source)
    values = np.array([_numbers(source, row, layout.columns) for row in layout.rows])

    def cell(i: int, j: int) -> str:
        return f"p[{i}, {j}] (line {layout.rows[i].line}, column {layout.columns[j] + 1})"

    if holds_counts(source, values, format):
        return as_counts(source, _with_thousands(layout, values), layout.names, cell)
    return as_probabilities(source, values, layout.names, cell, lambda p: _rounding(layout, p))


def _rows(source: str, text: str) -> list[Row]:
    past_limit = f"a matrix is past the limit with more than {MAX_ARMS:,} arms"
    # A spreadsheet saves a blank row as separators alone.
    filled = (line for line in lines_of(text) if line.text.strip('\t;|," '))
    lines = list(itertools.islice(filled, _MAX_LINES + 1))
    if len(lines) > _MAX_LINES:
        raise OptionError(f"{source} has over {_MAX_LINES:,} rows; {past_limit}; ", *LOG_HINT)
    separator = find_separator(lines)
    rows = []
    for line in lines:
        row = split_row(source, line, separator) if len(line.text) <= _MAX_LINE_LENGTH else None
        if row is None or len(row.cells) > MAX_ARMS + 1:
            raise ValueError(f"{place(source, line.number)} is too long; {past_limit}")
        if row.cells:
            rows.append(row)
    if not rows:
        raise ValueError(f"{source} is empty, apart from any separators and # comments")
    return rows


def _numbers(source: str, row: Row, columns: list[int]) -> np.ndarray:
    cells = [row.cells[column] for column in columns]
    try:
        return np.array(cells, float)  # the usual spelling, many times faster
    except ValueError:
        values = [number(cell) for cell in cells]
    if None in values:
        raise not_a_number(source, row, columns[values.index(None)])
    return np.array(values, float)


def _with_thousands(layout: Layout, values: np.ndarray) -> np.ndarray:
    """Reads the cells again as counts, in which 1,200 is 1200 and not 1.2."""
    if all("".join(row.cells[min(layout.columns) :]).isdecimal() for row in layout.rows):
        return values
    cells = [row.cells[column] for row in layout.rows for column in layout.columns]
    distinct = list(set(cells))
    value_of = dict(zip(distinct, counts(distinct), strict=True))
    return np.array([value_of[cell] for cell in cells]).reshape(values.shape)


def _rounding(layout: Layout, p: np.ndarray) -> float:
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
