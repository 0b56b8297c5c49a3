"""Any policy, live."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxduel.config.labels import describe
from jaxduel.core import checks
from jaxduel.core.contract import Policy, Spec
from jaxduel.learner import history, saved
from jaxduel.learner.arms import Arms, Name
from jaxduel.learner.history import Rounds
from jaxduel.learner.queries import Answer, Outstanding, Query, ranks_of
from jaxduel.learner.stepper import Stepper


class Learner:
    """Asks which arms to compare, is told how they fared, and names the best so far.

    Only an answer moves the policy on, and each answer is one round. One that comes in the round
    of its ask is a `select` and an `update`, as in a simulation. One that other answers have
    overtaken is absorbed, so only a policy with `absorb` may have several asks outstanding.
    A call that raises changes nothing. Calls from several threads need a lock.

    Args:
        policy: The algorithm.
        arms: The arms' names (texts or whole numbers), or a count K for the names 0 to K − 1.
            Names are matched by their text, so `3` is `"3"`.
        horizon: The most rounds, absorbed duels included. Many policies tune themselves to it.
        features: `[K, d]` for fixed arms; a dict or a DataFrame is matched by name.
        dim: d, in place of `features`, where each `ask` brings fresh ones.
        subset_size: The arms in a query.
        n_ranked: How many of them an answer ranks.
        seed: Query n is drawn with the key of round n in run 0 of `simulate(..., seed=seed)`.
    """

    def __init__(
        self,
        policy: Policy,
        arms: int | Iterable[Name],
        *,
        horizon: int,
        features: Any = None,
        dim: int | None = None,
        subset_size: int = 2,
        n_ranked: int = 1,
        seed: int = 0,
    ) -> None:
        checks.check_instance("policy", policy, Policy)
        checks.check_seed(seed)
        self._arms = Arms(arms)
        fixed_arms = features is not None or dim is None
        if features is not None:
            features = self._arms.features(features, dim)
            dim = features.shape[1]
        spec = Spec(len(self.arms), horizon, dim, subset_size, n_ranked, fixed_arms)
        self._stepper = Stepper(policy, spec, int(seed), features)
        self._state = self._stepper.start()
        self._history = [history.no_rounds(spec)]
        self._outstanding = Outstanding(self._arms, history.no_asks(spec), n_asks=0)
        self._n_rounds = 0

    @property
    def policy(self) -> Policy:
        """The algorithm."""
        return self._stepper.policy

    @property
    def spec(self) -> Spec:
        """What the policy was told of the problem."""
        return self._stepper.spec

    @property
    def arms(self) -> tuple[Name, ...]:
        """The names of the arms."""
        return self._arms.names

    @property
    def n_rounds(self) -> int:
        """The answers told and the duels absorbed."""
        return self._n_rounds

    @property
    def outstanding(self) -> tuple[Query, ...]:
        """The queries that await an answer, oldest first."""
        return self._outstanding.queries()

    def ask(self, features: Any = None) -> Query:
        """The next arms to compare.

        Args:
            features: `[K, d]`, on fresh arms only.
        """
        if self._outstanding and (refusal := self._stepper.refusal):
            waiting = self.outstanding[0]
            raise ValueError(
                f"query {waiting.id}, {waiting.arms}, must be told or withdrawn first: {refusal}"
            )
        self._require_room(1)
        fresh, t = self._fresh(features), self._n_rounds
        arms = self._stepper.select(self._state, t, fresh, self._outstanding.n_asks)
        return self._outstanding.add(t, arms, fresh)

    def tell(
        self, winner: Any = None, *, tie: bool = False, query: Query | int | None = None
    ) -> None:
        """Learns the answer to a query.

        Args:
            winner: The arm that won, or a list of the best `n_ranked`, best first. A set in place
                of an arm holds arms that tie.
            tie: In place of `winner`: all the query's arms tie.
            query: The query or its id; needed only while several are outstanding.
        """
        asked = self._outstanding.find("tell", query)
        checks.check_flag("tie", tie)
        if tie == (winner is not None) or isinstance(winner, Query):
            raise ValueError("tell takes either the winner or tie=True, and a query as query=")
        ranks = ranks_of(asked, set(asked.arms) if tie else winner, self.spec.n_ranked)
        ask = self._outstanding.row(asked)
        answered = Rounds(
            ask.ids, ask.rounds == self._n_rounds, ask.arms, ranks[None], ask.features
        )
        self._advance(self._stepper.learn(self._state, self._n_rounds, answered), answered)
        self._outstanding.remove(asked)

    def withdraw(self, query: Query | int | None = None) -> None:
        """Forgets a query that will get no answer. It costs no round.

        Args:
            query: The query or its id; needed only while several are outstanding.
        """
        self._outstanding.remove(self._outstanding.find("withdraw", query))

    def best(self, features: Any = None) -> Name:
        """The name of the arm that the policy believes best.

        Args:
            features: `[K, d]` of the arms to choose among, on fresh arms only.
        """
        last_round = max(self._n_rounds - 1, 0)
        return self.arms[self._stepper.recommend(self._state, last_round, self._fresh(features))]

    def absorb(self, log: Any, *, features: Any = None, skip_unknown: bool = False) -> int:
        """Learns from duels that the policy did not choose, and returns how many rounds they took.

        Each duel takes a round. A log goes by date, or as written; counts and ballots go in a fixed
        shuffled order. Duels of an arm against itself are dropped.

        Args:
            log: Comparisons from `jaxduel.data.read`, or rows of (winner, loser) or of
                (first, second, score), where the first arm scores 1, 0.5 or 0.
            features: `[rows, K, d]`, on fresh arms only.
            skip_unknown: Drop the duels of arms that this learner lacks, and do not refuse them.
        """
        if refusal := self._stepper.refusal:
            raise ValueError(f"this policy takes no warm start: {refusal}")
        self._require_features_if_fresh(features)
        checks.check_flag("skip_unknown", skip_unknown)
        rounds = history.rounds_of(log, features, self._arms, self.spec, skip_unknown=skip_unknown)
        self._require_room(len(rounds.ids))
        self._advance(self._stepper.replay(self._state, self._n_rounds, rounds)[0], rounds)
        return len(rounds.ids)

    def extend(self, horizon: int) -> None:
        """Raises the horizon, by replaying the history to a policy that is told the new one.

        Rounds in which the policy now chooses other arms are absorbed. So a policy that cannot
        absorb is refused if it would have asked other queries, or has a query outstanding.

        Args:
            horizon: The new horizon.
        """
        checks.check_integer("horizon", horizon, at_least=self.spec.horizon)
        old = self._stepper
        new = Stepper(
            old.policy, dataclasses.replace(old.spec, horizon=horizon), old.seed, old.features
        )
        state, n_forced = new.replay(new.start(), 0, self._rounds())
        if new.refusal and (n_forced or self._outstanding):
            cause = "it would have asked other queries" if n_forced else "a query is outstanding"
            raise ValueError(f"the horizon cannot become {horizon:,}: {cause}, and {new.refusal}")
        self._stepper, self._state = new, state

    def history(self) -> list[Answer]:
        """`(id, arms, ranks)` for each round, in the order learnt."""
        rounds = self._rounds()
        columns = zip(rounds.ids.tolist(), rounds.arms.tolist(), rounds.ranks.tolist(), strict=True)
        return [
            Answer(None if i == history.FROM_A_LOG else i, self._arms.named(arms), tuple(ranks))
            for i, arms, ranks in columns
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one file, outstanding asks included. It replaces `path` only once it is whole.

        Args:
            path: The file, by convention an `.npz`.
        """
        stepper = self._stepper
        content = saved.Saved(
            policy=self.policy,
            named_arms=self._arms,
            spec=self.spec,
            seed=stepper.seed,
            features=stepper.features,
            rounds=self._rounds(),
            asks=self._outstanding.table(),
            n_asks=self._outstanding.n_asks,
            program=stepper.program,
            leaves=jax.tree.leaves(self._state) if stepper.program else [],
        )
        saved.write(Path(path).expanduser(), content)

    @classmethod
    def load(cls, path: str | os.PathLike[str], policy: Policy | None = None) -> Self:
        """Goes on from a saved learner. It unpickles nothing, and imports no code.

        If the policy's code has changed since, its state is rebuilt from the history.

        Args:
            path: The file that `save` wrote.
            policy: The policy that was saved. It is needed only if it holds code of your own.
        """
        if policy is not None:
            checks.check_instance("policy", policy, Policy)
        found = saved.read(Path(path).expanduser(), policy)
        self = cls.__new__(cls)
        self._stepper = Stepper(found.policy, found.spec, found.seed, found.features)
        self._state = saved.state(found, self._stepper)
        self._arms, self._history = found.named_arms, [found.rounds]
        self._n_rounds = len(found.rounds.ids)
        self._outstanding = Outstanding(found.named_arms, found.asks, found.n_asks)
        return self

    def __repr__(self) -> str:
        return (
            f"<Learner: {describe(self.policy)} on {len(self.arms):,} arms, {self._n_rounds:,} of "
            f"{self.spec.horizon:,} rounds, {len(self._outstanding):,} outstanding>"
        )

    def _advance(self, state: Any, rounds: Rounds) -> None:
        self._state, self._n_rounds = state, self._n_rounds + len(rounds.ids)
        self._history.append(rounds)

    def _rounds(self) -> Rounds:
        self._history = [history.joined(self._history)]
        return self._history[0]

    def _require_room(self, n_rounds: int) -> None:
        if (needed := self._n_rounds + len(self._outstanding) + n_rounds) > self.spec.horizon:
            raise ValueError(
                f"that would make {needed:,} rounds, outstanding queries included, and the horizon "
                f"is {self.spec.horizon:,}; extend(horizon) raises it"
            )

    def _fresh(self, features: Any) -> np.ndarray | None:
        self._require_features_if_fresh(features)
        return None if features is None else self._arms.features(features, self.spec.dim)

    def _require_features_if_fresh(self, features: Any) -> None:
        if self.spec.fixed_arms and features is not None:
            raise ValueError("these arms are fixed; for fresh features, make the Learner with dim=")
        if not self.spec.fixed_arms and features is None:
            raise ValueError(f"these arms are fresh (dim={self.spec.dim}), so pass their features")
