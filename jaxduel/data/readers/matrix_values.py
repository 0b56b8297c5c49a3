"""A square of numbers, as probabilities or as counts of wins. Its diagonal says which.

The numbers come from text that is already parsed, an array, a list or a DataFrame.
"""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxduel.core.matrices import CellNamer, check_square, symmetrised
from jaxduel.core.messages import Option, OptionError, spelling
from jaxduel.data.datasets import ComparisonData, MatrixData
from jaxduel.data.readers.cells import MAX_COUNT, as_texts, quoted

_COUNTS = Option("format", "counts")


def holds_counts(source: str, values: np.ndarray, format: str | None) -> bool:
    """Counts have an empty diagonal, and are whole numbers or halves."""
    if format is not None or not _has_empty_diagonal(values):
        return format == "counts"
    pairs = values[~np.eye(len(values), dtype=bool)]
    if (2 * pairs > np.floor(2 * pairs)).any():
        return not (pairs <= 1).all() and not _are_percentages(values)
    if (pairs >= 0).all() and (_are_percentages(values) or _pairs_add_up_to(values, 1, within=0)):
        doubt = "may be counts of wins, or probabilities or percentages; say which, with "
        advice = _COUNTS, " or ", Option("format", "matrix")
        raise OptionError(f"{source} {doubt}", *advice)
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
        advice = "; for counts of wins, remove any totals, then give ", _COUNTS
        raise OptionError(f"{source}: {error}", *(advice if are_whole else ())) from None


def as_counts(
    source: str, values: np.ndarray, names: list[str], cell: CellNamer, format: str | None
) -> ComparisonData:
    """A half on both sides of a pair is one tie. Other fractions are weights, if the user says."""
    values = np.where(np.eye(len(values), dtype=bool), 0, values)
    if (bad := ~((values >= 0) & (values <= MAX_COUNT))).any():
        i, j = np.argwhere(bad)[0]
        cause = f"a count of wins must be a number in plain digits, from 0 to {MAX_COUNT:,}"
        raise ValueError(f"{source}: {cell(i, j)} is {values[i, j]:g}; {cause}")
    ties = (values % 1 == 0.5) & (values.T % 1 == 0.5)
    if format is None and (bad := (values % 1 > 0) & ~ties).any():
        i, j = np.argwhere(bad)[0]
        cause = "a count of wins is whole, or ends in .5 on both sides; for weighted wins, give "
        raise OptionError(f"{source}: {cell(i, j)} is {values[i, j]:g}; {cause}", _COUNTS)
    return from_win_table("counts", source, names, values - ties / 2, ties)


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
    count = np.concatenate([wins[won], ties[tied]])
    count = count if (count % 1).any() else count.astype(np.int64)
    return ComparisonData(kind, source, names, first, second, score, count, n_voters=n_voters)


def column_order(
    names: list[str], labels: list[str], row: Callable[[int], str], column: Callable[[int], str]
) -> list[int]:
    """Each row's column: by name, or by position where the columns' labels have none of them."""
    seen = set()
    for i, name in enumerate(names):
        if not name or name in seen:
            cause = f"two arms are named {quoted(name)}" if name else "an arm has no name"
            raise ValueError(f"{row(i)}: {cause}")
        seen.add(name)
    key = spelling if len(set(map(spelling, names))) == len(names) else str
    unmatched, order = set(map(key, names)), {}
    if unmatched.isdisjoint(map(key, labels)):
        return list(range(len(names)))
    for j, label in enumerate(labels):
        if key(label) not in unmatched:
            cause = "has no row of its own; the rows and the columns must name the same arms"
            raise ValueError(f"{column(j)}: {quoted(label, labels)} {cause}")
        unmatched.remove(key(label))
        order[key(label)] = j
    return [order[key(name)] for name in names]


def read_array(source: str, values: Any, format: str | None) -> MatrixData | ComparisonData:
    names = None
    if isinstance(values, pd.DataFrame) and (square := labelled_square(values)) is not None:
        names, labels = as_texts(square.index), as_texts(square.columns)
        if set(names) != set(labels):  # an axis that only counts takes the other's names
            names = labels if isinstance(square.index, pd.RangeIndex) else names
            labels = names if isinstance(square.columns, pd.RangeIndex) else labels
        values = square.iloc[:, column_order(names, labels, lambda i: source, lambda j: source)]
    elif isinstance(values, list | tuple):
        values = np.array(values, object)
    check_square(values.shape, source)
    if hasattr(values, "toarray"):  # a sparse matrix
        values = values.toarray()
    numbers = _floats(source, np.asarray(values))
    numbers[np.ma.getmask(values)] = np.nan
    names = names or [str(arm) for arm in range(len(numbers))]
    if holds_counts(source, numbers, format):
        return as_counts(source, numbers, names, "p[{}, {}]".format, format)
    return as_probabilities(source, numbers, names, "p[{}, {}]".format)


def labelled_square(frame: pd.DataFrame) -> pd.DataFrame | None:
    """The frame if it is square, once any first or last column of names is made its index."""
    for at in (0, len(frame)) if frame.shape[1] == len(frame) + 1 > 2 else ():
        rest, names = (
            frame.iloc[:, np.arange(frame.shape[1]) != at],
            frame.iloc[:, at].infer_objects(),
        )
        are_names = names.dtype.kind == "O" or set(as_texts(names)) == set(as_texts(rest.columns))
        if are_names and rest.infer_objects().dtypes.iloc[0].kind in "iuf":
            frame = rest.set_axis(list(names))
            break
    return frame if frame.shape[1] == len(frame) else None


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
