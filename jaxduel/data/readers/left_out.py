"""The rows of a log that are no duel: blanks, unplayed or void matches, and second records."""

import functools

import numpy as np
import pandas as pd

from jaxduel.core.messages import Option, first_few
from jaxduel.data.readers import log_columns
from jaxduel.data.readers.cells import FLAGS, ReadOptions, as_text, label, shortened
from jaxduel.data.readers.log_columns import ID_WORDS, VOIDING_FLAGS, arm_roles, ignoring, keyword
from jaxduel.data.readers.log_table import Column, Table
from jaxduel.data.readers.names import Arms
from jaxduel.data.readers.outcomes import is_graded

_NO_RESULT = {*VOIDING_FLAGS, "noresult", "nocontest", "notplayed", "unplayed"}
_NOT_YET = {"scheduled", "timed", "pending", "upcoming", "notstarted", "live", "inplay", "paused"}
_NOT_YET |= {"inprogress", "suspended", "timeout", "rejected", "ppd", "pst", "canc", "abd"}
_PLAYED = {"", "finished", "final", "complete", "completed", "played", "ended", "fulltime", "ft"}
_PLAYED |= {"aet", "pen", "done", "ok", "success", "valid", "approved", "accepted", "submitted"}


def rows_with_results(table: Table, outcomes: dict[str, str]) -> Table:
    table = _without_no_result(_without_void(_without_non_rows(table), outcomes), outcomes)
    if not table.n_rows:
        reasons = (f"; {count:,} left out: {reason}" for reason, count in table.left_out.items())
        raise ValueError(f"{table.source} has no comparisons{''.join(reasons)}")
    return table


def _without_non_rows(table: Table) -> Table:
    """Without the rows that are blank where it matters, or are the header again."""
    roles = dict.fromkeys([*arm_roles(table.columns), *log_columns.OUTCOME_ROLES])
    names = [column.name for column in table.having(*roles)]
    kinds = {"no arms or outcome": [""] * len(names), "the header again": names}
    for reason, cells in kinds.items():
        rows = np.full(table.n_rows, not "".join(cells).isdecimal())  # places are no header
        for column, cell in zip(table.having(*roles), cells, strict=True):
            if rows.any():
                rows &= column.map({cell, "\ufeff" + cell}.__contains__)
        table = table.without(rows, reason)
    return table


def _without_void(table: Table, outcomes: dict[str, str]) -> Table:
    """Without the rows that a status or a flag, such as Chatbot Arena's `anony`, rules out."""
    for i, name in enumerate(column.name for column in table.having("status")):
        column = table.columns["status"][i]
        rules = column.map(functools.partial(_status, keyword(name), outcomes), object)
        if (unknown := rules == "").any():
            meaning = Option("outcomes", {column.first_of(unknown): "keep"})
            advice = meaning, " or 'skip', or ignore the column with ", ignoring("status")
            raise column.fault(unknown, "{} may mean that the row does not count; give ", *advice)
        texts = column.cells[rules == "skip"].drop_duplicates().map(as_text).map(shortened)
        table = table.without(rules == "skip", f"{shortened(name)} is {first_few(list(texts), 3)}")
    return table


def _status(name: str, outcomes: dict[str, str], text: str) -> str:
    """Whether to "keep" or "skip" a row with this status; empty if that is not known."""
    flag = FLAGS.get(text.lower(), None if "stat" in name else text.removesuffix(".0"))
    if flag in ("0", "1"):  # but a status of 0 may be success
        return "skip" if (flag == "1") == name.endswith(VOIDING_FLAGS) else "keep"
    if outcomes.get(label(text)) in ("keep", "skip"):
        return outcomes[label(text)]
    word = keyword(text).removeprefix("match").removeprefix("status")
    if word in _NO_RESULT | _NOT_YET:
        return "skip"
    return "keep" if word in _PLAYED or name == "state" else ""  # which may be Ohio


def _without_no_result(table: Table, outcomes: dict[str, str]) -> Table:
    """Without unplayed matches and failed judgments, and the labels that `outcomes` skips."""
    rows, arms = np.zeros(table.n_rows, bool), table.having(*arm_roles(table.columns))
    columns = table.having("winner", *log_columns.SCORES, "probability")
    results = [c for c in table.having("check") if keyword(c.name) in log_columns.RESULT_WORDS]
    words = _NO_RESULT - {keyword(name) for c in arms for name in c.distinct[1]} - outcomes.keys()
    for column in columns + results:
        if outcomes or not column.is_numeric:
            rows |= column.map(lambda t: outcomes.get(label(t)) == "skip" or keyword(t) in words)
    if scores := table.having(*log_columns.SCORES):
        one, other = (column.numbers() for column in scores)
        is_mark = (one == -1) & (other == -1) & (label("-1") not in outcomes)
        if is_mark.any() and not (np.minimum(one, other)[~is_mark] < 0).any():
            advice = Option("outcomes", {-1: "skip"}), " or 'keep'"
            raise scores[0].fault(is_mark, "{} on both sides may mean no result; give ", *advice)
    # A blank in a column of winners may be a draw, unless the scores are blank too.
    only_labels = all(
        c.role == "winner" and keyword(c.name) not in log_columns.SCORE_CELL_WORDS for c in columns
    )
    if "loser" not in table.columns and (is_graded(table) or not only_labels):
        is_blank = np.all([column.is_missing() for column in columns + results], axis=0)
        rows |= is_blank & (outcomes.get("") not in ("first", "second", "tie"))
    return table.without(rows, "no result")


def find_repeats(
    table: Table, arms: Arms, score: np.ndarray, count: np.ndarray, options: ReadOptions
) -> np.ndarray:
    """Marks each later record of one duel: the same id, rater and pair of arms."""
    ids = table.having("id")
    if not ids or _are_unique(ids[0]):
        return np.zeros(table.n_rows, bool)
    turned = arms.first > arms.second
    pair = [np.minimum(arms.first, arms.second), np.maximum(arms.first, arms.second)]
    keys = [*pair, *(column.distinct[0] for column in ids)]
    is_repeat = _repeated(keys) & ids[0].map(bool)
    if not is_repeat.any():
        return is_repeat
    facts = [np.where(turned, 1 - score, score), *np.where(turned, count.T[::-1], count.T)]
    dates = [column.distinct[0] for column in table.having("date", "time")]
    differs = is_repeat & ~_repeated(keys + facts + dates)
    # A column that is not read might tell the rows apart.
    used = table.having(*table.columns.keys() - {"check", "maybe_count"})
    is_doubtful = sum(map(bool, table.header)) > len(used) and "id" not in options.columns
    if "id" not in options.columns and keyword(ids[0].name) not in ID_WORDS:
        # A match's number may start again each season, so only a whole row that repeats is suspect.
        is_repeat, is_doubtful = is_repeat & ~differs & (not is_doubtful), True
    elif differs.any():
        cause = "{} is the id of an earlier row with these arms, but another result or date; give "
        raise ids[0].fault(differs, cause, ignoring("id"), " if both count")
    if is_doubtful and is_repeat.any():
        cause = "{} is the id of an earlier row with these arms; to count them once, give "
        advice = Option("columns", {"id": ids[0].name[:40]}), ", and to count both, "
        raise ids[0].fault(is_repeat, cause, *advice, ignoring("id"))
    return is_repeat


def _are_unique(column: Column) -> bool:
    """Sorting numbers is faster than hashing them."""
    if column.is_numeric:
        return bool((np.diff(np.sort(column.numbers())) > 0).all())
    return len(column.distinct[1]) == len(column.cells)


def _repeated(keys: list[np.ndarray]) -> np.ndarray:
    return pd.DataFrame(dict(enumerate(keys))).duplicated().to_numpy()
