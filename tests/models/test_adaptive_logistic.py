import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.models import AdaptiveLogistic
from tests.models.test_logistic import D, K, duels, gap_variances, learn
from tests.policies.contextual.runs import regrets
from tests.reference import adaptive_logistic as reference

P = jd.policies
DISCOUNTS, N = (1.0, 0.995, 0.98), 600


def weights_and_memory(model, state):
    return state.weights, model.diagnostics(state)["memory"]


@pytest.mark.parametrize(
    ("fixed_arms", "exact", "error"), [(True, True, 2e-3), (False, True, 2e-3), (False, False, 0.3)]
)
def test_follows_the_reference_through_a_flip(fixed_arms, exact, error):
    (features, arms, ranks), z, y = duels(N, fixed_arms)
    ranks[N // 2 :], y[N // 2 :] = ranks[N // 2 :, ::-1].copy(), 1 - y[N // 2 :]
    model = AdaptiveLogistic(2.0, exact, discounts=DISCOUNTS[::-1], share=0.002, probe_every=7)
    _, rounds = learn(model, features, arms, ranks, fixed_arms, also=weights_and_memory)
    scores, widths, weights, memory = map(np.array, rounds)
    expected = reference.AdaptiveLogistic(D, DISCOUNTS, share=0.002, ridge=2.0)
    for t in range(N):
        expected.add(z[t], y[t])
        np.testing.assert_allclose(weights[t], expected.weights, atol=error)
        heaviest = weights[t].argmax()
        assert memory[t] == pytest.approx((N, 200, 50)[heaviest], rel=1e-4)
        np.testing.assert_allclose(scores[t], features[t] @ expected.thetas[heaviest], atol=error)
        spread = gap_variances(
            features[t], expected.design(2 if (t + 1) % 7 == 0 else max(heaviest - 1, 0))
        )
        np.testing.assert_allclose(widths[t], spread, rtol=error)
    assert memory[N // 2 - 1] > 100 > memory[N // 2 + 100]


def test_default_memories_grow_with_the_horizon_and_are_finite_on_fixed_arms():
    def memories(horizon, fixed_arms):
        spec = jd.Spec(50, horizon, 10, fixed_arms=fixed_arms)
        discounts = AdaptiveLogistic().default_constants(spec)["discounts"]
        return [round(1 / (1 - each)) if each < 1 else None for each in discounts]

    assert memories(20_000, False) == [None, 2025, 450, 100]
    assert memories(20_000, True) == [2025, 450, 100]
    assert len(memories(10**6, False)) == 7
    assert memories(1, True) == [100]


@pytest.mark.parametrize("fixed_arms", [False, True])
def test_maxinp_recovers_from_a_flip(fixed_arms):
    env = jd.envs.DriftingLinear(n_arms=10, dim=3, theta_norm=3.0, fixed_arms=fixed_arms)
    curves = regrets(env, P.MaxInP(model=AdaptiveLogistic()), horizon=3000, n_seeds=16)
    before, after = curves[:, 1499] - curves[:, 1199], curves[:, -1] - curves[:, -301]
    # Staying with the old θ would cost over 2 a round.
    assert max(before.mean(), after.mean()) < 0.4 * 300


def through_a_flip(rule):
    """Mean regret a round, and mean simple regret, in each 500 rounds. θ flips after the sixth."""
    env = jd.envs.DriftingLinear(n_arms=8, dim=3, theta_norm=3.0, fixed_arms=True)
    policy, ends = rule(model=AdaptiveLogistic()), list(range(500, 6001, 500))
    results = jd.simulate(env, policy, horizon=6000, n_seeds=8, checkpoints=ends, tile_size=8)
    regret, simple = (each[0, 0].values.mean(0) for each in (results.regret, results.simple_regret))
    return np.diff(regret, prepend=0) / 500, simple


def test_vacdb_goes_on_eliminating_arms():
    per_round, _ = through_a_flip(P.VACDB)
    assert per_round[-4:].mean() < 0.4  # 0.7 and rising, if Var is never discounted


def test_stad_recommends_from_no_stale_stage():
    _, simple = through_a_flip(P.StaD)
    assert simple[-5:].mean() < 0.15  # 1.3 if every stage counts


@pytest.mark.parametrize(
    ("rule", "shape"),
    [
        *((rule, ()) for rule in (P.MaxInP, P.MaxPairUCB, P.CoLSTIM, P.DuelingTS, P.SelfSparring)),
        *((rule, (3,)) for rule in (P.StaD, P.StaDPlusPlus, P.VACDB)),
    ],
)
def test_every_rule_records_the_memory(rule, shape):
    env, policy = jd.envs.Linear(n_arms=K, dim=D), rule(model=AdaptiveLogistic())
    run = jax.eval_shape(lambda: jd.rollout(env, policy, jd.run_key(0, 0), 64, record=["memory"]))
    assert run.traces["memory"].shape == (64, *shape)


@pytest.mark.parametrize("discounts", [None, [1, 0.9]])
def test_a_saved_learner_keeps_its_discounts(discounts, tmp_path):
    policy = P.MaxInP(model=AdaptiveLogistic(discounts=discounts))
    learner = jd.Learner(policy, 3, horizon=500)
    learner.save(tmp_path / "saved.npz")
    again = jd.Learner.load(tmp_path / "saved.npz", policy)
    assert again._stepper.program == learner._stepper.program is not None


@pytest.mark.parametrize(
    "options",
    [
        {"discounts": []},
        {"discounts": [1, 1.1]},
        {"discounts": 0.9},
        {"share": 0},
        {"probe_every": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AdaptiveLogistic(**options)
