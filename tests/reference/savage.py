"""SAVAGE (Urvoy et al., 2013) with a plain set of pairs, all tested after every duel."""

from itertools import combinations

import numpy as np

from tests.reference.confidence import Record


class SAVAGE(Record):
    def __init__(self, n_arms, horizon, delta=None, winner="condorcet"):
        super().__init__(n_arms)
        self.level = np.log(n_arms * (n_arms - 1) * horizon / (delta or 1 / horizon)) / 2
        self.winner = winner
        self.explored = set(combinations(range(n_arms), 2))

    def allowed(self):
        """The duels that it may play next, the lower arm first."""
        if not self.explored:
            return {(i, i) for i in np.flatnonzero(self.optimistic == self.optimistic.max())}
        duels = self.wins + self.wins.T
        fewest = min(duels[pair] for pair in self.explored)
        return {pair for pair in self.explored if duels[pair] == fewest}

    def update(self, first, second, first_score):
        self.add(first, second, first_score)
        lower, upper = self.bounds(self.level)
        self.optimistic = np.sum(upper > 0.5, axis=1)
        most_sure_wins = np.sum(lower > 0.5, axis=1).max()
        if self.winner == "condorcet":
            independent = np.minimum.outer(self.optimistic, self.optimistic) < self.n_arms - 1
        else:
            are_both_out = np.maximum.outer(self.optimistic, self.optimistic) < most_sure_wins
            independent = (lower > 0.5) | (upper < 0.5) | are_both_out
        self.explored = {pair for pair in self.explored if not independent[pair]}
