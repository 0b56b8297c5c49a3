"""The arms of a log, from the names in two of its columns."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxduel.core.checks import MAX_ARMS
from jaxduel.core.messages import Option, OptionWarning, first_few, spelling
from jaxduel.data.readers.cells import quoted, tidy
from jaxduel.data.readers.log_table import Column, Table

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
    columns = table.having(*roles)
    uses: Counter[str] = Counter()
    for column in columns:
        codes, texts = column.distinct
        refuse_many_arms(table.source, texts)
        if (blank := column.map(lambda text: not tidy(text))).any():
            raise column.fault(blank, "the arm has no name")
        if (broken := column.map(lambda text: "\n" in text)).any():
            raise column.fault(broken, "the name {} runs over a line end; is a quote left open?")
        for text, n_uses in zip(texts, np.bincount(codes).tolist(), strict=True):
            uses[tidy(text)] += n_uses
    usual = _commonest_spellings(uses, match_case)
    # Whole numbers go by value, so arms named 0 to 11 keep their numbers.
    names = sorted(set(usual.values()), key=lambda n: (n.zfill(20) if n.isdecimal() else n, n))
    refuse_many_arms(table.source, names, n_stray=0, match_case=match_case)
    places = {identity(name, match_case): place for place, name in enumerate(names)}
    first, second = (
        c.map(lambda text: places[identity(text, match_case)], np.int32) for c in columns
    )
    if merged := [f"{quoted(a, [b])} as {quoted(b, [a])}" for a, b in usual.items() if a != b]:
        _check_not_opponents(columns, first == second)
        message = f"{table.source}: read {first_few(merged, 3)}; "
        warnings.warn(OptionWarning(message, _MATCH_CASE, " keeps them apart"), stacklevel=2)
    if len(names) < 2:
        raise ValueError(f"{table.source} names one arm, {quoted(names[0])}; it needs at least 2")
    return Arms(names, first, second, places, match_case)


def refuse_many_arms(
    source: str, cells: Iterable[str], n_stray: int = 100, match_case: bool = False
) -> None:
    """Takes any part of a log's names, among which may be stray cells, such as blanks."""
    distinct, arms = set(cells), set()
    for cell in distinct if len(distinct) > MAX_ARMS else ():
        arms.add(identity(cell, match_case))
        if len(arms) > MAX_ARMS + n_stray:
            raise ValueError(f"{source} names more than {MAX_ARMS:,} arms, which is the limit")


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


def _check_not_opponents(columns: list[Column], meets_itself: np.ndarray) -> None:
    """Where `a` meets `A`, they may well be two arms."""
    one, other = (column.map(tidy, object) for column in columns)
    if (differ := meets_itself & (one != other)).any():
        a, b = one[np.argmax(differ)], other[np.argmax(differ)]
        advice = _MATCH_CASE, " if they are two arms, or else spell them alike"
        raise columns[0].fault(differ, f"{quoted(a, [b])} meets {quoted(b, [a])}; give ", *advice)
