import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.config.labels import describe
from jaxduel.core.pytree import options
from jaxduel.envs import Matrix
from tests.envs.playing import rankings, regrets

# Arm 1 wins, with gaps 0.25 to arm 0 and 0.125 to arm 2.
P = np.array([[0.5, 0.25, 1.0], [0.75, 0.5, 0.625], [0.0, 0.375, 0.5]])
KEY = jax.random.key(0)
N_DUELS = 20_000


def regret_of(env, arms):
    return env.regret(env.init(KEY, env.spec(1)), jnp.array(arms))


@pytest.mark.parametrize(("a", "b"), [(0, 1), (1, 0), (1, 2), (0, 2), (2, 0)])
def test_the_first_arm_wins_at_its_rate_and_exactly_at_0_and_1(a, b):
    ranks = rankings(Matrix(P), [a, b], N_DUELS)
    assert (np.sort(ranks) == [0, 1]).all()
    error = np.sqrt(P[a, b] * (1 - P[a, b]) / N_DUELS)
    assert abs(np.mean(ranks[:, 0] == 0) - P[a, b]) <= 4 * error


def test_an_arm_ties_with_itself():
    assert not rankings(Matrix(P), [2, 2], N_DUELS).any()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("average", [0.1875, 0.125, 0, 0.25]),
        ("weak", [0.125, 0, 0, 0.25]),
        ("strong", [0.25, 0.25, 0, 0.25]),
    ],
)
def test_regret_by_name_by_position_and_by_replace(kind, expected):
    other = Matrix(P, regret="weak" if kind == "strong" else "strong")
    for env in (
        Matrix(P, regret=kind),
        Matrix(P, "condorcet", kind),
        dataclasses.replace(other, regret=kind),
        dataclasses.replace(Matrix(P, regret=kind), p=P.tolist()),
        pickle.loads(pickle.dumps(Matrix(P, regret=kind))),
    ):
        assert regrets(env, [(0, 2), (1, 0), (1, 1), (0, 0)]).tolist() == expected


def test_the_option_is_called_regret_everywhere():
    class Child(Matrix):
        extra: float = 1.0

    assert list(options(Matrix)) == ["p", "winner", "regret"]
    assert describe(Matrix(P)) == "Matrix"
    assert describe(Child(P, regret="weak")) == "Child(regret=weak)"
    with pytest.raises(TypeError, match="Did you mean 'regret'"):
        Matrix(P, regrets="weak")


@pytest.mark.parametrize(
    ("p", "message"),
    [
        ([[0.5, 0.9, 0.2], [0.1, 0.5, 0.6], [0.8, 0.4, 0.5]], r"arm 2 .* loses to arm 1 \(0.4\)"),
        ([[0.5, 0.5, 0.9], [0.5, 0.5, 0.2], [0.1, 0.8, 0.5]], "arm 0 .* ties with arm 1"),
    ],
)
def test_without_a_winner_the_nearest_arm_is_named(p, message):
    with pytest.raises(ValueError, match=f"no Condorcet winner.*{message}"):
        Matrix(p)


def test_the_matrix_is_copied():
    p = P.copy()
    env = Matrix(p)
    p[:] = 0
    np.testing.assert_array_equal(env.p, P)


def test_another_matrix_compiles_nothing():
    traced = []

    @jax.jit
    def regret(env):
        traced.append(True)
        return regret_of(env, (0, 0))

    assert [regret(Matrix(P)), regret(Matrix(P[::-1, ::-1].tolist()))] == [0.25, 0.125]
    assert len(traced) == 1


def test_construction_from_a_tracer():
    each = jax.jit(jax.vmap(lambda p: regret_of(Matrix(p), (0, 0))))
    assert each(np.stack([P, P[::-1, ::-1]])).tolist() == [0.25, 0.125]


def test_a_run_holds_no_copy_of_the_matrix():
    env = Matrix(P)
    assert env.spec(7) == jd.Spec(n_arms=3, horizon=7)
    assert all(leaf.size <= 3 for leaf in jax.tree.leaves(env.init(KEY, env.spec(7))))
