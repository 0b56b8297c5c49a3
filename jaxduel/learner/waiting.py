"""The queries that await their answers."""

from typing import Any

import numpy as np

from jaxduel.core import checks
from jaxduel.learner import records
from jaxduel.learner.queries import Query
from jaxduel.learner.records import Asks
from jaxduel.learner.roster import Roster


class Waiting:
    """`n_asks` counts the told and the withdrawn too, so it is the id of the next query."""

    def __init__(self, roster: Roster, asks: Asks, n_asks: int) -> None:
        self._roster, self.n_asks = roster, n_asks
        self._no_asks = records.rows(asks, slice(0))
        ids = asks.ids.tolist()
        self._rows = {query_id: records.rows(asks, [i]) for i, query_id in enumerate(ids)}

    def __len__(self) -> int:
        return len(self._rows)

    def queries(self) -> tuple[Query, ...]:
        """Oldest first."""
        return tuple(map(self._query, self._rows))

    def table(self) -> Asks:
        return records.joined([self._no_asks, *self._rows.values()])

    def row(self, query: Query) -> Asks:
        return self._rows[query.id]

    def add(self, t: int, arms: np.ndarray, fresh: Any) -> Query:
        query_id = self.n_asks
        ids, rounds = np.array([[query_id], [t]], np.int32)
        self._rows[query_id] = Asks(ids, rounds, arms[None], None if fresh is None else fresh[None])
        self.n_asks += 1
        return self._query(query_id)

    def remove(self, query: Query) -> None:
        del self._rows[query.id]

    def find(self, verb: str, given: Query | int | None) -> Query:
        """The query that a user means to `verb`: the one given, or else the only one."""
        if given is None:
            if len(self) == 1:
                return self.queries()[0]
            if not self:
                raise ValueError(f"there is nothing to {verb}: no query is outstanding; ask first")
            raise ValueError(f"{len(self):,} queries are outstanding; say which, with query=")
        query_id = given.id if isinstance(given, Query) else given
        checks.check_integer("a query's id", query_id, at_least=0)
        if (query_id := int(query_id)) not in self._rows:
            fate = "has been told or withdrawn" if query_id < self.n_asks else "was never asked"
            raise ValueError(f"query {query_id} {fate}")
        query = self._query(query_id)
        if isinstance(given, Query) and given != query:
            raise ValueError(f"{given} is another learner's: query {query_id} here is {query.arms}")
        return query

    def _query(self, query_id: int) -> Query:
        return Query(query_id, self._roster.named(self._rows[query_id].arms[0]))
