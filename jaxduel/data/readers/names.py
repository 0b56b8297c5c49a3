"""The arms of a log, from the names in two of its columns."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.messages import Option, OptionWarning, first_few
from jaxduel.data.readers.log_table import Table, by_row
from jaxduel.data.readers.text import quoted, spelling, tidy

# A column of arms may also hold cells that are not arms, such as a blank or the header again.
_STRAY_CELLS = 100
_MATCH_CASE = Option("match_case", True)


class Arms(NamedTuple):
    names: list[str]
    first: np.ndarray
    second: np.ndarray
    places: dict[str, int]  # in `names`, by `identity`
    match_case: bool

    def find(self, name: str) -> int:
        """The arm with this name, or -1."""
        return self.places.get(identity(name, self.match_case), -1)


def find_arms(table: Table, roles: tuple[str, str], match_case: bool) -> Arms:
    """Names are sorted, so the order of the rows does not decide which arm is which."""
    columns = [table.column(role).distinct() for role in roles]
    uses: Counter[str] = Counter()
    for role, (codes, texts) in zip(roles, columns, strict=True):
        refuse_many_arms(table.source, texts)
        if any(blank := [not tidy(text) for text in texts]):
            raise table.fault(table.column(role), by_row(codes, blank), "the arm has no name")
        if any(broken := ["\n" in text for text in texts]):
            cause = "the name {} runs over a line end; is a quote left open?"
            raise table.fault(table.column(role), by_row(codes, broken), cause)
        for text, n_uses in zip(texts, np.bincount(codes).tolist(), strict=True):
            uses[tidy(text)] += n_uses
    usual = _commonest_spellings(uses, match_case)
    names = _sorted(set(usual.values()))
    if len(names) > MAX_ARMS:
        raise _too_many_arms(table.source)
    places = {identity(name, match_case): place for place, name in enumerate(names)}
    first, second = (
        by_row(codes, [places[identity(text, match_case)] for text in texts], np.int32)
        for codes, texts in columns
    )
    if pairs := [(one, name) for one, name in usual.items() if one != name]:
        merged = [f"{quoted(one, [name])} as {quoted(name, [one])}" for one, name in pairs]
        _check_not_opponents(table, roles, first == second)
        message = f"{table.source}: read {first_few(merged, 3)}; "
        warnings.warn(OptionWarning(message, _MATCH_CASE, " keeps them apart"), stacklevel=2)
    if len(names) < 2:
        raise ValueError(f"{table.source} names one arm, {quoted(names[0])}; it needs at least 2")
    return Arms(names, first, second, places, match_case)


def refuse_many_arms(source: str, cells: Iterable[str]) -> None:
    """Takes any part of a log's names, so that a long file is refused before it is all read."""
    distinct, arms = set(cells), set()
    for cell in distinct if len(distinct) > MAX_ARMS else ():
        if not cell.startswith("# "):
            arms.add(identity(cell, match_case=False))
        if len(arms) > MAX_ARMS + _STRAY_CELLS:
            raise _too_many_arms(source)


def _too_many_arms(source: str) -> ValueError:
    return ValueError(f"{source} names more than {MAX_ARMS:,} arms, which is the limit")


def identity(name: str, match_case: bool = False) -> str:
    """The same for every spelling of one arm's name."""
    if match_case:
        return tidy(name)
    # pandas saves 7 as 7.0 in a column that has a gap.
    return re.sub(r"^(\d+)\.0$", r"\1", spelling(tidy(name)).removesuffix("."))


def _commonest_spellings(uses: Counter[str], match_case: bool) -> dict[str, str]:
    """For each name, the commonest of those that are the same arm."""
    chosen: dict[str, str] = {}
    by_use = sorted(uses, key=lambda name: (-uses[name], name))
    return {name: chosen.setdefault(identity(name, match_case), name) for name in by_use}


def _check_not_opponents(table: Table, roles: tuple[str, str], meets_itself: np.ndarray) -> None:
    """Where `a` meets `A`, they may well be two arms."""
    rows = table.only(meets_itself)
    one, other = (rows.column(role).map(tidy, object) for role in roles)
    if (differ := one != other).any():
        a, b = one[np.argmax(differ)], other[np.argmax(differ)]
        cause = f"{quoted(a, [b])} meets {quoted(b, [a])}; give "
        advice = _MATCH_CASE, " if they are two arms, or else spell them alike"
        raise rows.fault(rows.column(roles[0]), differ, cause, *advice)


def _sorted(names: Iterable[str]) -> list[str]:
    """Whole numbers go by value, so arms named 0 to 11 keep their numbers."""
    return sorted(names, key=lambda name: (name.zfill(20) if name.isdecimal() else name, name))
