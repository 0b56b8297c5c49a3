"""A matrix that is not text: a .npy file, an array, a list of rows or a DataFrame."""

from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd

from jaxduel.core.matrices import check_square
from jaxduel.data.comparisons import ComparisonData
from jaxduel.data.datasets import MatrixData
from jaxduel.data.readers.log_table import as_text
from jaxduel.data.readers.matrix_values import as_counts, as_probabilities, holds_counts
from jaxduel.data.readers.text import opened, quoted, spelling


def is_npy(source: str) -> bool:
    """Looks at the content, since `np.savetxt` writes text under any suffix."""
    with opened(source) as path, path.open("rb") as file:
        return file.read(1) == np.lib.format.MAGIC_PREFIX[:1]


def load_array(source: str) -> np.ndarray:
    """Maps the file into memory, so that its shape can be checked before anything is read."""
    with opened(source) as path:
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
            raise ValueError(
                f"{source} is not a .npy file of numbers: it is damaged, or holds Python objects"
            ) from None


def read_array(source: str, values: Any, format: str | None) -> MatrixData | ComparisonData:
    names = None
    if isinstance(values, pd.DataFrame):
        values, names = _paired_by_name(source, values)
    elif isinstance(values, list | tuple):
        values = np.array(values, object)
    check_square(values.shape, source)
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    numbers = _floats(source, np.asarray(values))
    numbers[np.ma.getmask(values)] = np.nan
    names = names or [str(arm) for arm in range(len(numbers))]
    reader = as_counts if holds_counts(source, numbers, format) else as_probabilities
    return reader(source, numbers, names, lambda i, j: f"p[{i}, {j}]")


def is_square(frame: pd.DataFrame) -> bool:
    return frame.shape[1] == len(frame) or _has_column_of_names(frame)


def names_same_arms(frame: pd.DataFrame) -> bool:
    """Whether rows and columns name the same arms, as in `pd.crosstab`, which is no log."""
    if _has_column_of_names(frame):
        return _are_same(frame.iloc[:, 0], frame.columns[1:])
    return len(frame) == frame.shape[1] and _are_same(frame.index, frame.columns)


def _are_same(rows: pd.Series | pd.Index, columns: pd.Index) -> bool:
    return set(map(as_text, rows)) == set(map(as_text, columns))


def _has_column_of_names(frame: pd.DataFrame) -> bool:
    return frame.shape[1] == len(frame) + 1 > 2 and frame.dtypes.iloc[1].kind in "iuf"


def _paired_by_name(source: str, frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    if _has_column_of_names(frame):
        firsts = frame.iloc[:, 0]
        if firsts.dtype.kind == "O" or _are_same(firsts, frame.columns[1:]):
            frame = frame.iloc[:, 1:].set_axis(list(firsts))
    check_square(frame.shape, source)
    rows, columns = ([as_text(name) for name in axis] for axis in (frame.index, frame.columns))
    names = columns if isinstance(frame.index, pd.RangeIndex) else rows
    if set(rows) == set(columns):
        names = rows
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"{source} must give each arm a name of its own")
    keys = names
    if len(set(map(spelling, names))) == len(names):
        keys, columns = list(map(spelling, names)), list(map(spelling, columns))
    places = {key: at for at, key in enumerate(columns)}
    missing = [name for name, key in zip(names, keys, strict=True) if key not in places]
    if not missing:
        return frame.iloc[:, [places[key] for key in keys]], names
    if len(missing) < len(names) and not isinstance(frame.columns, pd.RangeIndex):
        raise ValueError(
            f"{source}: {quoted(missing[0])} has no column; the index and the columns must name "
            "the same arms"
        )
    return frame, names


def _floats(source: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind in "mM":
        raise ValueError(f"{source} holds times, not numbers")
    numbers = np.empty(array.shape)
    for (i, j), value in np.ndenumerate(array.astype(object)):
        try:
            numbers[i, j] = np.nan if value is None or value is pd.NA else float(value)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(
                f"{source}: p[{i}, {j}] is {quoted(str(value))}, not a number"
            ) from None
    return numbers
