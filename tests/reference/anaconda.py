"""ANACONDA as its poster lists it: recursive, in float64, and testing every interval.

Rounds count from 0. What the listing leaves open is settled so:

- An interval holds played rounds only, so line 10, which follows t ← t + 1, ends at t − 1.
- Lines 5 to 10 run in the order printed. So a replay of length m plays m + 1 rounds, may start in
  the round in which its parent expires, and returns at once if the good set has just emptied.
- No active set is ever empty when line 4 is reached: each contains the good set.
- No arm eliminates itself, and a tie is half a win.
"""

import math
from typing import NamedTuple

import numpy as np


class Round(NamedTuple):
    episode: int
    replay_start: int  # -1 outside a replay
    replay_length: int  # 0 outside a replay
    depth: int  # how many replays are on the stack
    active: np.ndarray  # bool[K]
    good: np.ndarray  # bool[K], after the round


class Anaconda:
    """`draws[t, i]` is the uniform behind B_{t,m} for m = 2^(i+1).

    `duel(t, active)` returns the two arms and the first one's score.
    """

    def __init__(self, n_arms, horizon, c, replay_rate, draws, duel):
        self.n_arms, self.horizon, self.c = n_arms, horizon, c
        self.replay_rate, self.draws, self.duel = replay_rate, draws, duel
        self.lengths = 2 ** np.arange(1, math.ceil(math.log2(horizon)) + 1)
        self.sums = np.zeros((n_arms, n_arms, horizon))  # [a', a, s1]: Σ δ̂(a', a) over [s1, t]
        self.sums[np.eye(n_arms, dtype=bool)] = -np.inf
        self.meets_rule = np.zeros((n_arms, horizon), bool)  # [a, s1]: (2) holds for a played s2
        self.thresholds = self.threshold(np.arange(horizon))
        self.rounds = []

    def run(self):
        """Algorithm 1."""
        self.t, self.episode = 0, -1
        while self.t < self.horizon:
            self.episode += 1
            self.episode_start = self.t
            self.good = np.ones(self.n_arms, bool)
            self.draw_schedule()
            self.condalet(self.t, self.horizon - self.t, depth=0)
        return self.rounds

    def condalet(self, t0, m0, depth):
        """Algorithm 2."""
        active = np.ones(self.n_arms, bool)
        while self.t < self.horizon and self.t <= t0 + m0 and self.good.any():
            self.play(active, t0)
            self.good = self.good & ~self.eliminated(self.episode_start)
            replay = (t0, m0) if depth else (-1, 0)
            self.rounds.append(Round(self.episode, *replay, depth, active, self.good))
            local = active
            self.t += 1
            if m := self.longest_replay.get(self.t):
                self.condalet(self.t, m, depth + 1)
            active = local & ~self.eliminated(t0)

    def draw_schedule(self):
        """Lines 6 and 7 of Algorithm 1. For each round s, it keeps the largest m with B = 1."""
        s = np.arange(self.episode_start + 1, self.horizon)
        chances = self.replay_rate / np.sqrt(self.lengths * (s[:, None] - self.episode_start))
        longest = (self.lengths * (self.draws[s] < chances)).max(axis=1)
        self.longest_replay = dict(zip(s.tolist(), longest.tolist(), strict=True))

    def eliminated(self, since):
        return self.meets_rule[:, since : self.t].any(axis=1)

    def threshold(self, spans):
        k = self.n_arms
        return self.c * math.log(self.horizon) * k * np.sqrt(np.maximum(spans, k**2))

    def play(self, active, t0):
        t, start = self.t, self.episode_start
        first, second, score = self.duel(t, active)
        self.sums[..., start : t + 1] -= 0.5  # (1)
        self.sums[first, second, start : t + 1] += np.count_nonzero(active) ** 2 * score
        largest = self.sums[..., start:t].max(axis=0)
        self.meets_rule[:, start:t] |= largest > self.thresholds[t - start : 0 : -1]  # (2)
