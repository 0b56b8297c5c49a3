import jax
import numpy as np
import pytest

import jaxduel as jd
from jaxduel.core import random
from tests.policies.finite.runs import play
from tests.reference import rmed as reference
from tests.reference.matrices import arithmetic

RMED1 = jd.policies.RMED1
KEY = jax.random.key(0)
CYCLE = 0.5 + 0.3 * (np.roll(np.eye(5), 1, axis=1) - np.roll(np.eye(5), -1, axis=1))
_select, _update, _absorb = map(jax.jit, (RMED1.select, RMED1.update, RMED1.absorb))


@pytest.mark.parametrize(
    ("p", "slack"),
    [(arithmetic(5).T, 0.3), (CYCLE, 0.0), (np.full((5, 5), 0.5), 1.0), (np.tri(5), 0.3)],
)
def test_every_duel_is_the_references(p, slack):
    runs = play(RMED1(slack), p, 601, tie_rate=0.1, keep_states=True)
    order = np.argsort(random.cheap_bits(runs.states.order_key[0], np.arange(5)))[::-1]
    theirs = reference.RMED1(order.tolist(), slack)
    for t, first, second, score in runs.duels():
        assert (first, second) in theirs.allowed_duels()
        divergences = theirs.divergences()
        theirs.update(t, first, second, score)
    np.testing.assert_allclose(runs.states.divergences[-1], divergences, rtol=1e-5, atol=1e-6)


def test_a_pair_that_was_absorbed_is_left_out_of_the_first_duels():
    state, won = jax.jit(RMED1().init)(KEY, jd.Spec(5, 600)), jd.Feedback(np.int32([0, 1]))
    for t, pair in enumerate([(1, 0), (0, 3), (0, 2), (0, 2), (4, 0), (2, 1)]):
        state = _absorb(RMED1(), state, jd.Context(t), np.int32(pair), won)
    first_duels = set()
    for t in range(6, 11):
        state, arms = _select(RMED1(), None, state, jd.Context(t))
        state = _update(RMED1(), state, jd.Context(t), arms, won)
        first_duels.add(tuple(sorted(arms.tolist())))
    assert first_duels == {(1, 3), (1, 4), (2, 3), (2, 4), (3, 4)}
