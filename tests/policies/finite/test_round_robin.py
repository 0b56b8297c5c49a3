import numpy as np

import jaxduel as jd


def test_it_plays_every_ordered_pair_in_turn_and_recommends_the_winner():
    env, policy = jd.envs.Matrix(np.tri(5) - np.eye(5) / 2), jd.policies.RoundRobin()
    run = jd.rollout(env, policy, jd.run_key(0, 0), 40, record=["arms"])
    pairs = [[i, j] for i in range(5) for j in range(5) if i != j]
    for duels in np.split(np.asarray(run.traces["arms"]), 2):
        assert sorted(duels.tolist()) == pairs
    assert policy.recommend(run.policy_state, jd.Context(39)) == 4


def test_asks_in_batches_skip_no_pair():
    learner, asked = jd.Learner(jd.policies.RoundRobin(), 4, horizon=48), set()
    for _ in range(12):
        for query in [learner.ask() for _ in range(4)]:
            learner.tell(tie=True, query=query)
            asked.add(tuple(query))
    assert len(asked) == 12
