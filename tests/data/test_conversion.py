import dataclasses

import numpy as np
import pytest
from scipy.special import expit

import jaxduel as jd
from jaxduel.config.labels import describe
from jaxduel.data import conversion
from jaxduel.data.tally import split_dates
from tests.data.logs import WINS, log_of, rows_of

DATA = log_of(rows_of(WINS))
DATED = log_of(
    [("a", "b", 0, 3), ("a", "b", 1, 3), ("a", "b", 0, 1), ("c", "d", 1, 1)],
    dates=["2003-01-01", "1999-12-31T23:59", "1999-01-01", "2003-05-05"],
)


def fitted():
    theta = DATA.bradley_terry().sort_index()["log_strength"].to_numpy()
    return expit(theta[:, None] - theta)


def test_a_tie_is_half_a_win_and_a_self_battle_nothing():
    data = log_of([("a", "b", 1, 1), ("b", "a", 0.5, 1), ("c", "c", 1, 5)])
    expected = np.full((4, 4), 0.5)
    expected[0, 1], expected[1, 0] = 0.75, 0.25
    np.testing.assert_array_equal(data.matrix, expected)
    assert (data.n_arms, data.wins[0, 1], data.wins.sum()) == (4, 1.5, 2)


def test_each_rule_for_unseen_pairs_is_applied_and_reported():
    half = DATA.to_env(winner="copeland", regret="weak", rates="empirical")
    np.testing.assert_allclose(half.p, DATA.matrix)
    assert isinstance(half, jd.envs.Matrix) and half.regret_kind == "weak"
    label = describe(dataclasses.replace(half, winner="borda"))
    assert label == "DataMatrix(winner=borda, regret=weak, unseen=half, n_unseen=1)"
    filled = DATA.to_env(unseen="bradley_terry")
    np.testing.assert_allclose(filled.p, np.where(WINS + WINS.T, DATA.matrix, fitted()))
    smooth = DATA.to_env(rates="bradley_terry")
    np.testing.assert_allclose(smooth.p, fitted())
    for env in (filled, smooth):
        assert (env.origin.unseen, env.origin.n_unseen) == ("bradley_terry", 1)


def test_chosen_arms_keep_their_names_and_the_whole_fit():
    top = DATA.to_env(top=2, unseen="error")
    assert (top.origin.names, top.origin.n_left_out, top.p[1, 0]) == (("b", "c"), 2, 0.75)
    named = DATA.to_env(arms=["d", "c"], rates="bradley_terry")
    np.testing.assert_allclose(named.p, fitted()[np.ix_([3, 2], [3, 2])])
    assert DATA.to_env(top=9, winner="borda").origin.names == tuple("abcd")


def test_a_matrix_takes_the_same_options():
    data = jd.data.read(fitted())
    assert type(data.to_env(winner="borda")) is jd.envs.Matrix
    np.testing.assert_allclose(data.to_env(top=2).p, fitted()[1:3, 1:3])
    env = data.to_env(subset_size=3, n_ranked=2)
    assert isinstance(env, jd.envs.PlackettLuce) and env.spec(9) == jd.Spec(4, 9, None, 3, 2)
    np.testing.assert_allclose(env.scores, DATA.to_env(subset_size=4).scores, atol=1e-8)
    assert data.bradley_terry()["ci_low"].isna().all()


def test_each_period_with_comparisons_is_a_phase():
    env = DATED.to_env(period="year", arms=["a", "b"], change_points=[7], rates="empirical")
    assert isinstance(env, jd.envs.Switching) and env.origin.periods == ("1999", "2003")
    assert env.matrices[:, 0, 1].tolist() == [0.75, 0] and env.change_points == [7]
    assert jd.theory.nonstationarity(env, 20).winner_switches == 1
    assert DATED.to_env(period="year", winner="borda", unseen="half").origin.n_unseen == 5 + 4
    with pytest.raises(ValueError, match=r"log\.csv in 2003 has no Bradley-Terry fit"):
        DATED.to_env(period="year", arms=["a", "b"], rates="bradley_terry")


@pytest.mark.parametrize(
    ("period", "first", "sizes"),
    [
        ("day", "1969-12-28", [1, 1, 1, 1]),
        ("Week", "1969-12-22 to 1969-12-28", [1, 2, 1]),
        ("month", "1969-12", [2, 1, 1]),
        ("quarter", "1969-10 to 1969-12", [2, 2]),
        ("5 years", "1965 to 1969", [2, 2]),
        ("decades", "1960 to 1969", [2, 2]),
    ],
)
def test_periods_follow_the_calendar(period, first, sizes):
    dates = np.array(["1970-03-31", "1969-12-28T23:00", "1969-12-29", "1970-01-04"], "M8[ns]")
    names, rows = split_dates(dates, period)
    assert (names[0], list(map(len, rows)), rows[0][0]) == (first, sizes, 1)


def test_too_many_periods_are_refused(monkeypatch):
    monkeypatch.setattr(conversion, "MAX_CELLS", 50)
    with pytest.raises(ValueError, match="4 periods of 4 arms are past the limit"):
        DATED.to_env(period="day", rates="empirical")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"unseen": "half"},
            "1 unseen pair.*no Condorcet winner.*'c'.*ties with 'd'.*use winner='copeland'",
        ),
        ({"unseen": "error"}, "never met, such as 'c' and 'd'"),
        ({"unseen": "halve"}, "Did you mean 'half'"),
        ({"rates": "bradley-terry"}, "Did you mean 'bradley_terry'"),
        ({"rates": "bradley_terry", "unseen": "half"}, "covers every pair"),
        ({"rates": "shrunk", "unseen": "half"}, "covers every pair"),
        ({"group": "a", "arms": ["a", "b"]}, "group= and arms= both choose"),
        ({"group": "A"}, "no arm named 'A'. Did you mean 'a'"),
        ({"subset_size": 3, "rates": "shrunk"}, "need the fit"),
        ({"winner": "Borda"}, "Did you mean 'borda'"),
        ({"ridge": -1}, "ridge must be at least 0"),
        ({"top": 1}, "top must be at least 2"),
        ({"top": 2, "arms": ["a", "b"]}, "give one"),
        ({"arms": "ab"}, "list of at least 2 names"),
        ({"arms": ["a", "B "]}, "no arm named 'B '. Did you mean 'b'"),
        ({"arms": ["a", "xyz"]}, "Its arms are 'a', 'b'"),
        ({"arms": ["a", "a"]}, "more than once"),
        ({"period": "year"}, "has no dates"),
        ({"change_points": [3]}, "needs period="),
        ({"subset_size": 5}, "more than n_arms"),
        ({"subset_size": 3, "rates": "empirical"}, "need the fit"),
        ({"n_ranked": 2, "regret": "weak"}, "regret= does not go with"),
    ],
)
def test_a_mistake_says_what_to_do(options, message):
    with pytest.raises(ValueError, match=message):
        DATA.to_env(**options)
