"""Ballots as their voters cast them, which a tally of pairs does not tell."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_BALLOTS_AT_ONCE = 1024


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

    def n_witnesses(self) -> np.ndarray:
        """`[K]` how many voters say anything of each arm."""
        if self.unranked == "last":
            return np.full(self.n_arms, self.n_voters.sum())
        n_voters = np.where(self.lengths > 1, self.n_voters, 0)
        return np.bincount(self.arms, np.repeat(n_voters, self.lengths), self.n_arms)

    def design_effect(self) -> float:
        """About how many pairs it takes to tell as much as one independent duel.

        Among n equal arms, the variance of an arm's wins on a ballot is (n + 1)/3 times that of
        n − 1 independent duels. This is its mean over the pairs that the ballots rank.
        """
        n_pairs = self.n_voters * (self.lengths * (self.lengths - 1.0))
        return float(n_pairs @ (self.lengths + 1) / (3 * n_pairs.sum())) if n_pairs.any() else 1.0

    def gradient_products(self, p: np.ndarray) -> np.ndarray:
        """`[K, K]` Σ g·gᵀ over voters, for the gradient g of one voter's log-loss under `p`."""
        leads, total = (p - 0.5).sum(axis=1), np.zeros_like(p)
        rows = (np.sqrt(n) * self._gradient(p, leads, *ballot) for *ballot, n in self.ballots())
        while block := list(itertools.islice(rows, _BALLOTS_AT_ONCE)):
            total += np.transpose(block) @ block
        return total

    def _gradient(
        self, p: np.ndarray, leads: np.ndarray, arms: np.ndarray, ranks: np.ndarray
    ) -> np.ndarray:
        """Each arm's expected wins on one ballot, minus its wins. It reads only the rows `arms`."""
        places = np.full(self.n_arms, np.inf)
        places[arms] = ranks
        outcomes = (1 + np.sign(places - ranks[:, None])) / 2
        counted = np.isfinite(places) | (self.unranked == "last")
        errors = (p[arms] - outcomes) * (counted & ((outcomes != 0.5) | (self.ties == "half")))
        gradient = -errors.sum(axis=0)
        if self.unranked == "last" and self.ties == "half":  # the unranked tie with each other
            gradient += leads + (p[arms] - 0.5).sum(axis=0)
        gradient[arms] = errors.sum(axis=1)
        return gradient
