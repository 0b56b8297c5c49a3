"""Queries as a user sees them, their answers, and the queries that still await one."""

import dataclasses
import secrets
from collections.abc import Iterator, Set
from typing import Any, NamedTuple

import numpy as np

from jaxduel.core import checks
from jaxduel.learner import history
from jaxduel.learner.arms import Arms, Name
from jaxduel.learner.history import Asks


@dataclasses.dataclass(frozen=True)
class Query:
    """The arms to compare. It unpacks as they do: `first, second = learner.ask()`.

    Attributes:
        id: A random whole number below 2⁵³, so that no two histories issue the same one.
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
    """One round of a learner's history.

    Attributes:
        id: The id of the query, or None for a duel from a log.
        arms: The names of the query's arms.
        ranks: For each of them, the number of arms ahead of it, up to `n_ranked`.
    """

    id: int | None
    arms: tuple[Name, ...]
    ranks: tuple[int, ...]


def ranks_of(query: Query, outcome: Any, n_ranked: int, arms: Arms) -> np.ndarray:
    """`int32[q]`, from a winner, a set of arms that tie, or a list of either, best first."""
    asked = dict.fromkeys(map(str, query.arms))
    listed = outcome.tolist() if isinstance(outcome, np.ndarray) else outcome
    places: dict[str, int] = {}
    for level in listed if isinstance(listed, list | tuple) else [listed]:
        place = len(places)
        for arm in level if isinstance(level, Set) else [level]:
            name = str(arms.names[found]) if (found := arms.find(arm)) >= 0 else None
            if name is None or name not in asked:
                hint = "; for a tie, pass tie=True" * (str(arm).lower() in ("tie", "draw"))
                raise ValueError(
                    f"{arm!r:.80} was not asked: query {query.id} is {query.arms}{hint}"
                )
            if name in places:
                raise ValueError(f"{arm!r} is in the answer twice")
            places[name] = place

    # An answer that ranks too few arms would invent ties, and one that ranks too many be cut short.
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
    # A model learns only that the first `n_ranked` arms beat those below them.
    if (n_ahead := ranks.max()) > n_ranked:
        raise ValueError(
            f"the answer's tie puts {n_ahead} arms ahead of the rest, and only the best "
            f"n_ranked={n_ranked} would count as ahead; break the tie, or make the Learner with "
            f"n_ranked={n_ahead}"
        )
    return np.minimum(ranks, n_ranked)


class Outstanding:
    """The queries that await their answers. `n_asks` counts all that were asked so far."""

    def __init__(self, arms: Arms, asks: Asks, n_asks: int) -> None:
        self._arms, self.n_asks = arms, n_asks
        self._no_asks = history.rows(asks, slice(0))
        ids = asks.ids.tolist()
        self._rows = {query_id: history.rows(asks, [i]) for i, query_id in enumerate(ids)}

    def __len__(self) -> int:
        return len(self._rows)

    def queries(self) -> tuple[Query, ...]:
        """Oldest first."""
        return tuple(map(self._query, self._rows))

    def table(self) -> Asks:
        return history.joined([self._no_asks, *self._rows.values()])

    def row(self, query: Query) -> Asks:
        return self._rows[query.id]

    def add(self, t: int, arms: np.ndarray, fresh: Any) -> Query:
        query_id = history.FIRST_ID + secrets.randbelow(history.ID_LIMIT - history.FIRST_ID)
        number, asked_in = np.array([[self.n_asks], [t]], np.int32)
        features = None if fresh is None else fresh[None]
        self._rows[query_id] = Asks(np.array([query_id]), number, asked_in, arms[None], features)
        self.n_asks += 1
        return self._query(query_id)

    def remove(self, query: Query) -> None:
        del self._rows[query.id]

    def find(self, verb: str, given: Query | int | str | None) -> Query:
        """The query that a user means to `verb`: the one given, or else the only one."""
        if given is None:
            if len(self) == 1:
                return self.queries()[0]
            if not self:
                raise ValueError(f"there is nothing to {verb}: no query is outstanding; ask first")
            raise ValueError(f"{len(self):,} queries are outstanding; say which, with query=")
        query_id = given.id if isinstance(given, Query) else given
        if isinstance(query_id, str) and query_id.isdecimal():  # as a web form returns it
            query_id = int(query_id)
        checks.check_integer("a query's id", query_id, at_least=0, at_most=history.ID_LIMIT - 1)
        if (query_id := int(query_id)) not in self._rows:
            raise ValueError(
                f"query {query_id} is not outstanding: it has been told or withdrawn, or this "
                "Learner never asked it, as when it was asked after the last save; ask again"
            )
        query = self._query(query_id)
        if isinstance(given, Query) and given != query:
            raise ValueError(f"{given} is another learner's: query {query_id} here is {query.arms}")
        return query

    def _query(self, query_id: int) -> Query:
        return Query(query_id, self._arms.named(self._rows[query_id].arms[0]))
