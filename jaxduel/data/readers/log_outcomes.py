"""Who won each row of a log, from a column of labels or of names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxduel.core.checks import check_choice
from jaxduel.data.readers.cells import number
from jaxduel.data.readers.log_table import Table, as_text, by_row
from jaxduel.data.readers.log_words import ARM_WORDS, SIDES, TIE_LABELS, keyword, sided, sides_of
from jaxduel.data.readers.names import Arms
from jaxduel.data.text import spelling

_MEANINGS = ("first", "second", "tie", "name", "skip")

_SCORES = {"first": 1.0, "second": 0.0, "tie": 0.5}
_SYMBOLS = {"1-0": 1.0, "0-1": 0.0, "1/2-1/2": 0.5, "=": 0.5}


def label(text: str) -> str:
    """The same for labels that differ in letter case, and for 1 and 1.0."""
    value = number(text)
    return spelling(text) if value is None else str(float(value))


def checked_outcomes(outcomes: Any) -> dict[str, str]:
    if not isinstance(outcomes, Mapping):
        raise ValueError(f"outcomes must be a dict, such as {{'W': 'first'}}; got {outcomes!r}")
    for key, meaning in outcomes.items():
        check_choice(f"outcomes[{key!r}]", meaning, _MEANINGS)
    return {label(as_text(key)): meaning for key, meaning in outcomes.items()}


def winner_scores(table: Table, arms: Arms, outcomes: dict[str, str]) -> np.ndarray:
    """`[N]` 1, ½ or 0 for the first arm."""
    column = table.column("winner")
    codes, texts = column.distinct()
    meanings = [outcomes.get(label(text), "") for text in texts]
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
        by_label = np.where(np.isnan(by_label) & ~_clashes(named, labelled), by_name, by_label)
    best, other = sorted((by_name, by_label), key=lambda scores: np.isnan(scores).sum())
    if (unknown := np.isnan(best)).any():
        cause = (
            "{} is neither a known outcome nor one of the row's two arms; say what it means, as in "
            "outcomes={{}: 'first'}, or 'second', 'tie' or 'skip'"
        )
        raise table.fault(column, unknown, cause)
    differ = (best != other) & (arms.first != arms.second)
    if differ.any() and not np.isnan(other).any():
        cause = (
            "{} may be an arm's name or a label for a side; say which, as in "
            "outcomes={{}: 'name'}, or 'first', 'second' or 'tie'"
        )
        raise table.fault(column, differ, cause)
    return best


def _clashes(named: list[int], labelled: list[float]) -> np.bool_:
    return np.any((np.array(named) >= 0) & ~np.isnan(labelled))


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
    # 0, 1 and 2 are used in every order, and -1 has the keyword of 1.
    return {word: score for word, score in words.items() if word and not word.isdecimal()}
