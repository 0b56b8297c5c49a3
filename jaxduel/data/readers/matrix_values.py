"""A square of numbers, as probabilities or as counts of wins. Its diagonal says which.

The numbers come from text that is already parsed, a .npy file, an array, a list or a DataFrame.
"""

import contextlib
import reprlib
import warnings
from collections.abc import Callable
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd

from jaxduel.core.matrices import CellNamer, check_square, symmetrised
from jaxduel.core.messages import Option, OptionError, OptionWarning
from jaxduel.data.datasets import ComparisonData, MatrixData
from jaxduel.data.readers.log_table import as_text
from jaxduel.data.readers.text import MAX_COUNT, opened, quoted, spelling

# Python's parser raises MemoryError for a header that is nested too deeply.
_NPY_FAULTS = (ValueError, TypeError, OverflowError, SyntaxError, TokenError, MemoryError)


def holds_counts(source: str, values: np.ndarray, format: str | None) -> bool:
    """Counts have an empty diagonal, and are whole numbers or halves."""
    if format is not None or not _has_empty_diagonal(values):
        return format == "counts"
    pairs = values[~np.eye(len(values), dtype=bool)]
    if (2 * pairs > np.floor(2 * pairs)).any():
        return not (pairs <= 1).all() and not _are_percentages(values)
    if (pairs >= 0).all() and (_are_percentages(values) or _pairs_add_up_to(values, 1, within=0)):
        doubt = "but could be probabilities or percentages, which have no sampling error; "
        advice = Option("format", "counts"), " or ", Option("format", "matrix"), " says which"
        warning = OptionWarning(f"{source} is read as counts of wins, ", doubt, *advice)
        warnings.warn(warning, stacklevel=2)
    return True


def as_probabilities(
    source: str,
    values: np.ndarray,
    names: list[str],
    cell: CellNamer,
    rounding: Callable[[np.ndarray], float] = lambda p: 0.0,
) -> MatrixData:
    """`rounding` gives one unit in the last decimal written, by which P + Pᵀ may miss 1."""
    is_empty = _has_empty_diagonal(values)
    in_percent = _are_percentages(values) and (is_empty or (np.diag(values) == 50).all())
    p = values / 100 if in_percent else values.copy()
    if is_empty:
        np.fill_diagonal(p, 0.5)
    try:
        return MatrixData(source, symmetrised(p, cell, 0.01 if in_percent else rounding(p)), names)
    except ValueError as error:
        are_whole = np.isfinite(values).all() and (values % 1 == 0).all()
        advice = "; for counts of wins, remove any totals, then give ", Option("format", "counts")
        raise OptionError(f"{source}: {error}", *(advice if are_whole else ())) from None


def as_counts(source: str, values: np.ndarray, names: list[str], cell: CellNamer) -> ComparisonData:
    """A half on both sides of a pair is one tie."""
    values = np.where(np.eye(len(values), dtype=bool), 0, values)
    in_range = (values >= 0) & (values <= MAX_COUNT)
    halves, wins = np.modf(np.where(in_range, values, 0))
    valid = in_range & ((halves == 0) | ((halves == 0.5) & (halves.T == 0.5)))
    if not valid.all():
        i, j = np.argwhere(~valid)[0]
        raise ValueError(
            f"{source}: {cell(i, j)} is {values[i, j]:g}; a count of wins must be a whole number "
            f"in plain digits, from 0 to {MAX_COUNT:,}, or end in .5 on both sides of a pair"
        )
    return from_win_table("counts", source, names, wins, 2 * halves)


def _has_empty_diagonal(values: np.ndarray) -> bool:
    return bool((np.diag(values) == 0).all() or np.isnan(np.diag(values)).all())


def _are_percentages(values: np.ndarray) -> bool:
    return _pairs_add_up_to(values, 100, within=1)


def _pairs_add_up_to(values: np.ndarray, total: float, within: float) -> bool:
    return bool(
        ((np.abs(values + values.T - total) <= within) | np.eye(len(values), dtype=bool)).all()
    )


def from_win_table(
    kind: str,
    source: str,
    names: list[str],
    wins: np.ndarray,
    ties: np.ndarray,
    n_voters: int | None = None,
) -> ComparisonData:
    """`wins[i, j]` counts the wins of i over j. `ties` is symmetric. Diagonals are not read."""
    won, tied = np.nonzero(wins * ~np.eye(len(names), dtype=bool)), np.nonzero(np.triu(ties, 1))
    first, second = np.concatenate([won, tied], axis=1, dtype=np.int32)
    score = np.repeat([1.0, 0.5], [len(won[0]), len(tied[0])])
    count = np.concatenate([wins[won], ties[tied]]).astype(np.int64)
    return ComparisonData(kind, source, names, first, second, score, count, n_voters=n_voters)


def is_npy(source: str) -> bool:
    """Looks at the content, since `np.savetxt` writes text under any suffix."""
    with opened(source) as path, path.open("rb") as file:
        return file.read(1) == np.lib.format.MAGIC_PREFIX[:1]


def load_array(source: str) -> np.ndarray:
    """Maps the file into memory, so that its shape can be checked before anything is read."""
    with opened(source) as path:
        # NumPy reads a header whole before it checks the length, which bytes 8 to 11 give.
        start = np.fromfile(path, np.uint8, 12)
        if not (start[6:7] > 1).any() or not start[10:].any():
            with contextlib.suppress(*_NPY_FAULTS), np.errstate(over="ignore"):
                return np.lib.format.open_memmap(path, mode="r")
    raise ValueError(
        f"{source} is not a .npy file of numbers: it is damaged, or holds Python objects"
    )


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
            f"{source}: {quoted(missing[0], names)} has no column; the index and the columns "
            "must name the same arms"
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
            text = reprlib.repr(value) if isinstance(value, list | tuple | dict) else str(value)
            raise ValueError(f"{source}: p[{i}, {j}] is {quoted(text)}, not a number") from None
    return numbers
