"""A log of duels, as rounds for a policy to absorb."""

import difflib
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxduel.core.contract import Spec
from jaxduel.data.comparisons import ComparisonData
from jaxduel.learner.records import FROM_A_LOG, Rounds
from jaxduel.learner.roster import Roster, checked_features

MAX_DUELS = 10_000_000
_ROW = "(winner, loser) or (first, second, score)"


def rounds_of(log: Any, features: Any, roster: Roster, spec: Spec, *, skip_unknown: bool) -> Rounds:
    """One round for each duel between two different arms."""
    data = log if isinstance(log, ComparisonData) else _from_rows(log)
    places = np.array([roster.places.get(name, -1) for name in data.names], np.int32)
    first, second = places[data.first], places[data.second]
    is_known = (first >= 0) & (second >= 0)
    if not is_known.all() and not (skip_unknown and is_known.any()):
        row = np.argmin(is_known)
        name = data.names[data.first[row] if first[row] < 0 else data.second[row]]
        _refuse_unknown(name, roster, can_skip=bool(is_known.any()))
    order = _row_of_each_duel(data, is_known & (first != second))

    if features is not None:
        sizes = {"rows": len(first), "arms": spec.n_arms, "dim": spec.dim}
        features = checked_features(features, sizes)[order]
    # A query of more than two slots holds a duel by repeating the second arm.
    slots = np.minimum(np.arange(spec.subset_size), 1)
    arms = np.stack([first, second], axis=1)[order][:, slots]
    ranks = np.stack([data.score == 0, data.score == 1], axis=1)[order][:, slots].astype(np.int32)
    ids = np.full(len(order), FROM_A_LOG, np.int32)
    return Rounds(ids, np.zeros(len(order), bool), arms, ranks, features)


def _row_of_each_duel(data: ComparisonData, kept: np.ndarray) -> np.ndarray:
    """A log goes by date, or as written. A tally is shuffled: sorted, it would seem to drift."""
    counts = np.where(kept, data.count, 0)
    if not np.all((counts >= 0) & (counts == np.round(counts))):
        raise ValueError(f"{data.source} has counts that are not whole numbers of duels")
    if (total := counts.sum(dtype=float)) > MAX_DUELS:
        raise ValueError(f"{data.source} has {total:,.0f} duels, past the limit of {MAX_DUELS:,}")
    order = np.repeat(np.arange(len(counts)), counts.astype(int))
    if data.dates is not None:
        return order[np.argsort(data.dates[order], kind="stable")]
    return order if data.kind == "log" else np.random.default_rng(0).permutation(order)


def _from_rows(log: Any) -> ComparisonData:
    is_unread = isinstance(log, str | os.PathLike) or hasattr(log, "columns")
    if is_unread or isinstance(log, Mapping) or not isinstance(log, Iterable):
        hint = "; pass it through jaxduel.data.read first" if is_unread else ""
        raise ValueError(
            f"a log must be comparisons from jaxduel.data.read, or rows of {_ROW}; "
            f"got {type(log).__name__}{hint}"
        )
    places: dict[str, int] = {}
    pairs, scores = [], []
    for i, row in enumerate(log.tolist() if isinstance(log, np.ndarray) else log):
        if isinstance(row, str) or not isinstance(row, Sequence) or len(row) not in (2, 3):
            raise ValueError(f"log[{i}] is {row!r:.80}; it must be {_ROW}")
        score = row[2] if len(row) == 3 else 1
        if not isinstance(score, numbers.Real | np.bool_) or score not in (0, 0.5, 1):
            raise ValueError(f"log[{i}] has the score {score!r:.80}; it must be 1, 0.5 or 0")
        pairs.append([places.setdefault(_text(arm), len(places)) for arm in row[:2]])
        scores.append(score)
    first, second = np.array(pairs, np.int32).reshape(-1, 2).T
    score, count = np.array(scores, float), np.ones(len(scores), int)
    return ComparisonData("log", "the log", list(places), first, second, score, count)


def _text(arm: Any) -> str:
    """An array that holds a score of ½ makes floats of its arms."""
    return str(int(arm) if isinstance(arm, float) and arm.is_integer() else arm)


def _refuse_unknown(name: str, roster: Roster, *, can_skip: bool) -> None:
    nearest = difflib.get_close_matches(name, roster.places, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    way_out = "skip_unknown=True drops its duels." if can_skip else "No duel is between its arms."
    raise ValueError(f"the log's {name!r:.80} is not one of this Learner's arms.{hint} {way_out}")
