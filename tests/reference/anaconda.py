"""ANACONDA as its paper lists it: recursive, in float64, and testing every interval.

Rounds count from 0. What the listing leaves open is settled so:

- Line 5 counts the round just played, as on the poster. `LateLine5` has the paper's [t_ℓ, t).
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

    def __init__(self, n_arms, horizon, c, replay_rate, draws, duel, min_length=None):
        self.min_length = min_length or n_arms**2
        self.n_arms, self.horizon, self.c = n_arms, horizon, c
        self.replay_rate, self.draws, self.duel = replay_rate, draws, duel
        self.lengths = 2 ** np.arange(1, math.ceil(math.log2(horizon)) + 1)
        self.sums = np.zeros((n_arms, n_arms, horizon))  # [a', a, s1]: Σ δ̂(a', a) over [s1, t]
        self.sums[np.eye(n_arms, dtype=bool)] = -np.inf
        self.meets_rule = np.zeros((n_arms, horizon), bool)  # [a, s1]: (2) holds for a played s2
        self.thresholds = self.threshold(np.arange(horizon))
        self.rounds = []
        self.evidence = {}  # (t, a', a): every s1 for which [s1, t] meets the rule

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
            self.good = self.good & ~self.line_5()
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

    def line_5(self):
        return self.eliminated(self.episode_start)

    def eliminated(self, since):
        return self.meets_rule[:, since : self.t].any(axis=1)

    def threshold(self, spans):
        k = self.n_arms
        return self.c * math.log(self.horizon) * k * np.sqrt(np.maximum(spans, self.min_length))

    def play(self, active, t0):
        t, start = self.t, self.episode_start
        first, second, score = self.duel(t, active)
        self.sums[..., start : t + 1] -= 0.5  # (1)
        self.sums[first, second, start : t + 1] += np.count_nonzero(active) ** 2 * score
        self.note(self.sums[..., start:t] > self.thresholds[t - start : 0 : -1])  # (2)

    def note(self, meets):
        """`meets[a', a, s1 − t_ℓ]` tells whether the rule holds on [s1, t]."""
        self.meets_rule[:, self.episode_start : self.t] |= meets.any(axis=0)
        for rival, arm in np.argwhere(meets.any(axis=2)):
            starts = self.episode_start + np.flatnonzero(meets[rival, arm])
            self.evidence[self.t, rival, arm] = starts


class LateLine5(Anaconda):
    """The paper's line 5 to the letter: its intervals end before the round just played."""

    def play(self, active, t0):
        self.before_this_round = self.eliminated(self.episode_start)
        super().play(active, t0)

    def line_5(self):
        return self.before_this_round


class NetWins(Anaconda):
    """Our rule on actual duels, in the paper's episodes and replays."""

    def __init__(self, *args, min_length=None):
        super().__init__(*args, min_length=min_length or 1)
        self.wins = np.zeros_like(self.sums)  # [a', a, s1]: how often a' beat a in [s1, t]

    def play(self, active, t0):
        t, start = self.t, self.episode_start
        first, second, score = self.duel(t, active)
        if first != second and score != 0.5:
            winner, loser = (first, second) if score == 1 else (second, first)
            self.wins[winner, loser, start : t + 1] += 1
        wins = self.wins[..., start:t]
        losses = wins.transpose(1, 0, 2)
        n_duels = np.maximum(wins + losses, self.min_length)
        self.note(wins - losses > np.sqrt(self.c * math.log(self.horizon) * n_duels))
