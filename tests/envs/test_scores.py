import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import jaxduel as jd
from tests.envs.playing import rankings, regrets

STRENGTHS = np.array([4.0, 1.0, 8.0, 2.0])
SCORES = np.array([1.0, 0.2, -0.5, 0.0, 2.0])
N = 40_000


@pytest.mark.parametrize("scores", [[1e8, 1e8 + 0.1], [-1e12, -1e12 + 0.1], [1e8, 1e8 + 0.1, 0]])
def test_an_offset_does_not_swamp_the_gaps(scores):
    env = jd.envs.PlackettLuce(scores)
    assert 10**4 * regrets(env, [[0, 1]])[0] == pytest.approx(500, rel=1e-3)
    assert np.mean(rankings(env, [0, 1], N)[:, 1] == 0) == pytest.approx(expit(0.1), abs=0.008)


def ask(arms, **options):
    """N rankings of one query, and its regret."""
    env = jd.envs.Linear(features=SCORES[:, None], theta=[1.0], subset_size=len(arms), **options)
    return rankings(env, arms, N), regrets(env, [arms])[0]


@pytest.mark.parametrize(("link", "law"), [("logistic", expit), ("probit", stats.norm.cdf)])
def test_a_duel_follows_its_link(link, law):
    ranks, regret = ask([1, 2], link=link)
    assert np.all(ranks.sum(axis=1) == 1)
    assert stats.binomtest(int(np.sum(ranks[:, 0] == 0)), N, law(0.7)).pvalue > 1e-3
    assert regret == pytest.approx(2.15)


@pytest.mark.parametrize("n_ranked", [1, 2, 4])
def test_rankings_are_plackett_luce(n_ranked):
    env = jd.envs.Linear(features=SCORES[:, None], theta=[1.0], subset_size=4, n_ranked=n_ranked)
    ranks = rankings(env, [0, 1, 2, 3], N)
    observed, expected = [], []
    for top in itertools.permutations(range(4), n_ranked):
        weights, chance = np.exp(SCORES[:4]), 1.0
        for arm in top:
            chance *= weights[arm] / weights.sum()
            weights[arm] = 0
        pattern = [top.index(arm) if arm in top else n_ranked for arm in range(4)]
        observed.append(np.all(ranks == pattern, axis=1).sum())
        expected.append(N * chance)
    assert stats.chisquare(observed, expected).pvalue > 1e-3


def test_a_repeated_arm_counts_once():
    ranks, regret = ask([1, 2, 1, 1])
    assert np.all(ranks[:, [2, 3]] == ranks[:, :1])
    assert stats.binomtest(int(np.sum(ranks[:, 0] == 0)), N, expit(0.7)).pvalue > 1e-3
    assert regret == pytest.approx(2.15)
    assert not ask([3, 3])[0].any()


def test_rankings_have_plackett_luce_chances_and_regret_is_in_scores():
    env = jd.envs.PlackettLuce(np.log(STRENGTHS), subset_size=3, n_ranked=2)
    arms = [3, 0, 1]
    ranks, offered = rankings(env, arms, 20_000), STRENGTHS[arms]
    for first, second in itertools.permutations(range(3), 2):
        chance = offered[first] / 7 * offered[second] / (7 - offered[first])
        share = np.mean((ranks[:, first] == 0) & (ranks[:, second] == 1))
        assert share == pytest.approx(chance, abs=0.012)
    assert regrets(env, [arms])[0] == pytest.approx(np.log(4))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([[0, 1]], "shape"),
        (["a", "b"], "an array of numbers"),
        ([0, np.inf], "finite"),
        ([0], "at least 2"),
    ],
)
def test_bad_scores_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        jd.envs.PlackettLuce(scores)
