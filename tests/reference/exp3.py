"""DEX3.P, DEX3.S and Dueling-EXP3 in plain float64 NumPy.

Each takes a history of (first arm, second arm, first arm's score), and yields the probabilities
after every duel.
"""

import numpy as np
from scipy.special import softmax


def dex3p(history, k, horizon):
    beta = np.sqrt(np.log(k) / (k * horizon))
    eta, gamma = 0.95 * beta, 1.05 * np.sqrt(k * np.log(k) / horizon)
    gains, p = np.zeros((2, k)), np.full((2, k), 1 / k)
    for first, second, score in history:
        gains += beta / p
        gains[0, first] += score / p[0, first]
        gains[1, second] += (1 - score) / p[1, second]
        p = (1 - gamma) * softmax(eta * gains, axis=1) + gamma / k
        yield p


def dex3s(history, k, horizon, phases):
    gamma = np.sqrt(k * (phases * np.log(k * horizon) + np.e) / ((np.e - 1) * horizon))
    weights, p = np.full((2, k), 1 / k), np.full((2, k), 1 / k)
    for first, second, score in history:
        for side, arm, reward in [(0, first, score), (1, second, 1 - score)]:
            share = np.e / horizon / k * weights[side].sum()
            weights[side, arm] *= np.exp(gamma / k * reward / p[side, arm])
            weights[side] += share
            weights[side] /= weights[side].sum()
        p = (1 - gamma) * weights + gamma / k
        yield p


def dueling_exp3(history, k, horizon, switches=0):
    cost = (switches + 1) * np.log(k)
    if switches:
        cost += switches * np.log(np.e * horizon / switches)
    eta = (cost / (horizon * np.sqrt(k))) ** (2 / 3)
    gamma = np.sqrt(eta * k)
    weights, p = np.full(k, 1 / k), np.full(k, 1 / k)
    for first, second, score in history:
        weights[first] *= np.exp(eta * score / (k * p[first] * p[second]))
        weights += switches / horizon / k
        weights /= weights.sum()
        p = (1 - gamma) * weights + gamma / k
        yield p
