"""A query as a user sees it, and their answer as a policy does."""

import dataclasses
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

import numpy as np

from jaxduel.learner.roster import Name


@dataclasses.dataclass(frozen=True)
class Query:
    """The arms to compare. It unpacks as they do: `first, second = learner.ask()`.

    Attributes:
        id: The number of asks before this one.
        arms: `subset_size` names. A policy that wants fewer arms repeats one.
    """

    id: int
    arms: tuple[Name, ...]

    @property
    def is_self_duel(self) -> bool:
        """Whether it holds one arm only, so that nobody need be asked."""
        return len(set(self.arms)) == 1

    def __iter__(self) -> Iterator[Name]:
        return iter(self.arms)

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, slot: int) -> Name:
        return self.arms[slot]


class Answer(NamedTuple):
    """One round of a learner's history."""

    id: int | None  # of the query; None for a duel from a log
    arms: tuple[Name, ...]
    ranks: tuple[int, ...]  # for each slot, the number of arms ahead of it, up to `n_ranked`


def ranks_of(query: Query, outcome: Any, n_ranked: int) -> np.ndarray:
    """`int32[q]`, from a winner, a set of arms that tie, or a list of either, best first."""
    asked = dict.fromkeys(map(str, query.arms))
    listed = outcome.tolist() if isinstance(outcome, np.ndarray) else outcome
    places: dict[str, int] = {}
    for level in listed if isinstance(listed, list | tuple) else [listed]:
        place = len(places)
        for arm in level if isinstance(level, Set) else [level]:
            if str(arm) not in asked:
                hint = "; for a tie, pass tie=True" * (str(arm).lower() in ("tie", "draw"))
                raise ValueError(
                    f"{arm!r:.80} was not asked: query {query.id} is {query.arms}{hint}"
                )
            if str(arm) in places:
                raise ValueError(f"{arm!r} is in the answer twice")
            places[str(arm)] = place

    # Contract ranks would turn both of these into ties, or drop what was said.
    n_needed = max(1, min(n_ranked, len(asked) - 1))
    if len(places) < n_needed:
        raise ValueError(
            f"with n_ranked={n_ranked}, the answer must name the best {n_needed} of {query.arms}, "
            f"and it names {len(places)}"
        )
    ranks = np.array([places.get(str(arm), len(places)) for arm in query.arms], np.int32)
    if len(set(ranks[ranks >= n_ranked])) > 1:
        raise ValueError(
            f"the answer ranks more than the best n_ranked={n_ranked}; name only those, "
            "or make the Learner with a larger n_ranked"
        )
    # A model pits only the first `n_ranked` arms against those below them.
    if (n_ahead := ranks.max()) > n_ranked:
        raise ValueError(
            f"the answer's tie puts {n_ahead} arms ahead of the rest, and only the best "
            f"n_ranked={n_ranked} would count as ahead; break the tie, or make the Learner with "
            f"n_ranked={n_ahead}"
        )
    return np.minimum(ranks, n_ranked)
