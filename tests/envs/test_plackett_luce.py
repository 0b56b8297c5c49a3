import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxduel as jd

STRENGTHS = np.array([4.0, 1.0, 8.0, 2.0])


def test_rankings_have_plackett_luce_chances_and_regret_is_in_scores():
    env = jd.envs.PlackettLuce(np.log(STRENGTHS), subset_size=3, n_ranked=2)
    arms, keys = jnp.array([3, 0, 1]), jax.random.split(jax.random.key(0), 20_000)
    ranks = np.asarray(jax.jit(jax.vmap(lambda key: env.respond(key, None, arms).ranks))(keys))
    offered = STRENGTHS[np.array(arms)]
    for first, second in itertools.permutations(range(3), 2):
        chance = offered[first] / 7 * offered[second] / (7 - offered[first])
        share = np.mean((ranks[:, first] == 0) & (ranks[:, second] == 1))
        assert share == pytest.approx(chance, abs=0.012)
    assert jax.jit(env.regret)(None, arms) == pytest.approx(np.log(4))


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
