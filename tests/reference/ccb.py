"""CCB (Zoghi et al., 2015) with plain sets, and every step taken in every round."""

from collections import Counter

import numpy as np

from tests.reference.confidence import Record, challengers


class CCB(Record):
    def __init__(self, n_arms, alpha=0.51):
        super().__init__(n_arms)
        self.alpha = alpha
        self.events = Counter()
        self.reset()

    def reset(self):
        self.best = set(range(self.n_arms))
        self.shortlists = [set() for _ in range(self.n_arms)]
        self.max_losses = self.n_arms

    def revise(self, t, choose):
        """`choose(i, size)` makes the random choice of the members of Bⁱ that stay."""
        arms = range(self.n_arms)
        self.lower, self.upper = self.bounds(self.alpha * np.log(t))
        optimistic = np.sum(self.upper >= 0.5, axis=1) - 1
        pessimistic = np.sum(self.lower >= 0.5, axis=1) - 1
        self.candidates = set(np.flatnonzero(optimistic == optimistic.max()).tolist())

        if any(self.lower[i, j] > 0.5 for i in arms for j in self.shortlists[i]):
            self.events["disproven"] += 1
            self.reset()

        for i in sorted(self.best):
            if optimistic[i] < pessimistic.max():
                self.best.remove(i)
                if len(self.shortlists[i]) != self.max_losses + 1:
                    self.shortlists[i] = {k for k in arms if self.upper[i, k] < 0.5}
        if not self.best:
            self.events["emptied"] += 1
            self.reset()

        winners = [i for i in self.candidates if optimistic[i] == pessimistic[i]]
        for i in winners:
            self.best.add(i)
            self.shortlists[i] = set()
            self.max_losses = self.n_arms - 1 - optimistic[i]
        for j in arms if winners else ():
            if len(self.shortlists[j]) < self.max_losses + 1:
                self.shortlists[j] = set()
            elif len(self.shortlists[j]) > self.max_losses + 1:
                self.events["thinned"] += 1
                kept = choose(j, self.max_losses + 1)
                assert kept < self.shortlists[j]
                assert len(kept) == self.max_losses + 1
                self.shortlists[j] = kept

    def chances(self):
        """`[K, K]` the chance of each duel."""
        arms = range(self.n_arms)
        chances = np.zeros((self.n_arms, self.n_arms))
        favoured = (self.best & self.candidates) or self.candidates
        for c in self.candidates:
            as_champion = 1 / 3 / len(self.candidates) + 2 / 3 * (c in favoured) / len(favoured)
            anyone = [j for j in arms if self.lower[j, c] <= 0.5]
            for among in (anyone, [j for j in anyone if j in self.shortlists[c]] or anyone):
                tied = challengers(self.upper, c, among)
                chances[c, tied] += as_champion / 2 / len(tied)
        open_pairs = [
            (i, j)
            for i in arms
            for j in self.shortlists[i]
            if self.lower[i, j] <= 0.5 <= self.upper[i, j]
        ]
        if open_pairs:
            self.events["open pairs"] += 1
            chances *= 3 / 4
            for pair in open_pairs:
                chances[pair] += 1 / 4 / len(open_pairs)
        return chances
