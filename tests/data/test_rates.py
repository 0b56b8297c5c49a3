"""The default rates: who wins, how surely, and which arms `top` keeps."""

import dataclasses
import json

import numpy as np
import pytest
from scipy.special import expit

import jaxduel as jd
from jaxduel.data.inspection import report
from tests.data.logs import WINS, log_of, rows_of

OBSERVED = {"rates": "empirical", "unseen": "half"}
SPLIT = log_of([("a", "b", 1, 30), ("a", "b", 0, 10), ("c", "d", 0, 9), ("c", "d", 1, 1)])


def records(*pairs):
    """Rows from (first, second, wins, losses)."""
    return [row for a, b, won, lost in pairs for row in [(a, b, 1, won), (a, b, 0, lost)]]


def fitted(data, ridge):
    theta = data.bradley_terry(ridge=ridge)["log_strength"][data.names].to_numpy()
    return expit(theta[:, None] - theta)


def with_newcomer(data, rival, n_wins, n_ties):
    more = {"first": data.n_arms, "second": data.names.index(rival)}
    more = {name: [arm] * 2 for name, arm in more.items()}
    more |= {"score": [1, 0.5], "count": [n_wins, n_ties]}
    rows = {name: np.append(getattr(data, name), values) for name, values in more.items()}
    return dataclasses.replace(data, names=[*data.names, "new"], dates=None, **rows)


@pytest.mark.parametrize("ridge", [None, 0, 2.5])
def test_each_pair_gets_imagined_duels_at_the_fits_chance(ridge):
    data = log_of(rows_of(WINS))
    env = data.to_env(ridge=ridge)
    assert (env.origin.rates, env.origin.ridge) == ("shrunk", 1 if ridge is None else ridge)
    expected = (WINS + 32 * fitted(data, env.origin.ridge)) / (WINS + WINS.T + 32)
    np.testing.assert_allclose(env.p, expected, atol=1e-9)
    kept = data.to_env(ridge=ridge, arms=["d", "c"])
    np.testing.assert_allclose(kept.p, expected[np.ix_([3, 2], [3, 2])], atol=1e-9)
    assert data.inspect()["matrix"] == data.matrix.tolist() and data.matrix[2, 3] == 0.5


def test_pairs_that_never_met_do_not_choose_the_winner():
    strong = [(*pair, 900, 100) for pair in ("ab", "bc", "bd")]
    data = log_of(records(*strong, ("c", "d", 600, 400)))
    found = data.inspect()
    assert (found["condorcet_winner"], found["borda_winner"]) == ("a", "a")
    assert found["copeland_winners"] == [*found["von_neumann_winner"]] == ["a"]
    assert (data.to_env().p[0, 1:] > 0.85).all() and "rates shrunk towards" in str(found)
    assert data.inspect(**OBSERVED)["copeland_winners"] == ["b"]
    for options in ({"rates": "bradley_terry"}, {"unseen": "bradley_terry"}):
        assert data.inspect(**options)["condorcet_winner"] == "a"
    with pytest.raises(ValueError, match="never met, such as 'a' and 'c'"):
        data.inspect(unseen="error")


@pytest.mark.parametrize(("n_duels", "at_least"), [(20, 0.75), (100, 0.88), (10_000, 0.899)])
def test_a_well_sampled_cycle_stays(n_duels, at_least):
    cycle = [(*pair, 0.9 * n_duels, 0.1 * n_duels) for pair in ("ab", "bc", "ca")]
    data = log_of(records(*cycle, *((arm, "d", 8, 2) for arm in "abc")))
    assert data.inspect()["copeland_winners"] == ["a", "b", "c"]
    assert (data.to_env(winner="copeland").p[[0, 1, 2], [1, 2, 0]] > at_least).all()
    with pytest.raises(ValueError, match="no Condorcet winner"):
        data.to_env()


def test_a_few_duels_are_not_taken_as_certain():
    field = records(("a", "b", 60, 40), ("b", "c", 60, 40), ("a", "c", 70, 30))
    data = log_of([*field, ("d", "a", 1, 1), ("d", "b", 1, 1)])
    chances = data.to_env().p[3, :3]
    assert ((chances > 0.5) & (chances < 0.8)).all() and data.matrix[3, 0] == 1
    for options in ({}, {"rates": "bradley_terry"}, {"subset_size": 2}):
        assert data.to_env(top=3, **options).origin.names == ("a", "b", "c")
    assert "d" in data.to_env(top=3, winner="borda", **OBSERVED).origin.names
    assert data.inspect()["ranking"] == list("abcd")
    assert "\n  d " in report(data.inspect()) and "\n  d " not in report(data.inspect(), 3)
    assert str(data.inspect()).splitlines()[-1].startswith("  d ")
    assert "marks down arms with few duels" in str(data.inspect())
    earned = log_of([*field, ("d", "a", 1, 20), ("d", "a", 0, 2)])
    assert earned.to_env(top=2).origin.names == ("a", "d")


def test_no_winner_is_named_across_groups_that_never_meet():
    for options in ({}, {"rates": "bradley_terry"}, {"ridge": 3}):
        found = json.loads(json.dumps(SPLIT.inspect(**options), allow_nan=False))
        assert not any(found[f"{key}_winner"] for key in ("condorcet", "borda", "von_neumann"))
        assert found["copeland_winners"] == found["borda_winners"] == []
        assert [each["condorcet_winner"] for each in found["group_winners"]] == ["a", "d"]
    assert "none, since the groups never meet" in str(SPLIT.inspect())
    assert SPLIT.inspect(**OBSERVED)["borda_winner"] == "d"
    fits = [{name: "bradley_terry", "ridge": 1} for name in ("rates", "unseen")]
    for options in ({}, {"winner": "borda"}, {"top": 2}, {"ridge": 1}, {"subset_size": 2}, *fits):
        with pytest.raises(ValueError, match=r"2 groups never meet.*as in group='[ad]'"):
            SPLIT.to_env(**options)
    with pytest.raises(ValueError, match="choose one in arms="):
        SPLIT.to_env(arms=["a", "c"])
    assert SPLIT.to_env(group="c").origin.names == SPLIT.to_env(group="d", top=2).origin.names
    assert SPLIT.to_env(group="c").origin.names == ("c", "d")


def test_an_arm_that_met_no_other_is_a_group_without_a_winner():
    data = log_of([("a", "b", 1, 3), ("b", "c", 1, 3), ("d", "d", 1, 1)])
    found = data.inspect()
    assert [each["copeland_winners"] for each in found["group_winners"]] == [["a"], []]
    assert str(found).count("In the group") == 1
    with pytest.raises(ValueError, match="'d' never met another arm"):
        data.to_env(group="d")


def test_a_matrix_of_probabilities_is_not_shrunk():
    data = jd.data.read(fitted(log_of(rows_of(WINS)), 0))
    np.testing.assert_allclose(data.to_env(top=4).p, data.matrix, atol=1e-15)
    assert data.inspect()["rates"] == "empirical"
    with pytest.raises(ValueError, match="no counts to weigh them by"):
        data.to_env(rates="shrunk")


def test_a_period_leans_on_the_whole_log_and_keeps_its_own_winner():
    early = records(("a", "b", 30, 10), ("b", "c", 30, 10), ("c", "d", 30, 10))
    late = records(("a", "b", 5, 35))
    data = log_of(early + late, dates=["2001"] * 6 + ["2002"] * 2)
    env = data.to_env(period="year")
    assert env.matrices.min(axis=2).argmax(axis=1).tolist() == [0, 1]
    # Neither played in 2002.
    assert env.matrices[1, 2, 3] == pytest.approx(fitted(data, 1)[2, 3])


def test_an_arm_does_not_win_a_period_in_which_it_did_not_play():
    rows = records(("a", "b", 12, 8), ("b", "c", 12, 8), ("d", "a", 90, 10))
    data = log_of(rows, dates=["2001"] * 4 + ["2002"] * 2)
    with pytest.raises(ValueError, match="in 2001 would be 'd', which has no duel then"):
        data.to_env(period="year")
    assert data.to_env(period="year", arms=["b", "c", "a"]).origin.periods == ("2001", "2002")


@pytest.mark.parametrize("rates", ["shrunk", "empirical", "bradley_terry"])
def test_fractional_outcomes_and_weights_count_exactly(rates):
    rows = [("a", "b", 0.8, 1), ("b", "a", 0.9, 1), ("b", "c", 1, 0.25), ("c", "b", 0.3, 2.5)]
    rows += [("c", "d", 0.5, 0.125), ("d", "a", 0.01, 0.3)]
    wins = np.zeros((4, 4))
    wins[[0, 1, 1, 2], [1, 0, 2, 1]] = 0.9, 1.1, 2, 0.75
    wins[[2, 3, 3, 0], [3, 2, 0, 3]] = 0.0625, 0.0625, 0.003, 0.297
    data, same = log_of(rows), log_of(rows_of(wins))
    np.testing.assert_allclose(data.wins, wins, atol=1e-15)
    slopes = ((wins + wins.T) * fitted(data, 0) - wins).sum(axis=1)
    np.testing.assert_allclose(slopes, 0, atol=1e-9)
    np.testing.assert_allclose(data.bradley_terry(), same.bradley_terry(), atol=1e-8)
    ours, theirs = (each.to_env(rates=rates, winner="borda").p for each in (data, same))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)
    found = data.inspect(rates=rates)
    assert found["n_comparisons"] == pytest.approx(5.175)
    assert found["borda_score"] == pytest.approx((ours.sum(axis=1).max() - 0.5) / 3)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_weights_does_not_move_the_fit(scale):
    scaled = log_of(rows_of(WINS * scale))
    np.testing.assert_allclose(fitted(scaled, 0), fitted(log_of(rows_of(WINS)), 0), atol=1e-6)


def test_weights_that_balance_are_a_tie_despite_rounding():
    rows = [(*pair, *row) for pair in ("ab", "bc", "ca") for row in [(1, 0.1), (1, 0.2), (0, 0.3)]]
    found = log_of([*rows, ("a", "d", 0.5, 1)]).inspect(**OBSERVED)
    assert (found["n_cycles"], found["copeland_wins"], len(found["borda_winners"])) == (0, 0, 4)


def test_the_report_says_when_the_rule_for_ties_decides_the_winner():
    rows = [("a", "b", 0.5, 10), ("a", "c", 1, 10), ("a", "c", 0.5, 190), ("a", "d", 1, 10)]
    rows += records(("b", "c", 70, 30), ("b", "d", 10, 0), ("c", "d", 10, 0), ("a", "b", 5, 5))
    found = log_of(rows).inspect(**OBSERVED)
    (other,) = found["other_winners"]
    assert (found["borda_winner"], other["borda_winner"], other["option"]) == ("b", "a", "ties")
    assert """ties="drop" gives another winner: 'a' by Borda""" in str(found)


def test_the_arena_is_won_by_its_strongest_model(real_data):
    data = jd.data.read(real_data / "battles/chatbot_arena_20240814_counts.json")
    assert data.inspect()["condorcet_winner"] == "chatgpt-4o-latest"
    assert data.names[data.to_env().p.min(axis=1).argmax()] == "chatgpt-4o-latest"
    assert set(data.to_env(top=12).origin.names) == set(data.bradley_terry().index[:12])


@pytest.mark.parametrize(
    ("place", "n_wins", "n_ties"), [(-1, 4, 1), (-10, 4, 1), (30, 4, 1), (-1, 10, 0), (0, 3, 0)]
)
def test_a_lucky_newcomer_neither_wins_nor_is_kept(real_data, place, n_wins, n_ties):
    data = jd.data.read(real_data / "battles/llmfao_crowd.csv")
    order = data.bradley_terry().index
    data = with_newcomer(data, order[place], n_wins, n_ties)
    assert set(data.to_env(top=3).origin.names) == set(order[:3])
    p = data.to_env(winner="borda").p
    assert data.names[p.sum(axis=1).argmax()] == "GPT 4" and p[-1].max() < 0.9
