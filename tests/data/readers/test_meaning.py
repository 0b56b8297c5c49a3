"""Every row is used, counted as left out, or an error; and the files that users have."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxduel as jd

pytestmark = pytest.mark.filterwarnings("error")

VOTES, MATCHES = "left,right,winner", "home,away,home_score,away_score"


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def records(keys, *rows, **same):
    return json.dumps([same | dict(zip(keys.split(), row, strict=True)) for row in rows])


def alpaca(*preferences):
    return records("preference", *zip(preferences), generator_1="ash", generator_2="oak")


def mt_bench(*verdicts):
    same = {"question_id": 81, "model_1": "ash", "model_2": "oak", "judge": ["gpt-4", "pair"]}
    return "\n".join(json.dumps(same | {"g1_winner": a, "g2_winner": b}) for a, b in verdicts)


def check(data, ash, oak, left_out=None):
    one, other = data.names.index("ash"), data.names.index("oak")
    assert [data.wins[one, other], data.wins[other, one]] == pytest.approx([ash, oak], abs=1e-15)
    assert data.left_out == (left_out or {})


COMMENTS = [
    ('prompt,model_a,model_b,winner / "# Role",ash,oak,model_b / hi,ash,oak,model_a', 1, 1),
    ("prompt,model_a,model_b,winner / # Role,ash,oak,model_b / hi,ash,oak,model_a", 1, 1),
    (f"prompt,{VOTES} / # Role, ash, oak, right / #,ash,oak,left", 1, 1),
    (f'prompt,note,{VOTES} / # Role,"two\n# lines",ash,oak,right / hi,,ash,oak,left', 1, 1),
    (f'{VOTES} / # she said, "no / ash,oak,left / # 5" tall / ash,oak,right', 1, 1, {"comment": 2}),
    (f"{VOTES} / #,,,,,,,,x / ash,oak,left / #note / # one, two, three", 1, 0, {"comment": 3}),
    (f"{VOTES} / ash,oak,left /   # set in, a little", 1, 0, {"comment": 1}),
    ("winner,loser / ash,oak / # saved by Ann, 2024", 1, 0, {"comment": 1}),
    ("left right winner / # ash won / ash oak left", 1, 0, {"comment": 1}),
    ("winner,loser / ash,oak / # 1,oak / oak,# 1 / #2,oak", 1, 0),
]
WEIGHTS = [
    (f"{VOTES},weight / ash,oak,left,1 / ash,oak,right,10", 1, 10),
    (f"{VOTES},Sample Weight / ash,oak,left,1.125 / ash,oak,right,0.1", 1.125, 0.1),
    (f"{VOTES},freq,weight / ash,oak,left,3,0.5 / ash,oak,right,0,1", 1.5, 0, {"a count of 0": 1}),
    ("winner;loser;weight / ash;oak;0,25 / oak;ash;1 200", 0.25, 1200),
    ("a,b,winner_a,winner_b,count / ash,oak,1,0,5 / ash,oak,0,1,2", 5, 2),
    ("a,b,wins,losses,weight / ash,oak,3,1.5,2", 6, 3),
    (f"{VOTES},weight,n,votes / ash,oak,left,Lightweight,1,many", 1, 0),
    (f"number,{VOTES}" + "".join(f" / {n},ash,oak,left" for n in range(1, 11)), 10, 0),
    ("winner,loser,winner_weight,token_count,size / ash,oak,70,512,7", 1, 0),
    (f"{MATCHES},total / ash,oak,2,1,3", 1, 0),
    ("a,b,wins,losses,num_draws,games / ash,oak,1,2,4,7", 3, 4),
]
TIES = [
    (f"{VOTES},tie / ash,oak,left,true", 0.5, 0.5),
    (f"{VOTES},is_draw / ash,oak,,1 / ash,oak,ash,0", 1.5, 0.5),
    (f"{MATCHES},draw / ash,oak,2,1,3.4", 1, 0),  # the odds
    ("a,b,winner,winner_a,winner_b,winner_tie / ash,oak,a,0,0,1 / ash,oak,a,1,0,0", 1.5, 0.5),
    ("winner,loser,drawn / ash,oak,yes", 0.5, 0.5),
    *((f"{VOTES},{name} / ash,oak,left,T", 0.5, 0.5) for name in ("tie_flag", "wasTie", "Equal?")),
]
AGREEING = [
    (f"{MATCHES},winner / ash,oak,2,1,ash / ash,oak,1,1,oak", 1, 1),  # on penalties
    (f"{VOTES},label,result,score / ash,oak,left,maths,KO,0.3 / ash,oak,right,,,", 1, 1),
    ("winner,loser,score / ash,oak,0-1", 1, 0),
    (f"{MATCHES},result / ash,oak,2,1,1 / ash,oak,0,1,0 / ash,oak,1,1,0 / oak,ash,3,0,1", 1.5, 2.5),
    (f"{VOTES},toss_winner / ash,oak,left,oak", 1, 0),
    (
        records("result id", ({"tokens": 3}, [1]), winner="ash", loser="oak", date="2024-03-01"),
        1,
        0,
    ),
]
NO_RESULT = [
    (
        f"{MATCHES},status / ash,oak,2,1,finished / oak,ash,0,0,postponed",
        *(1, 0, {"status is postponed": 1}),
    ),
    (
        f"{MATCHES},Match Status / ash,oak,2,1,FT / oak,,,,Scheduled",
        1,
        0,
        {"Match Status is Scheduled": 1},
    ),
    (f"{VOTES},state / ash,oak,left,Ohio / ash,oak,tie,void", 1, 0, {"state is void": 1}),
    (f"{MATCHES},cancelled / ash,oak,2,1,0 / oak,ash,0,0,1", 1, 0, {"cancelled is 1": 1}),
    (f"{VOTES},exclude / ash,oak,left,no / ash,oak,right,yes", 1, 0, {"exclude is yes": 1}),
    (f"{VOTES},include / ash,oak,left,1.0 / ash,oak,right,0.0", 1, 0, {"include is 0.0": 1}),
    (
        f"{VOTES},AssignmentStatus / ash,oak,left,Approved / ash,oak,right,Rejected",
        *(1, 0, {"AssignmentStatus is Rejected": 1}),
    ),
    (
        f"{MATCHES},fixture.status.long / ash,oak,2,1,Match Finished / oak,ash,0,0,Match Postponed",
        *(1, 0, {"fixture.status.long is Match Postponed": 1}),
    ),
    (f"{VOTES},marital_status / ash,oak,left,pending", 1, 0),
    (f"{MATCHES},result / ash,oak,2,1,H / oak,ash,0,0,Abandoned", 1, 0, {"no result": 1}),
    (f"{MATCHES} / ash,oak,2,1 / oak,ash,NA,NA / oak,elm,,", 1, 0, {"no result": 2}),
    ("winner,loser,result / ash,oak,KO / oak,ash,No contest", 1, 0, {"no result": 1}),
    (f"{VOTES} / ash,oak,left / ash,oak,error", 1, 0, {"no result": 1}),
    (f"{VOTES} / ash,oak,left / ash,Void,Void", 1, 0),
    (f"{VOTES},note / ash,oak,left, / ,,,see below / ,,,", 1, 0, {"no arms or outcome": 1}),
    (f"{VOTES} / ash,oak,left / {VOTES} / left,right,left", 1, 0, {"the header again": 1}),
    (
        records(
            "winner anony", ("model_a", True), ("model_b", False), model_a="ash", model_b="oak"
        ),
        *(1, 0, {"anony is False": 1}),
    ),
]
REPEATS = [
    ("match_id,winner,loser / 1,ash,oak / 1,ash,oak / 2,oak,ash", 1, 1, {"a repeated id": 1}),
    (f"id,{VOTES} / g1,ash,oak,left / g1,oak,ash,right", 1, 0, {"a repeated id": 1}),
    (f"id,worker,{VOTES} / 1,7,ash,oak,left / 1,8,ash,oak,left", 2, 0),
    ("year,match_num,winner,loser / 2023,1,ash,oak / 2024,1,ash,oak / 2025,1,oak,ash", 2, 1),
    ("id,winner,loser / 1,ash,oak / 1,ash,elm / ,ash,oak / ,ash,oak", 3, 0),
    (f"id,winner,loser / {2**53},ash,oak /  / {2**53 + 1},ash,oak", 2, 0),
]
USERS_FILES = [
    (alpaca(1.2, 1.9), 0.9, 1.1),
    (alpaca(1, 2, 2, 0, None), 1.5, 2.5, {"no result": 1}),
    ("generator_2,generator_1,preference / oak,ash,1.25", 0.75, 0.25),
    ("model_1,model_2,preference / ash,oak,1.25 / ash,oak,2", 0.75, 1.25),
    ("model_a,model_b,p_a / ash,oak,0.25 / oak,ash,0.125", 1.125, 0.875),
    (mt_bench(("model_1", "model_1"), ("model_1", "model_2")), 1.5, 0.5),
    (mt_bench(("model_2", "tie"), ("model_1", "error")), 0.5, 0.5, {"no result": 1}),
    (f"question_id,judge,turn,{VOTES} / 81,x,1,ash,oak,tie (inconsistent)", 0.5, 0.5),
    ("model_a,model_b,win / ash,oak,leftvote / ash,oak,rightvote / oak,ash,rightvote", 2, 1),
    ("model_a,model_b,vote / ash,oak,tievote / ash,oak,bothbad_vote", 1, 1),
    ("HomeTeam,AwayTeam,FTHG,FTAG,FTR / ash,oak,2,1,H / oak,ash,0,0,D", 1.5, 0.5),
    ("HomeTeam,AwayTeam,FTHG,FTAG,HTHG,HTAG,HTR / ash,oak,2,1,0,1,A", 1, 0),
    ("HomeTeam,AwayTeam,FTHG,FTAG,FTR,B365H / ash,oak,2,1,H,1.4,,,,,,, / ,,,,,,,,,", 1, 0),
    ("Home,Away,HG,AG,Res / ash,oak,0,1,A / ash,oak,,,", 0, 1, {"no result": 1}),
    ("home,away,score / ash,oak,2-1 / oak,ash,0:0", 1.5, 0.5),
    ("Team 1,FT,Team 2 / ash,9–10,oak / ash,,oak", 0, 1, {"no result": 1}),
]


@pytest.mark.parametrize(
    "case",
    [*COMMENTS, *WEIGHTS, *TIES, *AGREEING, *NO_RESULT, *REPEATS, *USERS_FILES],
    ids=lambda case: case[0][:60],
)
def test_a_log_is_read_with_no_option(read_text, case):
    check(read_text(lines(case[0])), *case[1:])


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        (
            f"{VOTES} / ash,oak,left / # ash,oak,right",
            "line 3 may be a row or a comment.*comments='skip' or comments='read'",
            {"comments": "skip"},
            (1, 0, {"comment": 1}),
        ),
        ("winner,loser / ash,oak / # 1,oak", "line 3", {"comments": "read"}, (1, 0)),
        ("winner,loser / ash,oak / #oak,ash", "line 3", {"comments": "read"}, (1, 0)),
        (
            "date,winner,loser / 2024-03-01,ash,oak / #2024-03-02,oak,ash",
            *("line 3", {"comments": "skip"}, (1, 0, {"comment": 1})),
        ),
        *(
            (f"winner,loser,{name} / ash,oak,3", repr(name), {"columns": {"count": name}}, (3, 0))
            for name in ("cnt", "wins", "size", "occurrences", "pair_count", "Survey Weight")
        ),
        ("a,b,wins,losses,games / ash,oak,1,2,7", "sum", {"columns": {"count": None}}, (1, 2)),
        (
            f"{MATCHES} / ash,oak,2,1 / oak,ash,-1,-1",
            *("may mean no result", {"outcomes": {-1: "skip"}}, (1, 0, {"no result": 1})),
        ),
        *(
            (f"{MATCHES},{name} / ash,oak,2,1,oak", name, {"columns": {"winner": name}}, (0, 1))
            for name in ("chosen", "decision", "winning_team", "winner_name", "human_label")
        ),
        (
            f"{MATCHES},label / ash,oak,2,1,1 / ash,oak,2,1,0",
            *("row 3, column 'label'", {"columns": {"first_score": "home_score"}}, (2, 0)),
        ),
        (
            "Match No,winner,loser / 1,ash,oak / 1,ash,oak / 2,oak,ash",
            *("row 3", {"columns": {"id": "Match No"}}, (1, 1, {"a repeated id": 1})),
        ),
        (f"{VOTES},n / ash,oak,left,3", "column 'n'", {"columns": {"count": "n"}}, (3, 0)),
        (
            f"{VOTES},num_votes / ash,oak,left,3",
            "'num_votes'",
            {"columns": {"count": None}},
            (1, 0),
        ),
        (f"{VOTES},w / ash,oak,left,0.5", "column 'w'", {"columns": {"count": "w"}}, (0.5, 0)),
        (f"{VOTES},count,n / ash,oak,left,2,7", "'n'", {"columns": {"weight": None}}, (2, 0)),
        (
            f"{VOTES},count / ash,oak,left,0.5",
            "'count'",
            {"columns": {"weight": "count"}},
            (0.5, 0),
        ),
        (f"{VOTES},tie / ash,oak,left,x", "column 'tie'", {"columns": {"ties": None}}, (1, 0)),
        (
            "model_a,model_b,score_a,score_b,preference / ash,oak,0.9,0.1,model_b",
            "row 2, column 'preference': 'model_b' disagrees with 'score_a'",
            {"columns": {"winner": "preference"}},
            (0, 1),
        ),
        (
            f"{VOTES},choice / ash,oak,left,oak",
            "'choice'",
            {"columns": {"winner": "winner"}},
            (1, 0),
        ),
        (
            "HomeTeam,AwayTeam,FTHG,FTAG,FTR / ash,oak,2,1,D",
            "'FTHG'.*disagrees with 'FTR'",
            {"columns": {"first_score": "FTHG"}},
            (1, 0),
        ),
        (
            "winner,loser,winner_score,loser_score / ash,oak,68,72",
            "disagrees with 'winner_score'",
            {"columns": {"winner": "winner"}},
            (1, 0),
        ),
        (
            f"{MATCHES},status / ash,oak,3,0,Awarded",
            "column 'status': 'Awarded'",
            {"outcomes": {"Awarded": "keep"}},
            (1, 0),
        ),
        (f"{VOTES},status / ash,oak,left,0", "'status'", {"columns": {"status": None}}, (1, 0)),
        (
            "match_id,winner,loser / 1,ash,oak / 1,oak,ash",
            "row 3, column 'match_id'.*another result",
            {"columns": {"id": None}},
            (1, 1),
        ),
        (
            "id,who,winner,loser / 1,Ann,ash,oak / 1,Bob,ash,oak",
            "row 3, column 'id'",
            {"columns": {"id": "id"}},
            (1, 0, {"a repeated id": 1}),
        ),
        (
            f"{VOTES},human_winner / ash,oak,left,oak",
            "'human_winner'",
            {"columns": {"winner": "winner"}},
            (1, 0),
        ),
        (
            "winner,loser / ash,oak / loser,winner",
            "may be a header",
            {"outcomes": {"loser": "skip"}},
            (1, 0, {"no result": 1}),
        ),
        ("away,home,score / oak,ash,2-1", "whose score", {"columns": {"first": "home"}}, (1, 0)),
        (
            "a,b,preference / ash,oak,0.7",
            "whose chance",
            {"columns": {"probability": "preference"}},
            (0.7, 0.3),
        ),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read_text, text, message, options, expected):
    with pytest.raises(ValueError, match=message) as caught:
        read_text(lines(text))
    (name, value), *_ = options.items()
    assert f"{name}={value!r}" in str(caught.value)
    check(read_text(lines(text), **options), *expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (alpaca(1.2, 2.5), "record 2.*'2.5' is not a preference from 1 to 2"),
        (alpaca(1, 0), "'1' is neither a known outcome"),
        ("home,away,p_home,p_draw,p_away / ash,oak,0.4,0.4,0.2", "two arms and one outcome"),
        ("ash,oak / elm,ash / winner,loser / ash,oak", "line 1 is a row above the header"),
        ("a,b,p_a / ash,oak,1.5", "'1.5' is not a probability"),
        (f"{VOTES},weight / ash,oak,left,-1", "column 'weight'.*from 0 to"),
        (f"{VOTES},weight / ash,oak,left,2 / ash,oak,left,", "row 3, column 'weight'"),
        (f"{VOTES} / ash,oak,left / ash,oak,", "row 3.*'' is neither"),  # it may be a draw
        (f"{VOTES},anony / ash,oak,left,false", "no comparisons; 1 left out: anony is false"),
        (f"prompt,{VOTES} / # Role,ash,oak,lfet", "'lfet' is neither"),
    ],
)
def test_a_cell_that_cannot_be_used_is_an_error(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(lines(text))


@pytest.mark.parametrize("separator", " ,;\t")
def test_a_log_with_no_header_takes_its_columns_by_position(read_text, separator):
    text = lines("7 ash oak ash / 7 oak ash ash / 7 ash oak oak").replace(" ", separator)
    columns = {"first": 1, "second": 2, "winner": 3}
    with pytest.raises(ValueError, match=r"columns=.*places from 0"):
        read_text(text)
    header = separator.join(["day", "left", "right", "winner"])
    rows = [line.split(separator) for line in text.splitlines()]
    for saved in (text, f"{header}\n{text}", json.dumps(rows)):
        check(read_text(saved, columns=columns), 2, 1)
    check(jd.data.read(pd.DataFrame(rows), columns=columns), 2, 1)
    check(read_text(f"# Votes\n{text}", columns=columns), 2, 1, {"comment": 1})
    assert read_text("0 1\n1 0\n0 1\n", columns={"winner": 0, "loser": 1}).wins[0, 1] == 2


def test_an_unknown_header_is_not_taken_for_a_duel(read_text):
    with pytest.raises(ValueError, match=r"row 1.*'won' may be a header"):
        read_text("won,lost\nash,oak\noak,ash\n", columns={"winner": 0, "loser": 1})


def test_inspect_lists_the_rows_left_out(read_text):
    text = f"{VOTES},anony / x,y,left,true / x,y,tie,true / y,x,left,false / x,y,right,true"
    facts = read_text(lines(text), ties="drop").inspect()
    assert facts["left_out"] == {"anony is false": 1, "a tie": 1} and facts["n_comparisons"] == 2
    assert "1: anony is false" in repr(facts) and "1: a tie" in repr(facts)


def test_the_real_arena_leaves_out_votes_that_were_not_anonymous(real_data):
    path = real_data / "battles/genai_arena_20240220.json"
    anonymous = [vote["anony"] for vote in json.loads(path.read_text())]
    data = jd.data.read(path)
    assert (data.count.sum(), *data.left_out.values()) == (sum(anonymous), anonymous.count(False))


PIECES = ["# ", "#", '"', '""', ",", ";", "\t", "|", "\n", "\r\n", " ", "\\", "'", "é", "NA", "---"]
PIECES += ["ash,oak,left", VOTES, "qid:1 1:0.5", "[{", "\ufeff", "\u2028", "\x1b"]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
ARMS = st.sampled_from(["ash", "oak", "NA", "007", "a,b", 'say "x"', "#1"])
SHARES = {"left": 1, "right": 0, "tie": 0.5, "error": None}
ROWS = st.tuples(HOSTILE, ARMS, ARMS, st.sampled_from(list(SHARES)), st.integers(0, 8), HOSTILE)


@settings(max_examples=150)
@given(
    st.lists(ROWS, max_size=8),
    st.permutations(range(6)),
    st.sampled_from([",", ";", "\t", "|", "json", "jsonl"]),
)
def test_random_logs_with_hostile_text_give_back_their_tallies(read_text, rows, order, saving):
    rows = [*rows, ("", "ash", "oak", "left", 4, "")]
    frame = pd.DataFrame(rows, columns=["prompt", "left", "right", "winner", "weight", "answer"])
    frame = frame.assign(weight=frame["weight"] / 4).iloc[:, list(order)]
    if saving.startswith("json"):
        data = read_text(frame.to_json(orient="records", lines=saving == "jsonl"))
    else:
        data = read_text(frame.to_csv(sep=saving, index=False))
    wins = np.zeros_like(data.wins)
    for _, left, right, winner, quarters, _ in rows:
        if SHARES[winner] is not None and left != right:
            one, other = data.names.index(left), data.names.index(right)
            wins[one, other] += quarters / 4 * SHARES[winner]
            wins[other, one] += quarters / 4 * (1 - SHARES[winner])
    np.testing.assert_array_equal(data.wins, wins)
    assert len(data.score) + sum(data.left_out.values()) == len(rows)


@pytest.mark.parametrize(
    ("header", "agrees", "disagrees"),
    [
        (f"{VOTES},loser", "ash,oak,ash,oak", "ash,oak,ash,ash"),
        (f"{MATCHES},result", "ash,oak,2,1,W", "ash,oak,1,2,W"),
        (f"{VOTES},result", "ash,oak,left,W", "ash,oak,left,L"),
    ],
)
def test_a_loser_or_a_letter_must_agree_with_the_outcome(read_text, header, agrees, disagrees):
    check(read_text(lines(f"{header} / {agrees} / {agrees}")), 2, 0)
    with pytest.raises(ValueError, match="disagrees with"):
        read_text(lines(f"{header} / {agrees} / {disagrees}"))


def test_a_row_flagged_as_an_error_is_left_out(read_text):
    data = read_text(lines(f"{VOTES},has_error / ash,oak,left,false / ash,oak,right,true"))
    check(data, 1, 0, {"has_error is true": 1})


@pytest.mark.parametrize("columns", ["year,month,day", "Year,Month,round"])
def test_dates_in_several_columns_leave_the_order_open(read_text, columns):
    text = lines(f"{columns},winner,loser / 2024,6,1,ash,oak / 2024,1,1,oak,ash")
    check(data := read_text(text), 1, 1)
    with pytest.raises(ValueError, match="years and months apart"):
        data.time_order()
    assert read_text(text, columns={"date": None}).date_fault is None
