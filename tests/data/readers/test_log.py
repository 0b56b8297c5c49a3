import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.data.readers import log_csv

LOG = "left,right,winner\nNA,007,left\n007,Zoë,tie\nZoë,NA,right\nNA,NA,left\n"
ROWS = [("NA", "007", 1, 1), ("007", "Zoë", 0.5, 1), ("Zoë", "NA", 0, 1), ("NA", "NA", 1, 1)]
RECORDS = pd.read_csv(io.StringIO(LOG), dtype=str, na_filter=False).to_dict("records")


def rows(data):
    first, second = ([data.names[arm] for arm in side] for side in (data.first, data.second))
    return list(zip(first, second, data.score.tolist(), data.count.tolist(), strict=True))


def three_duels(header, outcomes):
    """x against y, which is a win, a loss and a tie."""
    return header + "\n" + "".join(f"x,y,{outcome}\n" for outcome in outcomes.split())


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        LOG.rstrip(),
        *(LOG.replace(",", separator) for separator in [";", "\t", "|", " , ", "  "]),
        "\ufeff" + LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        LOG.replace("\n", ",\n"),
        LOG.replace("\n", "\n,,\n\n  \n"),
        LOG.replace("\n", "\n# a, b, left\n"),
        LOG.replace("left", "LEFT").replace("winner", "Winner ").replace("tie", "Tie (bothbad)"),
        LOG.replace("Zoë,NA", "Zoe\u0308,NA"),
        "The winner and the loser, by day\nsep=,\n\n" + LOG,
        LOG.replace("Zoë,NA", "Zoë\u200b,NA"),
        "".join(
            f"| {line} |\n" for line in LOG.replace("\n", "\n---,---,---\n", 1).split()
        ).replace(",", " | "),
        LOG.replace("tie\n", "tie\nleft,right,winner\n"),
        "".join(f'"a,\n# b",{line}\n' for line in LOG.split()).replace('"a,\n# b"', "note", 1),
        "".join(
            ",".join(f'"{cell}"' for cell in line.split(",")[::-1]) + "\n" for line in LOG.split()
        ),
        json.dumps(RECORDS, indent=1),
        json.dumps({"title": "Votes", "by": "us", "battles": RECORDS}),
        "\n\n".join(map(json.dumps, RECORDS)),
        *(pd.DataFrame(RECORDS).to_json(orient=orient) for orient in ["columns", "split", "table"]),
    ],
)
def test_every_saving_gives_the_same_log(read_text, text):
    data = read_text(text)
    assert (data.kind, data.names, rows(data)) == ("log", ["007", "NA", "Zoë"], ROWS)
    assert data.dates is None and data.first.dtype == np.int32


def test_a_frame_is_read_and_left_as_it_was():
    frame = pd.DataFrame(RECORDS)
    for given_frame in [
        frame,
        frame.astype(object),
        frame.astype("category"),
        frame.set_index("left"),
    ]:
        before = given_frame.copy()
        assert rows(jd.data.read(given_frame)) == ROWS
        pd.testing.assert_frame_equal(given_frame, before)
    with pytest.raises(ValueError, match="DataFrame, row 12, column 'left': the arm has no name"):
        jd.data.read(frame.set_axis([10, 11, 12, 13]).replace({"left": {"Zoë": None}}))


@pytest.mark.parametrize(
    ("header", "outcomes", "options"),
    [
        ("model_a,model_b,winner", "model_a model_b both_bad", {}),
        ("Model A,Model B,Outcome", "A B draw", {}),
        ("player1,player2,result", "player1 player2 =", {}),
        ("white,black,result", "1-0 0-1 1/2-1/2", {}),
        ("HomeTeam,AwayTeam,Result", "H A D", {}),
        ("left,right,winner", "x Y tie", {}),
        ("left,right,winner", "x right tie", {}),
        ("home_team,away_team,home_score,away_score", "10,9 -1,0 2,2.0", {}),
        ("a,b,a_points,b_points", '"1,200.5",900 "-1.000,5",-2 "1,000,000",1e6', {}),
        ("a,b,score_b,score_a", '"0,5","0,75" 1e1,2 3,3', {}),
        ("model_a,model_b,winner_model_a,winner_model_b,winner_tie", "1,0,0 0,1,0 0,0,1", {}),
        ("a,b,winner", "1 -1.0 0", {"outcomes": {1: "first", "-1": "second", 0: "tie"}}),
        ("a,b,winner", "a void b tie", {"outcomes": {"VOID": "skip"}}),
        ("a,b,a_score,b_score", "1,0 NA,NA 0,1 , 0,0", {"outcomes": {"NA": "skip", "": "skip"}}),
        ("p,q,won", "p q tie", {"columns": {"first": "p", "second": "Q", "winner": "won"}}),
        ("right,left,winner", "right left tie", {"columns": {"first": "right", "second": "left"}}),
        (
            "a,b,winner,u,v",
            "b,1,0 b,0,1 b,1,1",
            {"columns": {"first_score": "u", "second_score": "v"}},
        ),
    ],
)
def test_outcomes_are_recognised_or_named(read_text, header, outcomes, options):
    data = read_text(three_duels(header, outcomes), **options)
    assert rows(data) == [("x", "y", 1, 1), ("x", "y", 0, 1), ("x", "y", 0.5, 1)]


def test_records_and_counts_of_rows_are_read():
    frame = pd.DataFrame(RECORDS)
    for given_log in (RECORDS, frame.value_counts(sort=False), frame.map(str.encode)):
        assert sorted(rows(jd.data.read(given_log))) == sorted(ROWS)
    with pytest.raises(ValueError, match="column '0': '2' may say how often"):
        jd.data.read(pd.concat([frame] * 2).groupby(list(frame)).size())


def test_winners_and_losers_may_have_counts_and_drawn_rows(read_text):
    data = read_text("Loser,Winner,Count,Draw\nx,y,3,FALSE\ny,x,2.0,TRUE\ny,z,0,\n")
    assert (data.names, rows(data)) == (["x", "y", "z"], [("y", "x", 1, 3), ("x", "y", 0.5, 2)])


def test_a_result_beside_winner_and_loser_marks_draws(read_text):
    assert read_text("winner,loser,result\nx,y,KO\nx,y,Draw\ny,x,1\n").score.tolist() == [1, 0.5, 1]


def test_a_fraction_in_a_frame_is_not_thousands():
    with pytest.raises(ValueError, match=r"'1\.125' must be a whole number"):
        jd.data.read(pd.DataFrame({"winner": "x", "loser": "y", "count": [1.125, 2]}))


def test_numbers_as_names_survive_a_gap(read_text):
    assert read_text("a,b,winner\n1,2,1.0\n2,3,3.0\n").score.tolist() == [1, 0]
    text = json.dumps([{"winner": 2**53 + 1, "loser": 2**53}, {}])
    assert read_text(text).names == [str(2**53), str(2**53 + 1)]


@pytest.mark.parametrize("opening", ["", "[", '{"title": "Votes", "rows": ['])
def test_too_many_arms_are_refused_before_the_end_of_json(read_text, opening):
    records = [f'{{"winner": {i}, "loser": {-i}}}' for i in range(2200)]
    with pytest.raises(ValueError, match="more than 4,096 arms"):
        read_text(opening + (",\n" if opening else "\n").join([*records, "not JSON"]))


def test_tallies_are_not_expanded(read_text):
    text = "a;b;wins;losses;ties;both bad;count\n"
    text += "x;y;3.000.000.000;1.250;1;2;3000001253\ny;z;7;0;;0;7\n"
    data = read_text(text)
    expected = [("x", "y", 1, 3 * 10**9), ("x", "y", 0.5, 3), ("x", "y", 0, 1250), ("y", "z", 1, 7)]
    assert (data.kind, rows(data)) == ("counts", expected)
    assert rows(read_text(text, columns={"ties": ["ties"], "count": None}))[1] == ("x", "y", 0.5, 1)


def test_ties_may_be_dropped(read_text):
    data = read_text("a,b,winner,date\nx,z,tie,2024-01-01\nx,y,b,2024-01-02\n", ties="drop")
    assert (data.names, rows(data)) == (["x", "y", "z"], [("x", "y", 0, 1)])
    assert data.dates == [np.datetime64("2024-01-02")]


def test_arms_named_like_sides_are_told_from_labels(read_text):
    assert read_text("left,right,winner\nB,A,A\nC,A,C\n").score.tolist() == [0, 1]
    assert read_text("left,right,winner\nB,C,A\nA,C,B\n").score.tolist() == [1, 0]
    text = "left,right,winner\nA,B,A\nB,A,A\n"
    with pytest.raises(ValueError, match=r"row 3.*name or a label.*outcomes=\{'A': 'name'\}"):
        read_text(text)
    assert read_text(text, outcomes={"A": "name"}).score.tolist() == [1, 0]
    assert read_text(text, outcomes={"A": "first"}).score.tolist() == [1, 1]


def test_numbers_as_names_keep_their_order():
    data = jd.data.read(pd.DataFrame({"a": [10, 2], "b": [2.0, 0.0], "winner": [2, 2]}))
    assert (data.names, data.score.tolist()) == (["0", "2", "10"], [0, 1])


def test_names_in_another_letter_case_are_merged_with_a_warning(read_text):
    text = "winner,loser\nGPT,x\ngpt,x\nx,gpt\nx.,gpt\n"
    with pytest.warns(UserWarning, match="read 'GPT' as 'gpt', 'x.' as 'x'; match_case=True"):
        assert read_text(text).names == ["gpt", "x"]
    assert read_text(text, match_case=True).names == ["GPT", "gpt", "x", "x."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + LOG + "\nNA,007,lfet", r"row 9, column 'winner': 'lfet'.*outcomes=\{'lfet'"),
        (LOG + "NA,007,Zoë", "row 6.*'Zoë' is neither"),
        (LOG + "NA,007,1", "row 6.*'1' is neither"),
        (LOG + "NA,007", "row 6.*'' is neither"),
        (LOG + "Total,,4", "row 6, column 'right': the arm has no name"),
        (LOG + 'NA,"007,left\n', "row 6: a quote is never closed"),
        (LOG + 'NA,"007,left\nNA,007",left', "row 6.*is a quote left open"),
        ("winner,loser\nKorea, South,x\n", "row 2: the row has more cells"),
        ("winner,loser\nx,y\n\nx,y,1,2,3,4\n", "row 4: the row has more cells"),
        ("a,b,a_score,b_score\nx,y,1,0\nx,y,NA,1", r"row 3.*'NA' is not a score.*'skip'"),
        ("a;b;a_score;b_score\nx;y;1.200;900", "thousands or decimals"),
        ("a,b,wins,losses\nx,y,,1", "row 2, column 'wins'"),
        ("winner,loser\nx,y\nDraw,x", "row 3.*'Draw' does not say who tied"),
        ("a,b,a_score,b_score\nx,y,1,inf", "row 2, column 'b_score'"),
        ('a,b,a_score,b_score\nx,y,"1,200",900', "thousands or decimals"),
        *((f"winner,loser,count\nx,y,{n}", "row 2.*whole number") for n in [-1, 0.5, "", "1.000"]),
        ("a,b,left,right,winner\nx,y,x,y,a", r"both 'a' and 'left'.*columns=\{'first': 'a'\}"),
        ("a,b,winner,winner\nx,y,a,b", "two columns are named 'winner'"),
        ("left,right,won\nx,y,left\n", "columns="),
        ("left,right,winner\n", "no comparisons"),
        ("winner,loser\nx,x\n", "one arm"),
        ("winner,loser\nx,x\nx,a\na,A\n", "row 4.*'a' meets 'A'.*match_case=True"),
        (f"[{[0] * 4097}, not JSON", "4,097 arms, past the limit"),
        ('winner,loser,note\nx,y,\nx,y,"so\ny,x,\ny,x,a "b', "line 3: a quote is never closed"),
        ('{"x": {"x": 0.5, "y": 0.6}, "y": {"x": 0.4, "y": 0.5}}', "two arms and one outcome"),
        ("[]", "no comparisons"),
        (json.dumps([*RECORDS, {"left": "x", "right": "y"}]), "record 5, column 'winner'"),
        (json.dumps([*RECORDS, 3]), "record 5: .*object"),
        (json.dumps([{"winner": ["x"], "loser": "y"}]), "record 1, column 'winner'.* text"),
        ('{"winner": "x", "loser": "y"}\n\n{"winner": "x"}', "line 3, column 'loser'"),
        ('{"winner": "x", "loser": "y"}\n{"winner": "x",', "line 2, .*not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"models": ["x"], "X": [[0, -1]], "Y": [[1, 2]]}', "two places in models"),
        *(
            ("winner,loser\n" + "".join(f"x,{i}\n" for i in range(n)), "more than 4,096 arms")
            for n in [4096, 20_000]
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_log_is_explained(read_text, text, message):
    with pytest.raises(ValueError, match=f"sample.txt.*{message}"):
        read_text(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"winner": "won"}}, "no column is named 'won'; there are 'left', 'right'"),
        ({"columns": {"frist": "left"}}, "Did you mean 'first'"),
        ({"columns": {"first": "left", "second": "left"}}, "'left' twice"),
        ({"columns": {"winner": None}}, "two arms and one outcome"),
        ({"columns": ["left"]}, "must be a dict"),
        ({"outcomes": {"left": "won"}}, "Choose from: first"),
        ({"ties": "ignore"}, "Choose from: half, drop"),
        ({"date_format": "%d/%m/%Y"}, r"date_format.*columns=\{'date'"),
    ],
)
def test_a_bad_option_is_explained(read_text, options, message):
    with pytest.raises(ValueError, match=message):
        read_text(LOG, **options)


def test_chunks_may_start_with_any_row(read_text, monkeypatch):
    monkeypatch.setattr(log_csv, "_CHUNK_CELLS", 21)
    text = "a,b,a_score,b_score\nx,y,1,0\n" + "\n" * 7 + 'x,y,"0,5",1\n\nz,y,2,2\n' * 3
    assert read_text(text).score.tolist() == [1, 0, 0.5, 0, 0.5, 0, 0.5]
    for n_blank in range(3):
        with pytest.raises(ValueError, match=f"row {19 + n_blank}: the row has more cells"):
            read_text(text + "\n" * n_blank + "x,y,1,0,1,1,1,1\n")


NAMES = st.sampled_from(["NA", "null", "007", "7", "a,b", 'say "x"', "x;y", "#1", "é", "True"])


@given(st.lists(st.tuples(NAMES, NAMES), max_size=6), st.sampled_from(",;\t"))
def test_any_names_read_back(read_text, pairs, sep):
    pairs = [*pairs, ("x", "y")]
    text = pd.DataFrame(pairs, columns=["winner", "loser"]).to_csv(sep=sep, index=False)
    assert [row[:2] for row in rows(read_text(text))] == pairs


@pytest.mark.parametrize(
    "name",
    [
        *("llmfao_crowd.csv", "football_1990on.csv"),
        *("genai_arena_20240220.json", "chatbot_arena_20240814_counts.json"),
    ],
)
def test_real_logs_give_their_facts(real_data, facts, name):
    # The facts count the votes that were not anonymous too.
    options = {"columns": {"status": None}} if name.startswith("genai") else {}
    data, expected = jd.data.read(real_data / "battles" / name, **options), facts[f"battles/{name}"]
    assert data.left_out == {}
    assert len(data.names) == expected["n_arms"]
    assert data.count.sum() == expected["n_comparisons"]
    assert data.count[data.score == 0.5].sum() == expected["n_ties"]
    assert data.count[data.first == data.second].sum() == expected["n_self_battles"]
    if "first_date" in expected:
        assert data.dates.min() == np.datetime64(expected["first_date"])
        assert data.dates.max() == np.datetime64(expected["last_date"])
    if "labels" in expected:
        assert (data.score == 1).sum() == expected["labels"]["model_a"]


def test_the_arena_counts_read_the_same_from_a_frame(real_data, facts):
    name = "battles/chatbot_arena_20240814_counts.json"
    content = json.loads((real_data / name).read_text())
    frame = pd.DataFrame(content["Y"], columns=["wins", "losses", "ties", "both_bad"])
    frame[["model_a", "model_b"]] = np.array(content["models"])[content["X"]]
    data = jd.data.read(frame)
    assert rows(data) == rows(jd.data.read(real_data / name))
    assert data.count[data.score == 1].sum() == facts[name]["win_loss_tie_bothbad"][0]
