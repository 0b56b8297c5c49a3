"""Arms drawn from the documents of a learning-to-rank data set."""

from dataclasses import KW_ONLY, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxduel.core import checks, random
from jaxduel.core.contract import Context, Spec
from jaxduel.core.matrices import array_module
from jaxduel.core.messages import check_choice
from jaxduel.core.pytree import static
from jaxduel.envs.scores import LINKS, ScoredEnvironment, finite_array


class QueriesState(NamedTuple):
    documents: jax.Array  # int32[K] the rows of the data that are this round's arms
    scores: jax.Array  # [K]


class Queries(ScoredEnvironment):
    """Each round draws a query uniformly, and K of its documents as the arms.

    Documents are drawn without replacement, unless the query has fewer than K. Their relevance
    labels are the scores, so regret is the best label on offer minus the mean label played. The
    trace "documents" has the rows of the data that were each round's arms.

    Attributes:
        features: `[N, d]`, a row for each document. Kept standardised by column (a constant
            column becomes 0), and divided by the largest row norm.
        labels: `[N]` relevance labels.
        query_ids: `[N]` numbers or strings, in any order. Kept as codes that count from 0.
        n_arms: K.
        subset_size: q, the number of arms that a policy plays at once.
        n_ranked: How many of them the feedback ranks; 1 reveals only the winner.
        link: How a gap in labels becomes a chance of winning, as in `Linear`.
    """

    features: Any
    labels: Any
    query_ids: Any
    _: KW_ONLY
    n_arms: int = static(10)
    subset_size: int = static(2)
    n_ranked: int = static(1)
    link: str = static("logistic")
    # Query i owns the rows _rows_by_query[_query_bounds[i] : _query_bounds[i + 1]].
    _rows_by_query: Any = field(init=False, repr=False)
    _query_bounds: Any = field(init=False, repr=False)

    def __post_init__(self) -> None:
        check_choice("link", self.link, LINKS)
        features = finite_array("features", self.features, "[documents, features]")
        labels = finite_array("labels", self.labels, "[documents]")
        codes = _query_codes(self.query_ids)
        if not len(features) == len(labels) == len(codes):
            raise ValueError(
                "features, labels and query_ids must have a row for each document, "
                f"got {len(features)}, {len(labels)} and {len(codes)}"
            )
        vars(self).update(
            features=_standardised(features),
            labels=labels,
            query_ids=codes,
            _rows_by_query=np.argsort(codes, kind="stable").astype(np.int32),
            _query_bounds=np.append(0, np.cumsum(np.bincount(codes))).astype(np.int32),
        )
        self.spec(horizon=1)

    def spec(self, horizon: int) -> Spec:
        dim = self.features.shape[-1]
        return Spec(self.n_arms, horizon, dim, self.subset_size, self.n_ranked, fixed_arms=False)

    def init(self, key: jax.Array, spec: Spec) -> QueriesState:
        return QueriesState(jnp.zeros(self.n_arms, jnp.int32), jnp.zeros(self.n_arms))

    def observe(
        self, key: jax.Array, state: QueriesState, t: jax.Array
    ) -> tuple[QueriesState, Context]:
        query_key, documents_key = random.fold_in(key, jnp.arange(2))
        bounds = jnp.asarray(self._query_bounds)
        query = random.randint(query_key, bounds.size - 1)
        size = bounds[query + 1] - bounds[query]
        places = jnp.where(
            size >= self.n_arms,
            random.distinct(documents_key, jnp.maximum(size, self.n_arms), self.n_arms),
            random.randint(documents_key, size, (self.n_arms,)),
        )
        documents = jnp.asarray(self._rows_by_query)[bounds[query] + places]
        state = QueriesState(documents, jnp.asarray(self.labels, float)[documents])
        return state, Context(t, jnp.asarray(self.features, float)[documents])

    def diagnostics(self, state: QueriesState) -> dict[str, jax.Array]:
        return {"documents": state.documents}


def _query_codes(query_ids: Any) -> np.ndarray:
    import pandas as pd

    if checks.is_traced(query_ids):
        raise ValueError("query_ids cannot be traced: the number of queries shapes the program")
    if np.ndim(query_ids) != 1:
        raise ValueError(f"query_ids must be [documents], got shape {np.shape(query_ids)}")
    codes, _ = pd.factorize(np.asarray(query_ids, object))
    if (codes < 0).any():
        raise ValueError(f"query_ids[{np.argmin(codes)}] is missing")
    return codes.astype(np.int32)


def _standardised(features: Any) -> Any:
    xp = array_module(features)

    def divided(values: Any, scale: Any) -> Any:
        return values / xp.where(scale > 0, scale, 1)

    # Subtracting a row makes a constant column exactly 0, and scaling to 1 keeps squares finite.
    x = features - features[0]
    x = divided(x, xp.abs(x).max(axis=0))
    x = divided(x - x.mean(axis=0), x.std(axis=0))
    x = divided(x, xp.linalg.norm(x, axis=1).max())
    # `dataclasses.replace` passes standardised features back in, and they must keep their bits.
    return xp.where(xp.abs(x - features).max() < 1e-9, features, x)
