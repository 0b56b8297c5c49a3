"""Square tables of wins and ties, as rows of outcomes."""

import numpy as np

from jaxduel.data.comparisons import ComparisonData


def from_win_table(
    kind: str,
    source: str,
    names: list[str],
    wins: np.ndarray,
    ties: np.ndarray,
    n_voters: int | None = None,
) -> ComparisonData:
    """`wins[i, j]` counts the wins of i over j. `ties` is symmetric. Diagonals are not read."""
    won, tied = np.nonzero(wins * ~np.eye(len(names), dtype=bool)), np.nonzero(np.triu(ties, 1))
    first, second = np.concatenate([won, tied], axis=1, dtype=np.int32)
    score = np.repeat([1.0, 0.5], [len(won[0]), len(tied[0])])
    count = np.concatenate([wins[won], ties[tied]]).astype(np.int64)
    return ComparisonData(kind, source, names, first, second, score, count, n_voters=n_voters)
