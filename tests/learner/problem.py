"""One problem for all the learner's tests, so that they share compiled programs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd

NAMES = ("ash", "birch", "cédre", "007", "elm")
HORIZON = 200
FEATURES = np.random.default_rng(0).uniform(-1, 1, (5, 3))
MAXINP = jd.policies.MaxInP(eta=3.0, model=jd.models.Logistic(ridge=2.0))


def learner_of(policy, **options):
    return jd.Learner(policy, NAMES, **{"horizon": HORIZON, "seed": 7, **options})


def number(learner, query):
    """How many asks came before an outstanding query."""
    return learner._outstanding.row(query).numbers.item()


def answer(learner, query):
    """Later names are better; every fifth query is a tie, and every seventh an upset."""
    n = number(learner, query)
    ranking = sorted(set(query), key=NAMES.index, reverse=n % 7 != 6)
    if n % 5 == 4:
        learner.tell(tie=True, query=query)
    else:
        learner.tell(ranking[: learner.spec.n_ranked], query=query)


def play(learner, n_queries):
    for _ in range(n_queries):
        answer(learner, learner.ask())
    return learner


def snapshot(learner):
    state = jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), learner._state)
    return learner.history(), learner.outstanding, learner.spec, learner._outstanding.n_asks, state


def course(learner):
    """A snapshot without the ids, which two learners that go on alike do not share."""
    history, outstanding, *rest = snapshot(learner)
    return [told[1:] for told in history], [query.arms for query in outstanding], *rest


def refused(learner, message, call):
    before = snapshot(learner)
    with pytest.raises(ValueError, match=message):
        call()
    assert snapshot(learner) == before


class Memory(NamedTuple):
    chosen: jax.Array
    wins: jax.Array


class Forgetful(jd.Policy):
    """A user's policy whose `update` relies on what `select` chose."""

    gain: float = 1.0

    def init(self, key, spec):
        return Memory(jnp.zeros(2, jnp.int32), jnp.zeros(spec.n_arms))

    def select(self, key, state, context):
        other = (jax.random.key_data(key)[0] % state.wins.size).astype(jnp.int32)
        arms = jnp.stack([self.recommend(state, context), other])
        return state._replace(chosen=arms), arms

    def update(self, state, context, arms, feedback):
        scores = self.gain * (2 * feedback.first_score - 1) * jnp.array([1, -1])
        return state._replace(wins=state.wins.at[state.chosen].add(scores))

    def recommend(self, state, context):
        return jnp.argmax(state.wins).astype(jnp.int32)
