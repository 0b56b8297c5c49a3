"""METASWIFT as `jaxduel.policies.MetaSwift` states it: recursive, and testing every interval."""

import math

import numpy as np

from tests.reference.anaconda import Anaconda


class MetaSwift(Anaconda):
    """ANACONDA's episodes and replays, around another round.

    `duel(t, active)` gives the opponent and the candidate's score. The first arm that it returns
    counts only in the first round of an episode, as the draw of a candidate.
    """

    def __init__(self, n_arms, *args, min_length=None):
        super().__init__(n_arms, *args, min_length=min_length or n_arms)
        self.deficits = np.zeros((self.n_arms, self.horizon))  # [a, s1]: Σ δ̂(candidate, a)
        self.leads = np.zeros((self.n_arms, self.horizon))  # [a, s1]: Σ δ̂(a, candidate)
        self.candidates = []

    def threshold(self, spans):
        k = self.n_arms
        return self.c * math.log(self.horizon) * np.sqrt(k * np.maximum(spans, self.min_length))

    def play(self, active, t0):
        t, start = self.t, self.episode_start
        drawn, opponent, score = self.duel(t, active)
        if t == start:
            self.candidate = drawn
        self.candidates.append(self.candidate)
        self.deficits[:, start : t + 1] -= 0.5
        self.leads[:, start : t + 1] -= 0.5
        if opponent != self.candidate:
            weight = np.count_nonzero(active)
            self.deficits[opponent, start : t + 1] += weight * score
            self.leads[opponent, start : t + 1] += weight * (1 - score)
        self.meets_rule[:, start:t] |= (
            self.deficits[:, start:t] > self.thresholds[t - start : 0 : -1]
        )
        if (self.leads[opponent, t0:t] > self.thresholds[t - t0 : 0 : -1]).any():
            self.candidate = opponent
