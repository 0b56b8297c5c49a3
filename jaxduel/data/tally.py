"""Wins between named arms: the form in which a matrix, a log or one of its periods is analysed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxduel.core.messages import Option, first_few, quoted_names
from jaxduel.data.rankings import Rankings

NAME_WIDTH = 80  # in a report or a message
_MOST_NAMED = 4

# Each calendar period, as a unit of NumPy's dates and a number of those units.
_UNITS = {
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
    "decade": ("Y", 10),
}
# Periods count from a Monday and from the year 2000, so that decades start in a round year.
_ORIGINS = {"D": "2000-01-03", "M": "2000-01", "Y": "2000"}
_PERIOD = re.compile(rf"\s*([1-9]\d{{0,3}})?[\s-]*({'|'.join(_UNITS)})s?\s*", re.IGNORECASE)


class Tally(NamedTuple):
    """The wins of each arm over each other, and what messages call the data and the arms."""

    source: str
    names: list[str]
    wins: np.ndarray  # [K, K] of the row over the column; a tie is ½ each way, the diagonal is 0
    rankings: Rankings | None = None  # the ballots that gave the wins, if any did
    has_counts: bool = True  # or else the wins are probabilities

    @property
    def met(self) -> np.ndarray:
        """`[K, K]` whether two arms were ever compared."""
        return self.wins + self.wins.T > 0

    @property
    def rates(self) -> np.ndarray:
        """`[K, K]` shares of comparisons won; ½ on the diagonal, and where two arms never met."""
        totals = self.wins + self.wins.T
        return np.divide(self.wins, totals, out=np.full(totals.shape, 0.5), where=totals > 0)

    @property
    def is_election(self) -> bool:
        """Whether these are ballots that compare every pair, whose majorities are the result."""
        if self.rankings is None:
            return False
        return self.rankings.unranked == "last" or not np.triu(~self.met, 1).any()

    def groups(self, connection: str = "weak") -> list[np.ndarray]:
        """Arms that chains of comparisons join, the largest group first.

        With "strong", chains of wins or ties must lead from each arm to every other.
        """
        from scipy.sparse.csgraph import connected_components

        n_groups, labels = connected_components(self.wins > 0, connection=connection)
        groups = [np.flatnonzero(labels == label) for label in range(n_groups)]
        return sorted(groups, key=lambda group: (-len(group), group[0]))

    def named(self, arms: np.ndarray) -> list[str]:
        return [self.names[arm] for arm in arms]

    def among(self, arms: np.ndarray) -> "Tally":
        wins = self.wins[np.ix_(arms, arms)]
        return Tally(self.source, self.named(arms), wins, has_counts=self.has_counts)

    def other_readings(self) -> Iterator[tuple[Option, "Tally"]]:
        """Ballots under the other rule for what they leave unranked, if they leave anything."""
        if self.rankings and (self.rankings.lengths < len(self.names)).any():
            rule = "ignore" if self.rankings.unranked == "last" else "last"
            rankings = self.rankings._replace(unranked=rule)
            wins, ties = rankings.votes()
            wins = (wins + ties * (rankings.ties == "half") / 2) * (1 - np.eye(len(wins)))
            yield Option("unranked", rule), self._replace(wins=wins, rankings=rankings)


def some_names(names: Sequence[str], quoted: Mapping[str, str] | None = None) -> str:
    """`quoted` has the labels to use, where these names must be told from others too."""
    quoted = quoted or quoted_names(names, NAME_WIDTH)
    return first_few([quoted[name] for name in names], _MOST_NAMED)


def some_groups(groups: Sequence[Sequence[str]]) -> str:
    quoted = quoted_names((name for group in groups for name in group), NAME_WIDTH)
    return first_few([f"{{{some_names(group, quoted)}}}" for group in groups], _MOST_NAMED)


def split_dates(dates: np.ndarray, period: str) -> tuple[list[str], list[np.ndarray]]:
    """The name and the rows of each period that has any, earliest first."""
    match = _PERIOD.fullmatch(period) if isinstance(period, str) else None
    if not match:
        raise ValueError(
            f"period {period!r} is unknown. Choose from: {', '.join(_UNITS)}, "
            "or several of one, such as '5 years'."
        )
    unit, length = _UNITS[match[2].lower()]
    length *= int(match[1] or 1)
    origin = np.datetime64(_ORIGINS[unit])
    numbers = (dates.astype(origin.dtype) - origin).astype(np.int64) // length
    order = np.argsort(numbers, kind="stable")
    present, first_rows = np.unique(numbers[order], return_index=True)
    step = np.ones((), (origin - origin).dtype)  # one day, month or year
    starts, span = origin + present * length * step, (length - 1) * step
    names = [f"{start} to {start + span}" if length > 1 else str(start) for start in starts]
    return names, np.split(order, first_rows[1:])
