"""What is done with ballots beyond their tally: intervals, majorities and the other rule."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import jaxduel as jd
from benchmarks.shrinkage import coverage

# Numbers of voters and each arm's rank. 9 is unranked.
VOTES = [
    (3, [0, 1, 2, 3]),
    (2, [1, 0, 9, 9]),
    (4, [9, 1, 1, 0]),
    (1, [2, 9, 0, 1]),
    (2, [9] * 3 + [0]),
]


@pytest.fixture
def ballots(read_text):
    def read(lines, n_arms=4, **options):
        names = "".join(f"# ALTERNATIVE NAME {i}: {i}\n" for i in range(1, n_arms + 1))
        return read_text(names + "\n".join(lines), format="preflib", **options)

    return read


def line_of(n_voters, ranks):
    tied = ([str(i + 1) for i in range(4) if ranks[i] == rank] for rank in range(4))
    return f"{n_voters}: " + ",".join("{" + ",".join(each) + "}" for each in tied if each)


@pytest.mark.parametrize("ridge", [0, 2])
@pytest.mark.parametrize("ties", ["half", "drop"])
@pytest.mark.parametrize("unranked", ["last", "ignore"])
def test_intervals_are_the_sandwich_over_voters(ballots, unranked, ties, ridge):
    data = ballots([line_of(*vote) for vote in VOTES], unranked=unranked, ties=ties)
    theta, low, high = data.bradley_terry(ridge=ridge).sort_index().to_numpy().T
    hessian, meat, n_voters = ridge * np.eye(4), ridge * np.eye(4), np.zeros(4)
    for n, ranks in VOTES:
        gradient, speaks = np.zeros(4), np.zeros(4, bool)
        for i, j in itertools.combinations(range(4), 2):
            if unranked == "ignore" and 9 in (ranks[i], ranks[j]):
                continue
            speaks[[i, j]] = True
            if ranks[i] != ranks[j] or ties == "half":
                x, p = np.eye(4)[i] - np.eye(4)[j], expit(theta[i] - theta[j])
                gradient += x * (p - (1 + np.sign(ranks[j] - ranks[i])) / 2)
                hessian = hessian + n * p * (1 - p) * np.outer(x, x)
        meat, n_voters = meat + n * np.outer(gradient, gradient), n_voters + n * speaks
    bread = (np.eye(4) - 1 / 4) @ np.linalg.pinv(hessian, 1e-10)
    variance = np.diag(bread @ meat @ bread.T) * n_voters / (n_voters - 1)
    radius = stats.t.ppf(0.975, n_voters - 1) * np.sqrt(variance)
    np.testing.assert_allclose([high - theta, theta - low], [radius, radius], rtol=1e-6)


def test_intervals_cover_when_50_voters_rank_30_arms():
    ours, wald = coverage(n_arms=30, n_voters=50, n_ranked=30, n_repeats=40, seed=1)
    assert 0.92 <= ours <= 0.98 and wald < 0.6


def test_a_single_voter_gives_no_interval(ballots):
    found = ballots(["1: 1,2,3,4"]).inspect()
    assert {row["ci_low"] for row in found["bradley_terry"]} == {None}
    assert json.dumps(found, allow_nan=False) and "allow for the voter" in str(found)
    table = ballots(["5: 1,2,3", "4: 3,2,1", "1: 2,4,1"], unranked="ignore").bradley_terry()
    assert table.index[table["ci_low"].isna()].tolist() == ["4"]


@pytest.mark.parametrize("options", [{}, {"unranked": "ignore"}, {"ties": "drop"}])
def test_an_election_keeps_its_exact_majorities(ballots, options):
    """The fit prefers 2, which is never far from the top."""
    data = ballots(["3: 1,2,3,4", "2: 2,3,4,1"], **options)
    assert data.bradley_terry().index[0] == "2" and data.inspect()["condorcet_winner"] == "1"
    np.testing.assert_array_equal(data.to_env().p, data.matrix)


def test_ballots_that_leave_pairs_out_lean_on_the_fit(ballots):
    data = ballots(["9: 1,2", "1: 2,1", "9: 2,3,4", "1: 4,3,2"], unranked="ignore")
    assert data.inspect()["condorcet_winner"] == "1" and data.to_env().origin.rates == "shrunk"
    assert data.inspect(unseen="half")["copeland_winners"] == ["2"]


def test_one_long_ballot_is_not_many_independent_wins(real_data):
    data = jd.data.read(real_data / "preflib/f1seasons_00052-00000001.soi", unranked="ignore")
    # Serafini was second in his only race.
    assert data.inspect()["group_winners"][0]["borda_winner"] in ("farina", "fagioli")
    assert "serafini" not in data.to_env(top=3, group="farina", winner="borda").origin.names


@pytest.mark.parametrize(
    ("rule", "winner", "other", "its_winner"),
    [("last", "2", "ignore", "1"), ("ignore", "1", "last", "2")],
)
def test_the_report_says_when_the_rule_for_unranked_decides(
    ballots, rule, winner, other, its_winner
):
    found = ballots(["3: 1,2,3", "7: 2,3"], 3, unranked=rule).inspect()
    assert found["condorcet_winner"] == winner
    assert [each["condorcet_winner"] for each in found["other_winners"]] == [its_winner]
    assert f"""unranked="{other}" gives another winner: '{its_winner}'""" in str(found)


def test_a_rule_that_changes_no_winner_goes_unsaid(ballots):
    found = ballots(["7: 1,2,3", "3: 1,2"], 3).inspect()
    assert found["other_winners"] == [] and "unranked" not in str(found)
