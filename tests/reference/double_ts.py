"""Double Thompson Sampling (Wu and Liu, 2016) in plain float64 NumPy, drawing every Beta."""

import numpy as np
from scipy.special import rel_entr


def select(rng, wins, t, n_duels, alpha=0.51, plus=False):
    """`[n_duels, 2]` independent choices of the duel of round t, which counts from 1."""
    others = ~np.eye(len(wins), dtype=bool)
    duels = wins + wins.T
    divisor = np.maximum(duels, 1)
    radius = np.sqrt(alpha * np.log(t) / divisor)
    upper = np.where(duels > 0, wins / divisor + radius, 2)
    lower = np.where(duels > 0, wins / divisor - radius, 0)
    upper_scores = np.sum((upper >= 0.5) & others, axis=1)
    candidates = upper_scores == upper_scores.max()

    theta = np.triu(rng.beta(wins + 1, wins.T + 1, (n_duels, *wins.shape)), 1)
    theta = np.where(others, theta + np.tril(1 - theta.swapaxes(1, 2), -1), 0.5)
    scores = np.sum(theta > 0.5, axis=2)
    best = scores[:, candidates].max(axis=1, keepdims=True)
    leaders = candidates & (scores == best)
    if plus:
        divergences = rel_entr(theta, 0.5) + rel_entr(1 - theta, 0.5)
        regrets = best[:, None] - (scores[:, :, None] + scores[:, None]) / 2
        costs = np.sum(regrets / np.where(others, divergences, np.inf), axis=2)
        costs[~leaders] = np.inf
        leaders = costs == costs.min(axis=1, keepdims=True)
    first = np.argmax(leaders * rng.random(leaders.shape), axis=1)

    draws = np.where(others[first], rng.beta(wins.T[first] + 1, wins[first] + 1), 0.5)
    second = np.argmax(np.where(lower.T[first] <= 0.5, draws, -1), axis=1)
    return np.stack([first, second], axis=1)
