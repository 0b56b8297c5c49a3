"""Fixed Share over discounted logistic MLEs, in plain float64 NumPy."""

import numpy as np
from scipy.special import expit


class AdaptiveLogistic:
    """Keeps every duel, and refits every expert after each."""

    def __init__(self, dim, discounts, share, ridge=1.0):
        self.discounts, self.share, self.prior = np.array(discounts), share, ridge * np.eye(dim)
        self.z, self.y = np.zeros((0, dim)), np.zeros(0)
        self.thetas = np.zeros((len(discounts), dim))
        self.weights = np.full(len(discounts), 1 / len(discounts))

    def add(self, z, first_score):
        p = expit(self.thetas @ z)
        weights = self.weights * p**first_score * (1 - p) ** (1 - first_score)
        self.weights = (1 - self.share) * weights / weights.sum() + self.share / len(weights)
        self.z, self.y = np.vstack([self.z, z]), np.append(self.y, first_score)
        for expert, theta in enumerate(self.thetas):
            aged = self.z.T * self._age_weights(expert)
            for _ in range(6):
                p = expit(self.z @ theta)
                hessian = (aged * p * (1 - p)) @ self.z + self.prior
                theta -= np.linalg.solve(hessian, aged @ (p - self.y) + self.prior @ theta)

    def design(self, expert):
        return (self.z.T * self._age_weights(expert)) @ self.z + self.prior

    def _age_weights(self, expert):
        return self.discounts[expert] ** np.arange(len(self.y))[::-1]
