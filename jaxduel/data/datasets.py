"""What `read` returns: comparisons between named arms, a matrix, or documents by query."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from jaxduel.core.contract import Environment
from jaxduel.core.messages import Option, OptionError
from jaxduel.data.conversion import require_winner
from jaxduel.data.inspection import Inspection, query_facts
from jaxduel.data.pairwise import PairwiseData
from jaxduel.data.rankings import Rankings
from jaxduel.data.tally import Tally, split_dates
from jaxduel.envs.matrix import Matrix
from jaxduel.envs.queries import Queries


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonData(PairwiseData):
    """Comparisons from a log, counts or ballots, as N rows of an outcome and how often it happened.

    Attributes:
        kind: `"log"`, `"counts"` (a matrix of wins, or rows of tallies) or `"ballots"`.
        source: The file that it came from, as messages name it.
        names: The names of the K arms.
        first: `int32[N]`, each row's first arm, as an index into `names`.
        second: `int32[N]`, the arm that it met. In a log, that may be the same arm.
        score: `[N]`, the first arm's share of the win: 1 where it won, ½ for a tie, 0 where it
            lost, or any fraction between, for a preference that is a probability.
        count: `[N]`, how often the row happened, or its weight, which need not be whole.
        dates: `datetime64[N]`, or `None` if the data has no dates.
        n_voters: The number of voters, or `None` unless the data is ballots.
        left_out: How many rows of the source were not used, by reason.
        date_fault: Why a log's dates, or its times of day, could not be read; or `None`.
    """

    kind: str
    source: str
    names: list[str]
    first: np.ndarray
    second: np.ndarray
    score: np.ndarray
    count: np.ndarray
    dates: np.ndarray | None = None
    n_voters: int | None = None
    left_out: dict[str, int] = field(default_factory=dict, kw_only=True)
    _rankings: Rankings | None = field(default=None, kw_only=True)  # of ballots
    date_fault: ValueError | None = field(default=None, kw_only=True)
    # Dates that are ambiguous may still sort the same way under every reading. This is one.
    _doubtful_dates: np.ndarray | None = field(default=None, kw_only=True)

    @property
    def wins(self) -> np.ndarray:
        """`[K, K]` wins of the row over the column. A tie is ½ each way; the diagonal is 0."""
        return self._tally.wins

    @cached_property
    def matrix(self) -> np.ndarray:
        """`[K, K]` shares of comparisons won; ½ on the diagonal, and where two arms never met."""
        rates = self._tally.rates
        rates.flags.writeable = False
        return rates

    def time_order(self) -> np.ndarray:
        """The indices of the rows, earliest first. Rows at one time, or with none, go as written.

        Raises:
            ValueError: The log has dates or times that leave the order open.
        """
        if self.date_fault and self._doubtful_dates is None:
            advice = ", or ", Option("columns", {"date": None}), " to take the rows as written"
            raise OptionError("the order of the duels is not known: ", self.date_fault, *advice)
        dates = self._doubtful_dates if self.date_fault else self.dates
        return np.arange(len(self.score)) if dates is None else np.argsort(dates, kind="stable")

    def __repr__(self) -> str:
        size = f"{len(self.names):,} arms, {_total(self.count):,} comparisons"
        return f"ComparisonData({self.source!r}: {self.kind}, {size})"

    @cached_property
    def _tally(self) -> Tally:
        return self._tally_of(slice(None), self.source)

    def _tally_of(self, rows: slice | np.ndarray, source: str) -> Tally:
        n_arms, score, count = len(self.names), self.score[rows], self.count[rows].astype(float)
        cells = self.first[rows].astype(np.int64) * n_arms + self.second[rows]
        won, lost = (
            np.bincount(cells, count * share, n_arms**2).reshape(n_arms, n_arms)
            for share in (score, 1 - score)
        )
        wins = won + lost.T
        np.fill_diagonal(wins, 0)
        wins.flags.writeable = False
        return Tally(source, self.names, wins, self._rankings)

    def _other_readings(self) -> Iterator[tuple[Option, Tally]]:
        yield from self._tally.other_readings()
        if (is_tie := self.score == 0.5).any() and not is_tie.all():
            yield Option("ties", "drop"), self._tally_of(~is_tie, self.source)

    def _by_period(self, period: str) -> tuple[list[str], Iterator[Tally]]:
        if self.dates is None and self.date_fault:
            raise OptionError(Option("period"), " needs the dates: ", self.date_fault)
        if self.dates is None:
            cause = f"{self.source} has no dates, which ", Option("period"), " needs"
            advice = "; name their column with ", Option("columns", {"date": ...})
            raise OptionError(*cause, *(advice if self.kind == "log" else ()))
        names, rows = split_dates(self.dates, period)
        return names, map(self._tally_of, rows, (f"{self.source} in {name}" for name in names))

    def _own_facts(self) -> dict[str, Any]:
        dates = np.array([]) if self.dates is None else self.dates
        return {
            "kind": self.kind,
            "n_voters": self.n_voters,
            "n_comparisons": _total(self.count),
            "n_ties": _total(self.count[self.score == 0.5]),
            "n_self_battles": _total(self.count[self.first == self.second]),
            "first_date": str(dates.min().astype("datetime64[D]")) if len(dates) else None,
            "last_date": str(dates.max().astype("datetime64[D]")) if len(dates) else None,
            "date_fault": str(self.date_fault) if self.date_fault else None,
            "left_out": dict(self.left_out),
        }


def _total(counts: np.ndarray) -> int | float:
    total = float(counts.sum(dtype=float))  # int64 could overflow
    return int(total) if total.is_integer() else total


@dataclass(frozen=True, eq=False)
class MatrixData(PairwiseData):
    """A matrix of the probabilities that each arm beats each other.

    Attributes:
        kind: Always `"matrix"`.
        source: The file that it came from, as messages name it.
        matrix: `[K, K]`, the probability that the row's arm beats the column's.
        names: The names of the K arms, or `"0"`, `"1"`, … if the file has none.
    """

    kind: ClassVar[str] = "matrix"
    source: str
    matrix: np.ndarray
    names: list[str]

    def to_env(self, *, winner: str | None = "condorcet", **options: Any) -> Environment:
        """Makes an environment that plays duels by this matrix.

        Args:
            winner: What makes an arm best, as in `Matrix`.
            **options: The other options of `ComparisonData.to_env`.

        Returns:
            With no option but `winner` and `regret`, a plain `Matrix`, which has no `origin`.
                Otherwise, what `ComparisonData.to_env` returns.
        """
        if winner is None or options.keys() - {"regret"}:
            return super().to_env(winner=None if winner == "condorcet" else winner, **options)
        require_winner(self.matrix, winner, self.source, self.names, fitted=False)
        return Matrix(self.matrix, winner, **options)

    @cached_property
    def _tally(self) -> Tally:
        wins = self.matrix * (1 - np.eye(len(self.names)))
        return Tally(self.source, self.names, wins, has_counts=False)

    def _own_facts(self) -> dict[str, Any]:
        return {"kind": self.kind}


@dataclass(frozen=True, eq=False)
class QueryData:
    """The N documents of a LETOR file, with their relevance labels and their queries.

    Attributes:
        kind: Always `"queries"`.
        source: The file that they came from, as messages name it.
        features: `[N, d]`, each document's features as the file has them.
        labels: `[N]`, each document's relevance.
        query_ids: `[N]`, the query that each document belongs to: whole numbers, or else text.
        left_out: How many lines of the file were not used, by reason.
    """

    kind: ClassVar[str] = "queries"
    source: str
    features: np.ndarray
    labels: np.ndarray
    query_ids: np.ndarray
    left_out: dict[str, int] = field(default_factory=dict, kw_only=True)

    def to_env(self, **options: Any) -> Queries:
        """Makes an environment in which each round's arms are documents of one query.

        Args:
            **options: Any options of `Queries`, such as `n_arms`.
        """
        return Queries(self.features, self.labels, self.query_ids, **options)

    def inspect(self) -> Inspection:
        """Counts the documents, queries and labels, in a dict that prints as a report."""
        facts = query_facts(self.features, self.labels, self.query_ids)
        return Inspection(kind=self.kind, source=self.source, **facts, left_out=dict(self.left_out))
