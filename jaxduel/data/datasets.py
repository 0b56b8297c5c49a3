"""What `read` returns for a matrix of probabilities, and for a LETOR file."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from jaxduel.core.contract import Environment
from jaxduel.data.conversion import require_winner
from jaxduel.data.inspection import Inspection, query_facts
from jaxduel.data.pairwise import PairwiseData
from jaxduel.data.tally import Tally
from jaxduel.envs.matrix import Matrix
from jaxduel.envs.queries import Queries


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

    _has_counts: ClassVar[bool] = False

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
        return Tally(self.source, self.names, self.matrix * (1 - np.eye(len(self.names))))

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
        query_ids: `[N]`, the query that each document belongs to.
    """

    kind: ClassVar[str] = "queries"
    source: str
    features: np.ndarray
    labels: np.ndarray
    query_ids: np.ndarray

    def to_env(self, **options: Any) -> Queries:
        """Makes an environment in which each round's arms are documents of one query.

        Args:
            **options: Any options of `Queries`, such as `n_arms`.
        """
        return Queries(self.features, self.labels, self.query_ids, **options)

    def inspect(self) -> Inspection:
        """Counts the documents, queries and labels, in a dict that prints as a report."""
        facts = query_facts(self.features, self.labels, self.query_ids)
        return Inspection(kind=self.kind, source=self.source, **facts)
