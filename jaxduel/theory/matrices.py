"""Properties of a preference matrix. The lead of arm a over arm b is δ(a, b) = P[a, b] − ½."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxduel.core.matrices import ROUNDING, preference_matrices, preference_matrix


def satisfies_sst(p: Any) -> bool:
    """Whether strong stochastic transitivity holds: δ(a, c) ≥ max(δ(a, b), δ(b, c)).

    With δ = P − ½, it tests every three arms in which a beats b and b beats c, to within 2×10⁻⁶.
    `p` is one `[K, K]` matrix, or `[n, K, K]`, all of which must satisfy it.
    """
    return _holds(p, lambda ab, bc, ac: ac >= np.maximum(ab, bc) - ROUNDING)


def satisfies_sti(p: Any) -> bool:
    """Whether the stochastic triangle inequality holds: δ(a, c) ≤ δ(a, b) + δ(b, c).

    With δ = P − ½, it tests every three arms in which a beats b and b beats c, to within 2×10⁻⁶.
    `p` is one `[K, K]` matrix, or `[n, K, K]`, all of which must satisfy it.
    """
    return _holds(p, lambda ab, bc, ac: ac <= ab + bc + ROUNDING)


def _holds(p: Any, rule: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> bool:
    is_many = np.ndim(p[0]) == 2 if isinstance(p, list | tuple) and p else np.ndim(p) == 3
    leads = (preference_matrices(p, "matrix") if is_many else preference_matrix(p)[None]) - 0.5
    for b in range(leads.shape[-1]):
        ab, bc = leads[:, :, b, None], leads[:, None, b, :]
        if np.any((ab > ROUNDING) & (bc > ROUNDING) & ~rule(ab, bc, leads)):
            return False
    return True


def von_neumann_winner(p: Any) -> np.ndarray:
    """The `[K]` weights of a mixture of arms that beats or ties every arm of the matrix `p`.

    A Condorcet winner has all the weight. If there are many such mixtures, it returns one.
    """
    from scipy.optimize import linprog

    leads = preference_matrix(p) - 0.5
    zeros = np.zeros(len(leads))
    # The game is symmetric, so its value is 0, and any feasible point solves it.
    scaled = leads / (np.abs(leads).max() or 1)
    solution = linprog(zeros, A_ub=-scaled.T, b_ub=zeros, A_eq=[zeros + 1], b_eq=[1])
    weights = np.maximum(solution.x, 0)
    return weights / weights.sum()
