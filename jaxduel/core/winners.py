"""Which arm of a preference matrix is best, and how far the others fall short."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxduel.core.matrices import array_module


def check_has_winner(
    winner: str, p: np.ndarray, name: str = "p", arm_names: Sequence[str] | None = None
) -> None:
    """Only a Condorcet winner can be lacking. The error names the arm that comes nearest."""
    p = _in_run_precision(p)
    fails_to_beat = (p <= 0.5) & ~np.eye(len(p), dtype=bool)
    if winner != "condorcet" or not fails_to_beat.any(axis=1).all():
        return
    nearest = int(np.lexsort((-p.min(axis=1), fails_to_beat.sum(axis=1)))[0])
    rivals = sorted(np.flatnonzero(fails_to_beat[nearest]).tolist(), key=lambda j: p[nearest, j])

    def arm(index: int) -> str:
        return f"arm {index}" if arm_names is None else repr(arm_names[index])

    results = [
        f"{'ties with' if p[nearest, j] == 0.5 else 'loses to'} {arm(j)} ({p[nearest, j]:g})"
        for j in rivals[:3]
    ]
    more = f", and fails to beat {len(rivals) - 3} more" if len(rivals) > 3 else ""
    raise ValueError(
        f"{name} has no Condorcet winner, an arm that beats every other: "
        f"{arm(nearest)} comes nearest, but {', '.join(results)}{more}"
    )


def condorcet_gaps(p: Any) -> Any:
    """`P[w, i] − ½` for the Condorcet winner w. Without one they are NaN, so the run fails."""
    xp = array_module(p)
    wins = _n_beaten(p) == p.shape[-1] - 1
    gaps = xp.where(wins[..., None], p - 0.5, 0).sum(axis=-2)
    return xp.where(wins.any(axis=-1, keepdims=True), gaps, xp.nan)


def borda_gaps(p: Any) -> Any:
    """An arm's Borda score is its chance to beat another arm that is drawn uniformly."""
    return _behind_best((p - 0.5).sum(axis=-1) / (p.shape[-1] - 1))


def copeland_gaps(p: Any) -> Any:
    """An arm's Copeland score is the share of the other arms that it beats; a tie is no win."""
    return _behind_best(_n_beaten(p) / (p.shape[-1] - 1))


def worst_defeats(p: Any) -> Any:
    """max_j P[j, i] − ½: how far arm i, played alone, is from being a von Neumann winner."""
    return p.max(axis=-2) - 0.5


def _behind_best(scores: Any) -> Any:
    return scores.max(axis=-1, keepdims=True) - scores


def _n_beaten(p: Any) -> Any:
    return ((_in_run_precision(p) > 0.5) & ~np.eye(p.shape[-1], dtype=bool)).sum(axis=-1)


def _in_run_precision(p: Any) -> Any:
    """A lead that rounds away in the simulation's float type must count as a tie here too."""
    return p.astype(jax.dtypes.canonicalize_dtype(float))


# Each meaning of the best arm maps `[..., K, K]` matrices to `[..., K]` gaps, in NumPy or JAX. The
# winner's gap is the least.
GAPS = {
    "condorcet": condorcet_gaps,
    "borda": borda_gaps,
    "copeland": copeland_gaps,
    "von_neumann": worst_defeats,
}
