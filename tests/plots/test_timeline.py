import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

import jaxduel as jd
from jaxduel.results.results import Results
from tests.data.logs import log_of

T = 100_000
RUN = ("env", "policy", "seed", "t")


@pytest.fixture
def make(make_results):
    """Arm 2 takes over from arm 0 at round 40,000; seed 1 of "$a$" follows it at 50,000."""

    def make(names=("arms", "winner", "episode", "replay_length")):
        t = np.arange(T)
        arms = np.zeros((1, 2, 2, T, 2), np.int32)
        arms[0, 0, 1, 50_000:] = [2, 1]
        winner = np.broadcast_to(2 * (t >= 40_000), (1, 2, 2, T))
        episode, lengths = np.full((2, 1, 2, 2, T), -1)
        episode[0, 0], lengths[0, 0] = t >= 50_000, 0
        lengths[0, 0, 1, 1000], lengths[0, 0, 1, 45_000:50_000] = 2, 8192
        traces = {
            "arms": ((*RUN, "slot"), arms),
            "winner": (RUN, winner),
            "episode": (RUN, episode),
            "replay_length": (RUN, lengths),
        }
        curves = make_results(np.ones((1, 2, 2)), policies=["$a$", "plain"], rounds=[T])._curves
        coords = {dim: curves[dim] for dim in RUN[:3]}
        return Results(curves, xr.Dataset({name: traces[name] for name in names}, coords))

    return make


def test_it_draws_the_chosen_run(make):
    plays, replays = make().plot_timeline(policy="$a$", seed=1)
    shares = plays.images[0].get_array()
    np.testing.assert_array_equal(shares[:, [199, 200]].T, [[1, 0, 0], [0, 0.5, 0.5]])
    winner, restarts, false_ones = (np.array(lines.get_segments()) for lines in plays.collections)
    np.testing.assert_array_equal(winner, [[[0, 0], [40_000, 0]], [[40_000, 2], [T, 2]]])
    assert restarts[:, 0, 0].tolist() == [50_000]
    assert not len(false_ones)
    bars = [row.get_paths()[0].get_extents() for row in replays.collections[:2]]
    spans = [(bar.x0, bar.x1, round(bar.y0)) for bar in bars]
    assert spans == [(1000, 1250, 1), (45_000, 50_000, 13)]
    assert plays.get_title() == "$a$ on env 0, seed 1"
    assert not plays.title.get_parse_math()


def test_a_policy_without_replays_gets_one_panel(make):
    _, ax = plt.subplots()
    assert make(["arms", "winner"]).plot_timeline(ax, policy="plain", replays=False) is ax
    assert len(ax.images) == 1
    assert restarts_drawn(make().plot_timeline(policy="plain")) == {}


def restarts_drawn(ax):
    lines = ax.collections[1:]
    return {each.get_label(): [line[0, 0] for line in each.get_segments()] for each in lines}


@pytest.mark.parametrize(
    ("restarts", "after_a_change"),
    [
        ([], []),
        ([1, 30_000, 45_000, 46_000], [45_000]),
        ([40_000, 50_000], []),  # each stretch met one winner
        ([39_999, 40_001, 90_000], [40_001]),
    ],
)
@pytest.mark.parametrize("name", ["episode", "restarts"])
def test_a_restart_is_false_unless_the_winner_changed_since_the_last(
    make, name, restarts, after_a_change
):
    results = make(["arms", "winner", "episode"])
    # A count of restarts rises one round before the first round after the restart.
    counts = np.searchsorted(restarts, np.arange(T) + (name == "restarts"), side="right")
    traces = results.traces.rename(episode=name)
    traces[name][:] = counts
    ax = Results(results._curves, traces).plot_timeline(policy="plain")
    assert restarts_drawn(ax) == {
        "Restart after a new winner": after_a_change,
        "False restart: same winner": [t for t in restarts if t not in after_a_change],
    }


def test_a_change_that_was_undone_still_counts(make):
    results = make(["arms", "winner", "episode"])
    traces = results.traces.copy(deep=True)
    traces["winner"][..., 45_000:] = 0
    ax = Results(results._curves, traces).plot_timeline(policy="$a$")
    assert restarts_drawn(ax)["Restart after a new winner"] == [50_000]


@pytest.mark.parametrize("names", [[], ["arms"], ["arms", "winner", "episode"]])
def test_a_missing_trace_says_what_to_record(make, names):
    with pytest.raises(
        ValueError, match=r"record=\['arms', 'winner', 'episode', 'replay_length'\]"
    ):
        make(names).plot_timeline(policy="$a$", replays=True)
    with pytest.raises(ValueError, match=r"record=\['arms', 'winner'\], and 'episode' or 'rest"):
        make(names[:1]).plot_timeline(policy="$a$")
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "choose policy= from"),
        ({"policy": "plan"}, "Did you mean 'plain'"),
        ({"policy": "plain", "replays": True}, "pass replays=False"),
        ({"policy": "plain", "ax": [1, 2]}, "one matplotlib Axes"),
        ({"policy": "$a$", "env": "other"}, "env 'other' is unknown"),
        ({"policy": "$a$", "seed": 2}, "from 0 to 1, got 2"),
        ({"policy": "$a$", "ax": [1, 2]}, "two matplotlib Axes"),
    ],
)
def test_a_bad_choice_is_explained(make, options, message):
    with pytest.raises(ValueError, match=message):
        make().plot_timeline(**options)


def test_it_draws_a_short_simulation():
    env = jd.envs.Switching([[[0.5, 1.0], [0.0, 0.5]], [[0.5, 0.0], [1.0, 0.5]]])
    record = ["arms", "winner", "episode", "replay_length"]
    results = jd.simulate(env, jd.policies.Anaconda(), horizon=30, n_seeds=1, record=record)
    plays, _ = results.plot_timeline()
    plays.figure.canvas.draw()
    arms = results.traces["arms"].values[0, 0, 0]
    np.testing.assert_array_equal(plays.images[0].get_array()[1], arms.mean(axis=1))


def test_a_real_log_shows_its_names_its_periods_and_every_winner(tmp_path):
    names = ["$a$", "b", "c", "d"]
    cycle = [("$a$", "b"), ("b", "c"), ("c", "$a$"), *((arm, "d") for arm in names[:3])]
    rows = [(*pair, 1, 90) for pair in cycle] + [("d", arm, 1, 900) for arm in names[:3]] * 2
    data = log_of(rows, names, ["2001"] * 6 + ["2002"] * 3 + ["2004"] * 3)
    env = data.to_env(period="year", winner="copeland", change_points=[10, 16], rates="empirical")
    options = {"horizon": 30, "n_seeds": 1, "record": ["arms", "winner"], "out": tmp_path}
    results = jd.simulate(env, jd.policies.Uniform(), **options)
    for each in (results, jd.load(tmp_path)):
        ax = each.plot_timeline()
        ax.figure.canvas.draw()
        assert [label.get_text() for label in ax.get_yticklabels()] == names
        top = ax.child_axes[-1]
        assert [label.get_text() for label in top.get_xticklabels()] == ["2001", "2002", "2004"]
        assert top.get_xticks().tolist() == [5, 13, 23]
        lines = [[*line[:, 0], line[0, 1]] for line in ax.collections[0].get_segments()]
        assert lines == [[0, 10, 0], [0, 10, 1], [0, 10, 2], [10, 30, 3]]


def test_among_many_names_the_winners_keep_theirs(make):
    results = make(["arms", "winner"])
    origin = {"class": "Origin", "names": [f"arm {i}" for i in range(120)], "periods": ["a", "b"]}
    entry = {"label": "env 0", "options": {"origin": origin}}
    results._curves.attrs["manifest"] = json.dumps({"envs": [entry]})
    labels = [text.get_text() for text in results.plot_timeline(policy="plain").get_yticklabels()]
    assert labels[:2] == ["arm 0", "arm 2"] and len(labels) == 60
