"""A likely slip is answered with what to write."""

import numpy as np
import pytest

import jaxduel as jd
from jaxduel.learner.queries import Query, ranks_of


def test_data_or_its_environment_in_place_of_names():
    data = jd.data.read(np.array([[0, 7], [2, 0]]))
    for arms, where in [(data, "'s .names"), (data.to_env(), "'s .origin.names")]:
        with pytest.raises(ValueError, match=where):
            jd.Learner(jd.policies.Uniform(), arms, horizon=10)


def test_the_word_tie_is_a_slip_unless_an_arm_has_that_name():
    with pytest.raises(ValueError, match="pass tie=True"):
        ranks_of(Query(0, ("hat", "sock")), "Tie", 1)
    assert ranks_of(Query(0, ("hat", "tie")), "tie", 1).tolist() == [1, 0]
