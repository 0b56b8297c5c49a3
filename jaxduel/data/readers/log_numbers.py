"""The scores, counts and flags in a log's columns."""

import numpy as np

from jaxduel.data.readers.cells import MAX_COUNT, counts, number, unclear_marks
from jaxduel.data.readers.log_table import Column, Table, by_row

_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def scores_in(table: Table, column: Column) -> np.ndarray:
    if column.cells.dtype.kind in "iuf":
        values = column.cells.to_numpy(float, na_value=np.nan)
    else:
        codes, texts = column.distinct()
        for mark in ",.":
            if any(unclear := unclear_marks(texts, mark)):
                cause = (
                    f"the {mark!r} in {{}} may mark thousands or decimals; "
                    "write thousands without it, or decimals with a fourth digit"
                )
                raise table.fault(column, by_row(codes, unclear), cause)
        values = by_row(codes, [_score(text) for text in texts], float)
    if (bad := ~np.isfinite(values)).any():
        cause = "{} is not a score; outcomes={{}: 'skip'} leaves such rows out"
        raise table.fault(column, bad, cause)
    return values


def counts_in(table: Table, column: Column, *, blank: str, at_most: int = MAX_COUNT) -> np.ndarray:
    """Whole numbers. True is 1, and an empty cell is read as `blank`."""
    codes, texts = column.distinct()
    cells = [_FLAGS.get(text.lower(), text) or blank for text in texts]
    # Only in text can the point of 1.125 mark thousands.
    is_float = column.cells.dtype.kind == "f"
    values = np.array([cell or "nan" for cell in cells], float) if is_float else counts(cells)
    valid = (values >= 0) & (values <= at_most) & (values == np.round(values))
    if not valid.all():
        cause = f"{{}} must be a whole number in plain digits, from 0 to {at_most:,}"
        raise table.fault(column, ~valid[codes], cause)
    return values.astype(np.int64)[codes]


def _score(text: str) -> float:
    try:
        return float(text.replace(",", "."))  # the usual spellings, many times faster
    except ValueError:
        value = number(text)
        return np.nan if value is None else float(value)
