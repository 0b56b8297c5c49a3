"""The von Neumann winner of a preference matrix."""

from typing import Any

import numpy as np

from jaxduel.core.matrices import preference_matrix


def von_neumann_winner(p: Any) -> np.ndarray:
    """The `[K]` weights of a mixture of arms that beats or ties every arm.

    A Condorcet winner has all the weight. If there are many such mixtures, it returns one.

    Args:
        p: A `[K, K]` preference matrix.
    """
    from scipy.optimize import linprog

    leads = preference_matrix(p) - 0.5
    zeros = np.zeros(len(leads))
    # The game is symmetric, so its value is 0, and any feasible point solves it.
    scaled = leads / (np.abs(leads).max() or 1)
    solution = linprog(zeros, A_ub=-scaled.T, b_ub=zeros, A_eq=[zeros + 1], b_eq=[1])
    weights = np.maximum(solution.x, 0)
    return weights / weights.sum()
