import numpy as np

import jaxduel as jd
from tests.policies.finite.runs import play


def test_it_plays_every_ordered_pair_in_turn_and_recommends_the_winner():
    runs = play(jd.policies.RoundRobin(), np.tri(5) - np.eye(5) / 2, 40)
    pairs = [[i, j] for i in range(5) for j in range(5) if i != j]
    for duels in np.split(runs.arms[0], 2):
        assert sorted(duels.tolist()) == pairs
    assert np.all(runs.recommended == 4)


def test_asks_in_batches_skip_no_pair():
    learner, asked = jd.Learner(jd.policies.RoundRobin(), 4, horizon=48), set()
    for _ in range(12):
        for query in [learner.ask() for _ in range(4)]:
            learner.tell(tie=True, query=query)
            asked.add(tuple(query))
    assert len(asked) == 12
