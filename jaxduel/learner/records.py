"""What a learner keeps of its asks and tells. Its policy's state follows from these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core.contract import Spec

FROM_A_LOG = -1


class Rounds(NamedTuple):
    """n rounds, in the order that the policy learnt them."""

    ids: np.ndarray  # int32[n] of the queries, or `FROM_A_LOG`
    in_turn: np.ndarray  # bool[n]: answered in the round of its ask, and so not absorbed
    arms: np.ndarray  # int32[n, q]
    ranks: np.ndarray  # int32[n, q]
    features: Any  # [n, K, d] on fresh arms, or None


class Asks(NamedTuple):
    """n queries that await their answers."""

    ids: np.ndarray  # int32[n]
    rounds: np.ndarray  # int32[n] in which each was asked
    arms: np.ndarray  # int32[n, q]
    features: Any  # [n, K, d] on fresh arms, or None


def no_rounds(spec: Spec) -> Rounds:
    ids, _, slots, features = no_asks(spec)
    return Rounds(ids, np.zeros(0, bool), slots, slots, features)


def no_asks(spec: Spec) -> Asks:
    numbers, slots = np.zeros(0, np.int32), np.zeros((0, spec.subset_size), np.int32)
    features = None if spec.fixed_arms else np.zeros((0, spec.n_arms, spec.dim or 0), np.float32)
    return Asks(numbers, numbers, slots, features)


def joined(tables: Sequence[Any]) -> Any:
    """Several `Rounds`, or several `Asks`, as one."""
    columns = zip(*tables, strict=True)
    return tables[0]._make(None if parts[0] is None else np.concatenate(parts) for parts in columns)


def rows(table: Any, which: Any) -> Any:
    return table._make(None if column is None else column[which] for column in table)
