"""A table of comparisons, or of tallies for pairs, as outcomes between named arms.

How a row ended comes from the label or the name of its winner, from scores, or from counts.
"""

import reprlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxduel.core.messages import Option, OptionError, OptionWarning, check_choice
from jaxduel.data.datasets import ComparisonData
from jaxduel.data.readers.dates import read_dates
from jaxduel.data.readers.log_columns import (
    ARM_WORDS,
    RESULT_WORDS,
    SIDES,
    TIE_LABELS,
    TIE_WORDS,
    arm_roles,
    keyword,
    sided,
    sides_of,
)
from jaxduel.data.readers.log_table import Column, Table, as_text, by_row
from jaxduel.data.readers.names import Arms, find_arms
from jaxduel.data.readers.text import (
    MAX_COUNT,
    ReadOptions,
    check_short,
    counts,
    number,
    spelling,
    unclear_marks,
)

_SCORE_ROLES = ("first_score", "second_score")
_MEANINGS = ("first", "second", "tie", "name", "skip")
_SCORES = {"first": 1.0, "second": 0.0, "tie": 0.5}
_SYMBOLS = {"1-0": 1.0, "0-1": 0.0, "1/2-1/2": 0.5, "=": 0.5}
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_log(table: Table, options: ReadOptions) -> ComparisonData:
    table = _without_skipped(_without_blanks(table), options.outcomes)
    if not len(table.rows):
        raise ValueError(f"{table.source} has no comparisons")
    arms = find_arms(table, arm_roles(table.columns), options.match_case)
    count = np.ones(len(table.rows), np.int64)
    if "count" in table.columns:
        count = _counts_in(table, table.column("count"), blank="")
    if "wins" in table.columns:
        return _tallies(table, arms, options)
    score = _scores(table, arms, options.outcomes)
    dates = _dates(table, options)
    return ComparisonData(
        "log", table.source, arms.names, arms.first, arms.second, score, count, dates
    )


def _scores(table: Table, arms: Arms, outcomes: dict[str, str]) -> np.ndarray:
    if "first_score" in table.columns:
        one, other = (_scores_in(table, table.column(role)) for role in _SCORE_ROLES)
        return (one > other) + 0.5 * (one == other)
    if "loser" not in table.columns:
        return _winner_scores(table, arms, outcomes)
    for arm, name in enumerate(arms.names):
        is_tie = _label(name) in TIE_WORDS and outcomes.get(_label(name)) != "name"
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
        return _counts_in(table, column, blank="0", at_most=1) == 1
    return column.map(lambda text: keyword(text) in TIE_LABELS)


def _tallies(table: Table, arms: Arms, options: ReadOptions) -> ComparisonData:
    """Each row becomes three: its wins, its ties and its losses."""
    if "count" in table.columns:
        raise ValueError("columns names both 'wins' and 'count'; tallies are their own counts")
    count = np.zeros((len(table.rows), 3), np.int64)
    for i, role in enumerate(("wins", "ties", "losses")):
        for column in table.columns.get(role, []):
            count[:, i] += _counts_in(table, column, blank="0" if role == "ties" else "")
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
            given = Option("date_format", options.date_format)
            raise OptionError(f"{table.source} has no dates for ", given, " to read; ", *advice)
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
        keep |= column.map(bool)
        if keep.all():
            break
    return table.only(keep)


def _without_skipped(table: Table, outcomes: dict[str, str]) -> Table:
    if "skip" not in outcomes.values():
        return table
    for role in {"winner", *_SCORE_ROLES} & set(table.columns):
        keep = table.column(role).map(lambda text: outcomes.get(_label(text)) != "skip")
        table = table.only(keep)
    return table


def _label(text: str) -> str:
    """The same for labels that differ in letter case, and for 1 and 1.0."""
    value = number(text)
    return spelling(text) if value is None else str(float(value))


def checked_outcomes(outcomes: Any) -> dict[str, str]:
    if not isinstance(outcomes, Mapping):
        got = reprlib.repr(outcomes)
        raise ValueError(f"outcomes must be a dict, such as {{'W': 'first'}}; got {got}")
    for key, meaning in outcomes.items():
        check_short("outcomes", key, meaning)
        check_choice(f"outcomes[{key!r}]", meaning, _MEANINGS)
    return {_label(as_text(key)): meaning for key, meaning in outcomes.items()}


def _winner_scores(table: Table, arms: Arms, outcomes: dict[str, str]) -> np.ndarray:
    """`[N]` 1, ½ or 0 for the first arm."""
    column = table.column("winner")
    codes, texts = column.distinct()
    meanings = [outcomes.get(_label(text), "") for text in texts]
    words = _words(table, has_own_labels=bool({"first", "second"} & set(outcomes.values())))
    usual = [words.get(spelling(text), words.get(keyword(text), np.nan)) for text in texts]
    labelled = [
        _SCORES.get(meaning, np.nan) if meaning else score
        for meaning, score in zip(meanings, usual, strict=True)
    ]
    by_label = by_row(codes, labelled, float)
    named = [-1 if m in _SCORES else arms.find(t) for m, t in zip(meanings, texts, strict=True)]
    by_name = by_label
    if max(named) >= 0:
        # A column that names winners has labels for ties alone, apart from those in `outcomes`.
        rest = [s if m or s == 0.5 else np.nan for m, s in zip(meanings, labelled, strict=True)]
        winner = by_row(codes, named, np.int32)
        by_name = by_row(codes, rest, float)
        by_name[winner == arms.second] = 0.0
        by_name[winner == arms.first] = 1.0
        # A column may mix names with labels, where no label is also a name.
        if not np.any((np.array(named) >= 0) & ~np.isnan(labelled)):
            by_label = np.where(np.isnan(by_label), by_name, by_label)
    best, other = sorted((by_name, by_label), key=lambda scores: np.isnan(scores).sum())
    if (unknown := np.isnan(best)).any():
        cause = "{} is neither a known outcome nor one of the row's two arms; say what it means"
        example = Option("outcomes", {column.first_of(unknown): "first"})
        advice = ", as in ", example, ", or 'second', 'tie' or 'skip'"
        raise table.fault(column, unknown, cause, *advice)
    differ = (best != other) & (arms.first != arms.second)
    if differ.any() and not np.isnan(other).any():
        cause = "{} may be an arm's name or a label for a side; say which, as in "
        example = Option("outcomes", {column.first_of(differ): "name"})
        raise table.fault(column, differ, cause, example, ", or 'first', 'second' or 'tie'")
    return best


def _words(table: Table, has_own_labels: bool) -> dict[str, float]:
    """The score that each usual label stands for. The arms' columns say which side is which."""
    one, other = (keyword(table.column(role).name) for role in ("first", "second"))
    sides = own = sides_of(one, other)
    words = dict.fromkeys(TIE_LABELS, 0.5)
    if own and set(own[0]) == {"home", "away"}:
        words |= {own[0][0][0]: 1.0, own[0][1][0]: 0.0, "d": 0.5}  # H, A and D
    elif not has_own_labels and all(pair in SIDES for pair in own):
        sides = [*own, ("left", "right"), ("a", "b"), ("first", "second")]
        words |= {**_SYMBOLS, "win": 1.0, "loss": 0.0}
    for a, b in sides:
        words |= dict.fromkeys(sided(a, ARM_WORDS), 1.0) | dict.fromkeys(sided(b, ARM_WORDS), 0.0)
    words |= {one: 1.0, other: 0.0}
    # Numbers are never guessed: logs use 0, 1 and 2 in every order, and `keyword` makes -1 into 1.
    return {word: score for word, score in words.items() if word and not word.isdecimal()}


def _scores_in(table: Table, column: Column) -> np.ndarray:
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
        values = by_row(codes, [_score_value(text) for text in texts], float)
    if (bad := ~np.isfinite(values)).any():
        skip = Option("outcomes", {column.first_of(bad): "skip"})
        raise table.fault(column, bad, "{} is not a score; ", skip, " leaves such rows out")
    return values


def _counts_in(table: Table, column: Column, *, blank: str, at_most: int = MAX_COUNT) -> np.ndarray:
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


def _score_value(text: str) -> float:
    try:
        return float(text.replace(",", "."))  # the usual spellings, many times faster
    except ValueError:
        value = number(text)
        return np.nan if value is None else float(value)
