"""Ballots as their voters cast them, which a tally of pairs does not tell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Rankings(NamedTuple):
    """V distinct ballots over K arms, laid end to end, and the rules by which they are counted."""

    n_arms: int
    arms: np.ndarray  # [N] the arms that each ballot ranks
    ranks: np.ndarray  # [N] their places on it; the least is the best, and equals tie
    lengths: np.ndarray  # [V] how many arms each ballot ranks
    n_voters: np.ndarray  # [V] how many cast it
    unranked: str  # these two are the options of `read`
    ties: str

    def ballots(self) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """The arms, the ranks and the number of voters of each ballot."""
        ends = np.cumsum(self.lengths)
        for start, end, n_voters in zip(ends - self.lengths, ends, self.n_voters, strict=True):
            yield self.arms[start:end], self.ranks[start:end], n_voters

    def votes(self) -> tuple[np.ndarray, np.ndarray]:
        """`[K, K]` voters who prefer the row to the column, and who rank them level."""
        wins = np.zeros((self.n_arms,) * 2, np.int64)
        both = np.zeros_like(wins)  # voters who rank both
        for arms, ranks, n_voters in self.ballots():
            wins[arms[:, None], arms] += n_voters * (ranks[:, None] < ranks)
            both[arms[:, None], arms] += n_voters
        if self.unranked == "ignore":
            return wins, both - wins - wins.T
        wins += np.diag(both)[:, None] - both
        return wins, self.n_voters.sum() - wins - wins.T
