import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxduel as jd
from jaxduel.data.readers import ballots

NAMES = ["NA", "007", "Zoë", "Lee, J."]
HEADER = "# NUMBER ALTERNATIVES: 4\n" + "".join(
    f"# ALTERNATIVE NAME {i}: {name}\n" for i, name in enumerate(NAMES, 1)
)
NEW = "# NUMBER VOTERS: 3\n" + HEADER + "2: 1,{2,3}\n1: 4,1\n"
OLD = "4\n1,NA\n2,007 \n3,Zoë\n4,Lee, J.\n3,3,2\n2,1,{2,3}\n1,{4},1\n"


def wins(data):
    table = np.zeros((len(data.names),) * 2)
    np.add.at(table, (data.first, data.second), data.count * data.score)
    np.add.at(table, (data.second, data.first), data.count * (1 - data.score))
    return table


@pytest.mark.parametrize(
    "text",
    [
        NEW,
        OLD,
        "\ufeff" + NEW.replace("\n", " \r\n\r\n"),
        OLD.replace("\n", "\r\n\r\n"),
        NEW.replace("ALTERNATIVE NAME", "Alternative name").replace(",{2,3}", ", { 2, 3 }"),
        NEW.replace("2: 1,{2,3}", "1: 1,{2,3}\n# again\n1: 1,{2,3}"),
        OLD.replace("Lee, J.", "Lee,\xa0J."),
        NEW.replace("4,1", "4,1,4,{}"),
        NEW.replace("NAME 2", "NAME\xa02"),
    ],
)
def test_every_saving_gives_the_same_ballots(read_text, text):
    data = read_text(text, format="preflib")
    assert (data.kind, data.names, data.n_voters) == ("ballots", NAMES, 3)
    assert wins(data).tolist() == [[0, 3, 3, 2], [0, 0, 1.5, 2], [0, 1.5, 0, 2], [1, 1, 1, 0]]
    data = read_text(text, format="preflib", unranked="ignore")
    assert wins(data).tolist() == [[0, 2, 2, 0], [0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]]


def test_ballots_keep_their_voters_and_their_rules(read_text):
    rankings = read_text(NEW, unranked="ignore", ties="drop")._rankings
    cast = [(dict(zip(arms, ranks, strict=True)), n) for arms, ranks, n in rankings.ballots()]
    assert cast == [({0: 0, 1: 1, 2: 1}, 2), ({3: 0, 0: 1}, 1)]
    assert (rankings.unranked, rankings.ties) == ("ignore", "drop")


def test_the_old_format_is_known_by_its_suffix(tmp_path):
    (tmp_path / "votes.TOI").write_text(OLD, "utf-8")
    assert jd.data.read(tmp_path / "votes.TOI").names == NAMES


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("kidney.wmd", ""),
        ("kidney.wmd.gz", ""),
        ("kidney.txt", "# DATA TYPE: wmd\n# NUMBER EDGES: 2\n"),
    ],
)
def test_a_graph_is_refused_by_name(tmp_path, name, header):
    (tmp_path / name).write_text(header + "1,2,1.0\n2,1,1.0\n")
    with pytest.raises(ValueError, match="PrefLib's 'wmd' data, which is not read"):
        jd.data.read(tmp_path / name)


RANKS = st.lists(st.integers(0, 3), min_size=4, max_size=4)  # 3 is unranked


@given(st.lists(st.tuples(st.integers(1, 9), RANKS), max_size=5), st.booleans(), st.booleans())
def test_ballots_count_as_a_loop_over_pairs_does(read_text, votes, last, half):
    text, expected = HEADER, np.zeros((4, 4))
    for n, ranks in [(1, [0, 1, 3, 3]), *votes]:
        groups = [[str(i + 1) for i in range(4) if ranks[i] == rank] for rank in range(3)]
        text += f"{n}: " + ",".join("{" + ",".join(tied) + "}" for tied in groups if tied) + "\n"
        for i, j in itertools.permutations(range(4), 2):
            if last or 3 not in (ranks[i], ranks[j]):
                expected[i, j] += n * ((ranks[i] < ranks[j]) + half * (ranks[i] == ranks[j]) / 2)
    data = read_text(text, unranked="last" if last else "ignore", ties="half" if half else "drop")
    np.testing.assert_array_equal(wins(data), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEW + "1: 1,x", "line 9: '1: 1,x' is not a ballot"),
        (NEW + "1: 1,{2", "line 9: .* is not a ballot"),
        (NEW + "1: 1 2", "line 9: .* is not a ballot"),
        (NEW.replace("4,1", "5,1"), "line 8: the header has no alternative 5"),
        (NEW.replace("1: 4,1\n", ""), "has 2 voters, but its header says 3"),
        (NEW.replace("# ALTERNATIVE NAME 4: Lee, J.\n", ""), "has 3 alternatives"),
        ("# DATA TYPE: wmd\n" + NEW, "'wmd' data"),
        (HEADER, "no ballots"),
        ("1: 1,2", "no line such as"),
        (OLD[:20], "ends before"),
        (OLD.replace("3,3,2", "three"), "line 6: .* is not a line of totals"),
        ("5000\n1,x", "5,000 alternatives; the limits"),
    ],
)
def test_bad_ballots_are_explained(read_text, text, message):
    with pytest.raises(ValueError, match=f"sample.txt.*{message}"):
        read_text(text, format="preflib")


def test_too_many_ranked_pairs_are_refused(read_text, monkeypatch):
    monkeypatch.setattr(ballots, "MAX_PAIRS", 3)
    with pytest.raises(ValueError, match="ranks 4 pairs, past the limit"):
        read_text(NEW)


@pytest.mark.parametrize(("unranked", "key"), [("last", "last"), ("ignore", "ignored")])
def test_real_ballots_give_their_facts(real_data, facts, unranked, key):
    names = [name for name in facts if name.startswith("preflib/")]
    assert len(names) == 7
    for name in names:
        data, expected = jd.data.read(real_data / name, unranked=unranked), facts[name]
        assert (len(data.names), data.n_voters) == (expected["n_arms"], expected["n_voters"])
        assert data.names[:2] == expected["first_two"]
        won, expected = wins(data), expected[f"unranked_{key}"]
        met = won + won.T
        share = won[0, 1] / met[0, 1] if met[0, 1] else 0.5
        assert share == pytest.approx(expected["p_first_second"], abs=1e-9)
        assert np.triu(met == 0, 1).sum() == expected["unseen_pairs"]
