import json
from pathlib import Path

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.stats

import jaxduel as jd
from jaxduel.results import display
from jaxduel.store.tiles import Failure

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


@pytest.fixture(scope="module")
def judged(make_results):
    """Results with this simple regret, by (env, policy, seed, round), at rounds 1000, 2000..."""

    def make(simple, **options):
        simple = np.asarray(simple, np.float32)
        rounds = 1000 * np.arange(1, simple.shape[-1] + 1)
        results = make_results(simple[..., -1], rounds=rounds, **options)
        results.simple_regret.values[:] = simple
        return results

    return make


def runs(n_right, n_seeds=20):
    """`[seed, round]` simple regret, with so many runs right at each checkpoint."""
    return 0.1 * (np.arange(n_seeds)[:, None] >= np.array(n_right))


def test_the_level_must_hold_to_the_horizon(judged):
    n_right = [[20, 18, 19, 20], [20, 20, 20, 18], [19, 19, 19, 19], [0, 0, 0, 20]]
    results = judged([list(map(runs, n_right))], grid={"share": ("policy", [1, 2, 3, 4])})
    table = results.identification()
    assert list(table.columns[:2]) == ["policy.share", "share"]
    assert table.index.equals(results.summary().index)
    assert table["share"].tolist() == [1, 0.9, 0.95, 1]
    assert table["comparisons"].tolist() == [3000, pd.NA, 1000, 4000]
    assert table["comparisons_low"].tolist() == [2000, 4000, 0, 3000]
    assert results.identification(0.9)["comparisons"].tolist() == [1000, 1000, 1000, 4000]
    curve = results.identification_curve()
    assert curve.dims == ("env", "policy", "round")
    np.testing.assert_array_equal(curve[0], np.array(n_right) / 20)
    lines = display.identification_text(table).splitlines()
    assert "2,000 to 3,000" in lines[2] and " 0 to 1,000" in lines[4]
    assert "90.0%" in lines[3] and "not reached" in lines[3]


@pytest.mark.parametrize("n_right", [0, 7, 20])
def test_the_interval_is_exact(judged, n_right):
    row = judged([[runs([n_right])]]).identification().iloc[0]
    expected = scipy.stats.binomtest(n_right, 20).proportion_ci(method="exact")
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(list(expected))


def test_a_failed_run_finds_no_winner_and_a_missing_one_does_not_count(judged):
    results = judged([[[[0], [0.1], [nan], [nan]], [[nan]] * 4]])
    results._failure_codes[0, 0, 3] = Failure.MISSING
    table = results.identification()
    assert table[["share", "n_seeds", "n_failed"]].values.tolist() == [[1 / 3, 3, 1], [0, 4, 4]]

    table = results.without_failures().identification()
    np.testing.assert_array_equal(
        table[["share", "n_seeds", "n_failed"]], [[0.5, 2, 1], [nan, 0, 4]]
    )
    assert table.iloc[1][["ci_low", "ci_high", "comparisons_low", "comparisons"]].isna().all()
    assert "unknown" in display.identification_text(table).splitlines()[3]


def test_tolerance_covers_rounding_and_can_be_set(judged):
    results = judged([[[[0], [6e-8], [1e-5], [0.1]]]])
    shares = [results.identification(tolerance=t)["share"].item() for t in (0, None, 0.01)]
    assert shares == [0.25, 0.5, 0.75]


@pytest.mark.parametrize(
    "option", [{"level": 95}, {"level": 0}, {"level": "95%"}, {"tolerance": -1}, {"tolerance": nan}]
)
def test_bad_options_are_named_before_a_figure_opens(judged, option):
    results, figures = judged([[runs([3])]]), plt.get_fignums()
    for method in (results.identification, results.plot_identification):
        with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
            method(**option)
    assert plt.get_fignums() == figures


def test_a_von_neumann_winner_that_may_be_a_mixture_gives_no_share(judged):
    results = judged([[runs([0]), runs([0])], [runs([0]), runs([5])], [runs([0]), runs([0])]])
    winners = enumerate(["von_neumann", "von_neumann", "borda"])
    envs = [{"label": f"env {i}", "options": {"winner": winner}} for i, winner in winners]
    results._curves.attrs["manifest"] = json.dumps({"envs": envs})
    with pytest.warns(RuntimeWarning, match="undefined on env 0.*mixture.*winner='borda'"):
        table = results.identification()
    np.testing.assert_array_equal(table["share"], [nan, nan, 0, 0.25, 0, 0])
    with pytest.warns(RuntimeWarning, match="undefined"):
        ax = results.plot_identification(env="env 0", logx=True)
    ax.figure.draw_without_rendering()
    assert "mixture" in ax.texts[0].get_text()
    plt.close(ax.figure)


def test_the_first_stored_format_has_it():
    with pytest.warns(RuntimeWarning, match="missing"):
        results = jd.load(Path(__file__).parents[1] / "store" / "stored_sweep_v1")
    np.testing.assert_array_equal(results.identification()["share"], [0, 0])
    assert results.identification(tolerance=0.125)["comparisons"].tolist() == [2, pd.NA]


class Guesser(jd.Policy):
    """Stays with one arm of three, and goes NaN unless that is the winner."""

    def init(self, key, spec):
        arm = jax.random.randint(key, (), 0, 3)
        return arm, jnp.where(arm == 0, 0.0, nan)

    def select(self, key, state, context):
        return state, jnp.full(2, state[0])

    def update(self, state, context, arms, feedback):
        return state

    def recommend(self, state, context):
        return state[0]


THREE_ARMS = [[0.5, 0.6, 0.7], [0.4, 0.5, 0.6], [0.3, 0.4, 0.5]]


def test_a_policy_that_fails_whenever_it_is_wrong_is_not_flattered():
    policies = [jd.policies.RUCB(), Guesser()]
    with pytest.warns(RuntimeWarning, match="failed runs are NaN"):
        results = jd.simulate(jd.envs.Matrix(THREE_ARMS), policies, horizon=200, n_seeds=60)
    right = 1 - len(results.failures) / 60
    assert 0.2 < right < 0.5
    np.testing.assert_array_equal(results.summary()[["mean", "median"]].iloc[1], [nan, np.inf])
    assert results.identification()["share"].iloc[1] == pytest.approx(right)
    assert results.compare()["p_improvement"].item() == pytest.approx(right)
    assert results.without_failures().summary()["mean"].iloc[1] == 0


def test_the_answer_at_every_round_lies_between_the_two_checkpoints():
    def table(checkpoints):
        env, options = jd.envs.Matrix(THREE_ARMS), {"horizon": 2000, "n_seeds": 60}
        results = jd.simulate(env, jd.policies.RUCB(), checkpoints=checkpoints, **options)
        return results.identification()[["comparisons_low", "comparisons"]].values.tolist()[0]

    assert table([1000]) == [0, 1000]
    too_few, enough = table(range(1, 2000))
    assert too_few + 1 == enough < 1000


def from_upper(*entries):
    p = np.full((4, 4), 0.5)
    p[np.triu_indices(4, 1)] = entries
    return np.triu(p) + np.tril(1 - p.T, -1)


CYCLE = from_upper(0.6, 0.4, 0.9, 0.6, 0.8, 0.9)  # 0 beats 1 beats 2 beats 0, and all beat 3
LEADER = from_upper(0.51, 0.51, 0.51, 0.9, 0.9, 0.6)
FEATURES = [[0.1, 0.6], [0.7, 0], [0.3, 0.3]]


def test_exactly_the_true_winners_count(judged):
    envs, winners = zip(
        (jd.envs.Matrix(LEADER, regret="weak"), [0]),
        (jd.envs.Matrix(LEADER, "von_neumann"), [0]),
        (jd.envs.Matrix(CYCLE, "von_neumann"), []),
        (jd.envs.Matrix(CYCLE, "borda"), [0, 2]),
        (jd.envs.Matrix(CYCLE, "copeland"), [0, 1, 2]),
        (jd.envs.Linear(features=FEATURES, theta=[1, 1]), [0, 1]),
        strict=True,
    )
    specs = [env.spec(horizon=1) for env in envs]

    def simple_regrets(env, spec):
        state = env.init(jax.random.key(0), spec)
        return jax.vmap(lambda arm: env.regret(state, jnp.full(2, arm)))(jnp.arange(spec.n_arms))

    regrets = jax.jit(lambda envs: list(map(simple_regrets, envs, specs)))(envs)
    one_policy_an_arm = [judged(np.asarray(each).reshape(1, -1, 1, 1)) for each in regrets]
    found = [np.flatnonzero(each.identification()["share"]).tolist() for each in one_policy_an_arm]
    assert found == list(winners)


def test_the_plot_shows_shares_intervals_and_the_level(judged):
    simple = [[runs([0, 0]), runs([0, 0])], [runs([5, 20]), np.full((20, 2), nan)]]
    results = judged(simple, policies=["$a$", "b"])
    _, ax = plt.subplots()
    assert results.plot_identification(ax, env="env 1", level=0.9, logx=True) is ax
    curve, _, level = ax.lines
    assert curve.get_path().vertices.tolist() == [[1000, 0.25], [2000, 0.25], [2000, 1]]
    assert (level.get_ydata()[0], ax.get_xscale()) == (0.9, "log")
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert [y[x == 1000].min(), y[x == 1000].max()] == pytest.approx([0.086571, 0.491046], abs=1e-6)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == ["$a$", "b (20 of 20 runs failed)", "90% of runs"]
    plt.close("all")
