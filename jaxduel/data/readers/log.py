"""A table of comparisons, or of tallies for pairs, as outcomes between named arms."""

import warnings

import numpy as np

from jaxduel.core.messages import Option, OptionError, OptionWarning
from jaxduel.data.comparisons import ComparisonData
from jaxduel.data.readers.dates import read_dates
from jaxduel.data.readers.log_columns import (
    RESULT_WORDS,
    TIE_LABELS,
    TIE_WORDS,
    arm_roles,
    keyword,
)
from jaxduel.data.readers.log_outcomes import counts_in, label, scores_in, winner_scores
from jaxduel.data.readers.log_table import Column, Table, by_row
from jaxduel.data.readers.names import Arms, find_arms
from jaxduel.data.readers.text import ReadOptions

_OUTCOME_ROLES = ("winner", "first_score", "second_score")


def read_log(table: Table, options: ReadOptions) -> ComparisonData:
    table = _without_skipped(_without_blanks(table), options.outcomes)
    if not len(table.rows):
        raise ValueError(f"{table.source} has no comparisons")
    arms = find_arms(table, arm_roles(table.columns), options.match_case)
    count = np.ones(len(table.rows), np.int64)
    if "count" in table.columns:
        count = counts_in(table, table.column("count"), blank="")
    if "wins" in table.columns:
        return _tallies(table, arms, options)
    score = _scores(table, arms, options.outcomes)
    dates = _dates(table, options)
    return ComparisonData(
        "log", table.source, arms.names, arms.first, arms.second, score, count, dates
    )


def _scores(table: Table, arms: Arms, outcomes: dict[str, str]) -> np.ndarray:
    if "first_score" in table.columns:
        one, other = (scores_in(table, table.column(role)) for role in _OUTCOME_ROLES[1:])
        return (one > other) + 0.5 * (one == other)
    if "loser" not in table.columns:
        return winner_scores(table, arms, outcomes)
    for arm, name in enumerate(arms.names):
        is_tie = label(name) in TIE_WORDS and outcomes.get(label(name)) != "name"
        if is_tie and (arms.first == arm).any():
            column, bad = table.column("winner"), arms.first == arm
            advice = Option("outcomes", {column.first_of(bad): "skip"}), ", or 'name' for an arm"
            raise table.fault(column, bad, "{} does not say who tied; give ", *advice)
    score = np.ones(len(table.rows))
    for column in table.columns.get("ties", []):
        score[_is_drawn(table, column)] = 0.5
    return score


def _is_drawn(table: Table, column: Column) -> np.ndarray:
    """From a true/false column, or from a `result` that may also say "KO" or "2-1"."""
    if keyword(column.name) not in RESULT_WORDS:
        return counts_in(table, column, blank="0", at_most=1) == 1
    codes, texts = column.distinct()
    return by_row(codes, [keyword(text) in TIE_LABELS for text in texts])


def _tallies(table: Table, arms: Arms, options: ReadOptions) -> ComparisonData:
    """Each row becomes three: its wins, its ties and its losses."""
    if "count" in table.columns:
        raise ValueError("columns names both 'wins' and 'count'; tallies are their own counts")
    count = np.zeros((len(table.rows), 3), np.int64)
    for i, role in enumerate(("wins", "ties", "losses")):
        for column in table.columns.get(role, []):
            count[:, i] += counts_in(table, column, blank="0" if role == "ties" else "")
    dates = _dates(table, options)
    return ComparisonData(
        "counts",
        table.source,
        arms.names,
        arms.first.repeat(3),
        arms.second.repeat(3),
        np.tile([1.0, 0.5, 0.0], len(count)),
        count.ravel(),
        None if dates is None else dates.repeat(3),
    )


def _dates(table: Table, options: ReadOptions) -> np.ndarray | None:
    """Unreadable dates are only a warning, unless the user asked for dates."""
    if "date" not in table.columns:
        if options.date_format:
            advice = "name the column, as in ", Option("columns", {"date": ...})
            raise OptionError(f"{table.source} has no dates for date_format to read; ", *advice)
        return None
    try:
        return read_dates(table, options.date_format)
    except ValueError as error:
        if options.date_format or "date" in options.columns:
            raise
        warnings.warn(OptionWarning(error, ". The log is read without its dates"), stacklevel=2)
        return None


def _without_blanks(table: Table) -> Table:
    keep = np.zeros(len(table.rows), bool)
    for column in (column for group in table.columns.values() for column in group):
        codes, texts = column.distinct()
        keep |= by_row(codes, list(map(bool, texts)))
        if keep.all():
            break
    return table.only(keep)


def _without_skipped(table: Table, outcomes: dict[str, str]) -> Table:
    if "skip" not in outcomes.values():
        return table
    for role in set(_OUTCOME_ROLES) & set(table.columns):
        codes, texts = table.column(role).distinct()
        table = table.only(by_row(codes, [outcomes.get(label(text)) != "skip" for text in texts]))
    return table
