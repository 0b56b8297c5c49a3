"""A square of numbers, as probabilities or as counts of wins. Its diagonal says which."""

import warnings
from collections.abc import Callable

import numpy as np

from jaxduel.core.matrices import CellNamer, symmetrised
from jaxduel.core.messages import Option, OptionError, OptionWarning
from jaxduel.data.comparisons import ComparisonData
from jaxduel.data.datasets import MatrixData
from jaxduel.data.readers.cells import MAX_COUNT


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
