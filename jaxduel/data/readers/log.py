"""A log's table, checked and tallied. Each row is used, counted as left out, or an error."""

import contextlib

import numpy as np

from jaxduel.core.messages import Option
from jaxduel.data.datasets import ComparisonData
from jaxduel.data.readers.cells import FLAGS, MAX_COUNT, ReadOptions, counts
from jaxduel.data.readers.dates import read_dates
from jaxduel.data.readers.left_out import find_repeats, rows_with_results
from jaxduel.data.readers.log_columns import arm_roles, ignoring, keyword
from jaxduel.data.readers.log_table import Column, Table
from jaxduel.data.readers.names import find_arms
from jaxduel.data.readers.outcomes import first_shares, scores_in


def read_log(table: Table, options: ReadOptions) -> ComparisonData:
    table = rows_with_results(table, options.outcomes)
    arms = find_arms(table, arm_roles(table.columns), options.match_case)
    is_tallied = "wins" in table.columns and not table.having("winner", "probability")
    score = first_shares(table, arms, options, _flagged_ties(table, is_tallied))
    if is_tallied:  # each row becomes three: its wins, its ties and its losses
        wins, losses = (_amounts_in(table.column(role)) for role in ("wins", "losses"))
        ties = sum(_amounts_in(column, blank="0") for column in table.having("ties"))
        count = np.stack(np.broadcast_arrays(wins, ties, losses), axis=1)
    else:
        count = np.ones((table.n_rows, 1), np.int64)
    count = count * _weights(table, options, totals=count.sum(axis=1))[:, None]
    if count.max() < 2**53 and (count == np.floor(count)).all():
        count = count.astype(np.int64)
    is_repeat = find_repeats(table, arms, score, count, options)
    is_empty = ~count.any(axis=1) & ~is_repeat
    left_out = {"a repeated id": int(is_repeat.sum()), "a count of 0": int(is_empty.sum())}
    count[is_repeat] = 0
    dates, doubtful_dates, date_fault = read_dates(table, options)
    rows = np.arange(table.n_rows).repeat(3) if is_tallied else slice(None)
    return ComparisonData(
        "counts" if is_tallied else "log",
        table.source,
        arms.names,
        arms.first[rows],
        arms.second[rows],
        np.tile([1.0, 0.5, 0.0], len(count)) if is_tallied else score,
        count.ravel(),
        None if dates is None else dates[rows],
        left_out={reason: n for reason, n in (table.left_out | left_out).items() if n},
        date_fault=date_fault,
        _doubtful_dates=None if doubtful_dates is None else doubtful_dates[rows],
    )


def _flagged_ties(table: Table, is_tallied: bool) -> np.ndarray:
    drawn = np.zeros(table.n_rows, bool)
    for column in [] if is_tallied else table.having("ties"):
        values = np.nan_to_num(column.numbers())
        if "wins" in table.columns:  # beside a winner, a tally is a flag only if it has no wins
            drawn |= (values > 0) & (sum(c.numbers() for c in table.having("wins", "losses")) == 0)
        elif (values % 1 > 0).mean() <= 0.5:  # or else these are the odds of a draw
            drawn |= _counts_in(column, blank="0", at_most=1) == 1
    return drawn


def _weights(table: Table, options: ReadOptions, totals: np.ndarray) -> np.ndarray:
    """`[N]` each row's count times its weight. Tallies of several duels are their own counts."""
    weights, are_single = np.ones(table.n_rows), totals.max() <= 1 + 1e-9
    is_sum = not are_single and "count" not in options.columns
    for column in table.having("maybe_count", *["count"] * is_sum):
        values, role = column.numbers(), "weight" if "count" in table.columns else "count"
        is_row_number = len(values) >= 10 and np.ptp(values - column.cells.index.to_numpy()) == 0
        bad = (np.abs(values - (1 if are_single else totals)) > 1e-9) & (not is_row_number)
        if bad.any() and not are_single:
            cause = "{} is not the sum of the row's tallies; name its ties, as in "
            advice = Option("columns", {"ties": ...}), ", or else give ", ignoring("count")
            raise column.fault(bad, cause, *advice)
        if bad.any():
            advice = Option("columns", {role: column.name[:40]}), ", and if not, ", ignoring(role)
            raise column.fault(bad, "{} may say how often the row happened; if so, give ", *advice)
    for column in table.having("count", "weight"):
        if column.role in options.columns:
            weights = weights * _amounts_in(column)
        elif column.role == "count":
            weights = weights * (_counts_in(column) if are_single else 1)
        elif not np.isnan(column.numbers()).all():  # which a boxer's "Lightweight" is
            weights = weights * _amounts_in(column)
    return weights


def _amounts_in(column: Column, *, blank: str = "") -> np.ndarray:
    """Counts, or else weights, which may be fractions."""
    if "weight" not in column.role + keyword(column.name):
        with contextlib.suppress(ValueError):
            return _counts_in(column, blank=blank)
    if (bad := ((values := scores_in(column)) < 0) | (values > MAX_COUNT)).any():
        raise column.fault(bad, f"{{}} must be a number from 0 to {MAX_COUNT:,}")
    return values


def _counts_in(column: Column, *, blank: str = "", at_most: int = MAX_COUNT) -> np.ndarray:
    """Whole numbers. True is 1, and an empty cell is read as `blank`."""
    codes, texts = column.distinct
    cells = [FLAGS.get(text.lower(), text) or blank for text in texts]
    # Only in text can the point of 1.125 mark thousands.
    values = np.array([c or "nan" for c in cells], float) if column.is_numeric else counts(cells)
    valid = (values >= 0) & (values <= at_most) & (values == np.round(values))
    if not valid.all():
        cause = f"{{}} must be a whole number in plain digits, from 0 to {at_most:,}"
        weight = "; for weights, give ", Option("columns", {"weight": column.name[:40]})
        advice = {"count": weight, "ties": ("; or ignore it, with ", ignoring("ties"))}
        raise column.fault(~valid[codes], cause, *advice.get(column.role, ()))
    return values.astype(np.int64)[codes]
