"""Each rule of `jd.testing` catches an object that breaks it, and passes one that does not."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.core import random
from jaxduel.core.subsets import first_occurrences

K = 4
SPEC = jd.Spec(K, 20, dim=3)
CALLS = itertools.count()


class BordaState(NamedTuple):
    wins: jax.Array
    duels: jax.Array


class Borda(jd.Policy):
    explore_rounds: int = 10

    def init(self, key, spec):
        if spec.subset_size != 2:
            raise ValueError("duels only")
        return BordaState(jnp.zeros(spec.n_arms), jnp.zeros(spec.n_arms))

    def select(self, key, state, context):
        pair = random.randint(key, state.wins.size, (2,))
        exploring = context.t < self.explore_rounds
        return state, jnp.where(exploring, pair, self.recommend(state, context))

    def update(self, state, context, arms, feedback):
        scores = jnp.array([feedback.first_score, 1 - feedback.first_score])
        return BordaState(state.wins.at[arms].add(scores), state.duels.at[arms].add(1))

    def recommend(self, state, context):
        return jnp.argmax(state.wins / jnp.maximum(state.duels, 1))


class Ladder(jd.Environment):
    """The lowest arm of a query always wins."""

    def spec(self, horizon):
        return jd.Spec(K, horizon, dim=2, subset_size=3, n_ranked=2)

    def init(self, key, spec):
        return jnp.ones((K, 2))

    def observe(self, key, state, t):
        return state, jd.Context(t, state)

    def respond(self, key, state, arms):
        ahead = (arms < arms[:, None]) & first_occurrences(arms)
        return jd.Feedback(jnp.minimum(ahead.sum(axis=1), 2))

    def regret(self, state, arms):
        return jnp.mean(arms, where=first_occurrences(arms), dtype=float)


class Tally(jd.Model):
    def init(self, key, spec):
        return jnp.zeros(spec.n_arms)

    def update(self, state, context, arms, feedback, weight=1):
        return state.at[arms].add(weight * (feedback.ranks.mean() - feedback.ranks))

    def scores(self, state, context):
        return state

    def squared_widths(self, state, context):
        return 1 - jnp.eye(state.size)

    def sample(self, key, state, context):
        return state + random.uniform(key, state.shape)


def broken(base, method, spoil):
    """`base`, with `spoil(result, self, *arguments)` in place of what one method returns."""

    def spoiled(self, *args):
        return spoil(getattr(base, method)(self, *args), self, *args)

    return type("Broken", (base,), {method: spoiled})()


def caught(method, rule):
    return pytest.raises(AssertionError, match=rf"Broken\.{method} breaks the rule '{rule}'")


def nan_if(condition, state):
    return state._replace(wins=jnp.where(condition, jnp.nan, state.wins))


def on_host(vmap_method):
    shape = jax.ShapeDtypeStruct((), np.int32)
    draw = lambda _: np.int32(next(CALLS) % 3)  # noqa: E731
    return lambda arm, *_: jax.pure_callback(draw, shape, arm, vmap_method=vmap_method)


def by_slot(arms):
    return jd.Feedback(jnp.minimum(jnp.argsort(jnp.argsort(arms)), 2))


def by_random_slot(key, arms):
    """Well-formed ranks, from a draw that favours the arm in more slots."""
    is_winner = arms == arms[random.randint(key, 3)]
    ahead = ((arms < arms[:, None]) | is_winner) & ~is_winner[:, None] & first_occurrences(arms)
    return jd.Feedback(jnp.minimum(ahead.sum(axis=1), 2))


POLICY_FAULTS = [
    ("select", "traceable hyper-parameters", lambda r, self, *_: self.explore_rounds and r),
    ("select", "works under jit", lambda r, self, key, state, context: context.t or r),
    ("recommend", "works under vmap", on_host(None)),
    ("recommend", "purity", on_host("sequential")),
    ("select", "purity", lambda r, *_: (r[0], (r[1] + next(CALLS)) % K)),
    ("select", "purity", lambda r, *_: (r[0], (r[1] + np.full(2, next(CALLS), np.int32)) % K)),
    ("select", "shapes", lambda r, *_: r[1]),
    ("select", "shapes", lambda r, *_: (r[0], r[1].astype(float))),
    ("select", "shapes", lambda r, *_: (r[0], r[1][:1])),
    ("recommend", "shapes", lambda r, *_: r[None]),
    ("diagnostics", "shapes", lambda r, self, state: state),
    ("select", "stable state", lambda r, *_: (tuple(r[0]), r[1])),
    ("update", "stable state", lambda r, *_: r._replace(duels=r.duels.astype(int))),
    ("update", "stable state", lambda r, *_: r._replace(duels=r.duels[:2])),
    ("select", "valid arms", lambda r, *_: (r[0], r[1] + 1)),
    ("recommend", "valid arms", lambda r, self, state, context: r - (context.t == 0)),
    ("init", "finite state", lambda r, *_: r._replace(wins=r.wins / r.duels)),
]
FRAGILE_UPDATES = {
    "all-zero features": lambda x, arms, ranks: jnp.all(x == 0),
    "duplicate features": lambda x, arms, ranks: jnp.all(x[0] == x[1]) & jnp.any(x != 0),
    "only ties": lambda x, arms, ranks: (ranks[0] == ranks[1]) & (arms[0] != arms[1]),
}
ENVIRONMENT_FAULTS = [
    ("spec", "shapes", lambda r, *_: jd.Spec(K, 1)),
    ("observe", "shapes", lambda r, *_: (r[0], r[1]._replace(features=r[0].T))),
    ("observe", "shapes", lambda r, *_: (r[0], r[1]._replace(features=None))),
    ("observe", "stable state", lambda r, *_: (r[0].T, r[1])),
    ("observe", "passes on the round", lambda r, *_: (r[0], r[1]._replace(t=r[1].t + 1))),
    ("observe", "fixed arms", lambda r, *_: (r[0] + 1, r[1])),
    ("respond", "shapes", lambda r, *_: r.ranks),
    ("respond", "valid ranks", lambda r, *_: jd.Feedback(r.ranks + 1)),
    ("respond", "repeated arms", lambda r, self, key, state, arms: by_slot(arms)),
    ("respond", "repeated arms", lambda r, self, key, state, arms: by_random_slot(key, arms)),
    ("regret", "shapes", lambda r, *_: r[None]),
    ("regret", "finite results", lambda r, *_: 1 / r),
    ("settle", "shapes", lambda r, *_: r[0]),
    ("settle", "stable state", lambda r, *_: (r[0].T, r[1])),
    ("settle", "finite results", lambda r, *_: (r[0], 1 / r[1])),
    ("regret", "repeated arms", lambda r, self, state, arms: arms.mean()),
]
MODEL_FAULTS = [
    ("scores", "shapes", lambda r, *_: r[:3]),
    ("scores", "finite results", lambda r, *_: r / r.max()),
    ("scores", "learns a clear winner", lambda r, *_: -r),
    ("squared_widths", "valid widths", lambda r, *_: -r),
    ("squared_widths", "valid widths", lambda r, *_: jnp.maximum(r, 1e-9)),
    ("squared_widths", "valid widths", lambda r, *_: jnp.triu(r)),
    ("gap_variances", "shapes", lambda r, *_: r[:3]),
    ("squared_widths_from", "shapes", lambda r, *_: r[None]),
    ("squared_widths_from", "valid widths", lambda r, *_: r[::-1]),
    ("squared_arm_widths", "shapes", lambda r, *_: r.sum()),
    ("sample", "samples vary", lambda r, self, key, state, context: state + context.t),
    ("update", "weight 0 learns nothing", lambda r, self, *args: Tally.update(self, *args[:4])),
]


def test_a_users_policy_passes_and_refused_specs_are_passed_over():
    jd.testing.check_policy(Borda())


def test_a_users_environment_and_model_pass():
    jd.testing.check_environment(Ladder())
    jd.testing.check_model(Tally(), SPEC)


def test_the_checks_work_under_x64():
    with jax.enable_x64(True):
        jd.testing.check_policy(Borda(), SPEC)


@pytest.mark.parametrize(("method", "rule", "spoil"), POLICY_FAULTS)
def test_a_broken_policy_is_caught(method, rule, spoil):
    # `select` calls the sound `recommend`, so that a fault has one home.
    sound = type("Sound", (Borda,), {"select": lambda self, *a: Borda.select(Borda(), *a)})
    with caught(method, rule):
        jd.testing.check_policy(broken(sound, method, spoil), SPEC)


@pytest.mark.parametrize("case", FRAGILE_UPDATES)
def test_the_message_names_the_data_that_gave_nan(case):
    def spoil(result, self, state, context, arms, feedback):
        return nan_if(FRAGILE_UPDATES[case](context.features, arms, feedback.ranks), result)

    with caught("update", "finite state") as failure:
        jd.testing.check_policy(broken(Borda, "update", spoil), SPEC)
    assert "state.wins" in str(failure.value)
    assert case in str(failure.value)


@pytest.mark.parametrize(
    ("case", "is_so"),
    [
        ("data on one pair only", lambda state: jnp.sum(state.duels > 0) == 2),
        ("only self-duels", lambda state: jnp.all(state.wins == state.duels / 2)),
    ],
)
def test_update_gets_duels_that_select_did_not_choose(case, is_so):
    def spoil(result, self, state, context, arms, feedback):
        unchosen = jnp.any(arms != (context.t + jnp.arange(2)) % K)
        return nan_if(is_so(result) & unchosen & (context.t >= 10), result)

    def in_turn(self, key, state, context):
        return state, (context.t + jnp.arange(2)) % K

    with caught("update", "finite state") as failure:
        policy = broken(type("InTurn", (Borda,), {"select": in_turn}), "update", spoil)
        jd.testing.check_policy(policy, SPEC)
    assert case in str(failure.value)


@pytest.mark.parametrize(("method", "rule", "spoil"), ENVIRONMENT_FAULTS)
def test_a_broken_environment_is_caught(method, rule, spoil):
    with caught(method, rule):
        jd.testing.check_environment(broken(Ladder, method, spoil))


@pytest.mark.parametrize(("method", "rule", "spoil"), MODEL_FAULTS)
def test_a_broken_model_is_caught(method, rule, spoil):
    with caught(method, rule):
        jd.testing.check_model(broken(Tally, method, spoil), SPEC)


def test_a_weighted_state_that_update_cannot_take_is_caught():
    weighted = type("Weighted", (Tally,), {"init_weighted": Tally.init})
    with caught("init_weighted", "shapes"):
        jd.testing.check_model(broken(weighted, "init_weighted", lambda r, *_: (r, r)), SPEC)


@pytest.mark.parametrize(
    ("options", "culprit"), [({"mode": "fast"}, "mode"), ({"sizes": [1]}, "sizes"), ({}, "cache")]
)
def test_what_does_not_survive_as_a_pytree_is_caught(options, culprit):
    class Broken(Borda):
        mode: Any = None
        sizes: Any = jd.static(())

        def __post_init__(self):
            if not options:
                object.__setattr__(self, "cache", 1)

    with caught(culprit, "pytree"):
        jd.testing.check_policy(Broken(**options))


def test_refusing_every_spec_fails():
    class Broken(Borda):
        def init(self, key, spec):
            raise ValueError("needs 100 arms")

    with caught("init", "accepts a spec") as failure:
        jd.testing.check_policy(Broken())
    assert "needs 100 arms" in str(failure.value)


def test_an_environment_in_place_of_a_spec_is_shown_the_way():
    with pytest.raises(TypeError, match=r"env\.spec\(horizon"):
        jd.testing.check_policy(Borda(), jd.envs.RandomMatrix())
